//! Remembers whether one of ROCm's libraries has a kernel for a shape. The first call of each shape [asks](rocm::ask).

use super::rocm;
use crate::{Queue, Result};
use library_runtime::host_work::{HostWork, Job, Outcome};
use library_runtime::{answer, unobserved};
use parking_lot::Mutex;
use std::collections::BTreeMap;

/// A new handle of hipBLASLt takes 25 MiB of the device, and ends the process if it can't have them. MIOpen makes one.
const ROOM_FOR_HANDLE: usize = 128 << 20;
const MOST_SHAPES: usize = 1 << 14;

pub type Answers<Q> = Mutex<BTreeMap<<Q as Question>::Shape, Option<<Q as Question>::Answer>>>;

pub trait Question: Copy + 'static {
    /// All that the answer depends on.
    type Shape: Ord;
    type Answer: Copy;

    fn answers() -> &'static Answers<Self>;
    fn shape(&self) -> Self::Shape;
    /// Whether the library has a handle for the device yet.
    fn has_handle(&self) -> bool;
    /// Runs in host work.
    fn find(&self) -> Option<Self::Answer>;

    fn answer(&self, work: &HostWork, queue: &Queue) -> Result<Option<Self::Answer>> {
        let known = || Self::answers().lock().get(&self.shape()).copied();
        if let Some(answer) = known() {
            return Ok(answer);
        }
        let driver = queue.device.driver;
        // SAFETY: it writes two numbers.
        let free = || answer(|free| unsafe { driver.cuMemGetInfo_v2(free, &mut 0) });
        if self.has_handle() || unobserved(driver, free)? >= ROOM_FOR_HANDLE {
            rocm::ask(work, queue, &Search(*self), || known().is_some())?;
        }
        Ok(known().flatten())
    }
}

#[derive(Clone, Copy)]
struct Search<Q>(Q);

impl<Q: Question> Job for Search<Q> {
    const NAME: &'static str = "zluda::search";

    unsafe fn run(&self, _stream: usize) -> Outcome {
        let (found, mut known) = (self.0.find(), Q::answers().lock());
        if known.len() == MOST_SHAPES {
            known.clear();
        }
        known.insert(self.0.shape(), found);
        Outcome::Done
    }
}
