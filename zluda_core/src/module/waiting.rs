//! Tells the user why the program stands still, once the compiler has held it up for some seconds.

use crate::diagnostics;
use parking_lot::Mutex;
use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_secs(1);
const NOTICE: &str = "compiling the program's kernels for this device. That happens once: later runs find them in the cache";
const CLEAR_LINE: &str = "\r\x1b[K";

/// The waits of all threads, where overlapping ones count once.
struct Waits {
    open: usize,
    kernels: usize,
    total: Duration,
    counted_until: Option<Instant>,
    has_told: bool,
    has_drawn: bool,
}

static WAITS: Mutex<Waits> = Mutex::new(Waits {
    open: 0,
    kernels: 0,
    total: Duration::ZERO,
    counted_until: None,
    has_told: false,
    has_drawn: false,
});

/// Lasts while a thread waits for the compiler.
pub(super) struct Waiting(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Waiting {
    pub fn start() -> Self {
        let mut waits = WAITS.lock();
        waits.count();
        waits.open += 1;
        waits.kernels += 1;
        drop(waits);
        let (end, has_ended) = mpsc::channel();
        let tick = move || {
            while has_ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let mut waits = WAITS.lock();
                waits.count();
                waits.draw();
            }
        };
        let thread = std::thread::Builder::new().name("zluda-waiting".into());
        Self(thread.spawn(tick).ok().map(|thread| (end, thread)))
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        if let Some((end, thread)) = self.0.take() {
            drop(end);
            let _ = thread.join();
        }
        let mut waits = WAITS.lock();
        waits.count();
        waits.open -= 1;
        if waits.open == 0 && std::mem::take(&mut waits.has_drawn) {
            diagnostics::write(CLEAR_LINE);
        }
    }
}

impl Waits {
    fn count(&mut self) {
        let now = Instant::now();
        if let Some(before) = self.counted_until.replace(now).filter(|_| self.open > 0) {
            self.total += now - before;
        }
        if self.total >= PATIENCE && !std::mem::replace(&mut self.has_told, true) {
            diagnostics::show(NOTICE);
        }
    }

    fn draw(&mut self) {
        if self.has_told && std::io::stderr().is_terminal() {
            let (kernel, seconds) = (self.kernels, self.total.as_secs());
            diagnostics::write(&format!(
                "{CLEAR_LINE}zluda: compiling kernel {kernel}, {seconds} s so far"
            ));
            self.has_drawn = true;
        }
    }
}
