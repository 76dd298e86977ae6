//! Readies every queue for the kernels that have been built, before a polling kernel starts.
//!
//! Once a new kernel needs more local memory, NVIDIA's driver sets that up at each queue's next work, for which it waits
//! until no kernel runs. Behind a kernel that polls for that very work, it would wait for ever.

use super::line::{Line, STACK_BYTES};
use crate::device::Shared;
use backend_api::{Result, thread};
use std::sync::mpsc;
use std::time::Duration;

/// A queue that takes longer has a long kernel, which may itself be polling.
const PATIENCE: Duration = Duration::from_millis(100);

pub fn run_if_due(shared: &'static Shared) -> Result<()> {
    let gpu = shared.gpu;
    if !gpu.support.is_nvidias() || !gpu.take_news_of_pipelines() {
        return Ok(());
    }
    let prime = |channel| {
        let line = Line::on(gpu, channel)?;
        shared.movers.mark(&line, 0, 0)?;
        line.close();
        Ok(line)
    };
    let lines = Result::<Vec<_>>::from_iter(gpu.all_channels().into_iter().map(prime))?;
    let (done, is_done) = mpsc::channel::<()>();
    // Dropping a line waits for its work.
    thread::spawn("zluda-priming", STACK_BYTES, move || drop((lines, done)))?;
    let _ = is_done.recv_timeout(PATIENCE);
    Ok(())
}
