use crate::{Device, Kernel, Launch, Recording, Result, Task, Waiter};
use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

/// Runs work in order. Calls return without waiting for it.
///
/// Several threads may call at once: one that waits must not keep others from adding work. After a
/// fault, waits end, with or without the error.
pub trait Queue: Any + Send + Sync {
    fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()>;

    /// Only for a device that has a [`Device::platform`].
    fn host_work(&self, _work: crate::HostWork) -> Result<()> {
        Err(crate::Error::Unsupported("host work"))
    }

    /// With a [`Place::Pageable`] side, it returns only when it is done with that memory. It may wait
    /// for the queue to get there, but had better stage a [`Pageable::SmallSource`].
    fn transfer(&self, transfer: &Transfer) -> Result<()>;

    fn fill(&self, fill: &Fill) -> Result<()>;

    /// It runs none of the tasks, but may add work of its own that the first replay has to come after.
    /// After an error the driver queues the tasks one by one.
    fn make_recording(&self, _tasks: &[Task]) -> Result<Arc<dyn Recording>> {
        Err(crate::Error::Unsupported("recordings"))
    }

    fn replay(&self, _recording: &Arc<dyn Recording>) -> Result<()> {
        Err(crate::Error::Unsupported("recordings"))
    }

    /// Makes the calls, whose work should reach the device with no gap in it, since events among it time it.
    fn together(&self, calls: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        calls()
    }

    /// Says whether this queue's work will from now on hold up no other queue, even if it polls.
    fn isolate(&self) -> bool {
        false
    }

    /// The event, which is of this device, now stands for all earlier work of this queue.
    fn record(&self, event: &dyn Event) -> Result<()>;

    /// Later work waits for what the event, of any device, stands for now. Recording it again or
    /// dropping it changes nothing.
    fn wait(&self, event: &dyn Event) -> Result<()>;

    /// A hint to move managed memory to a device of the back end, or with `None` to the host.
    fn prefetch(&self, _address: u64, _bytes: u64, _to: Option<&dyn Device>) -> Result<()> {
        Ok(())
    }

    /// Whether all work has ended.
    fn is_idle(&self) -> Result<bool>;

    /// Waits for the work added so far, and says whether it has ended.
    fn synchronize_unless(&self, waiter: &dyn Waiter) -> Result<bool>;

    fn synchronize(&self) -> Result<()> {
        self.synchronize_unless(&|| false).map(drop)
    }
}

/// A point in a queue. One that was never recorded is complete.
pub trait Event: Any + Send + Sync {
    fn is_complete(&self) -> Result<bool>;

    fn synchronize_unless(&self, waiter: &dyn Waiter) -> Result<bool>;

    fn synchronize(&self) -> Result<()> {
        self.synchronize_unless(&|| false).map(drop)
    }

    /// The time from `start` to this event, or zero if `start` came later. Both are timed, complete
    /// and of one device.
    fn since(&self, start: &dyn Event) -> Result<Duration>;
}

/// What kind of memory an address is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Device or managed memory, of any device of the back end, by its device address.
    Device,
    /// Pinned or registered memory, by its host address.
    Pinned,
    /// Host memory that the back end has never heard of.
    Pageable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Side {
    pub place: Place,
    /// Of the first byte.
    pub address: u64,
    /// The bytes from one row to the next: at least the width.
    pub row_pitch: u64,
    /// The bytes from one slice to the next: a multiple of `row_pitch`, of at least all the rows.
    pub slice_pitch: u64,
}

/// A copy of a box of bytes, at any alignment. Both sides may be on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub from: Side,
    pub to: Side,
    /// The bytes of a row, the rows and the slices, each at least 1. A copy without gaps always
    /// comes as one row.
    pub extent: [u64; 3],
}

/// How a transfer uses pageable memory, which the program may reuse as soon as the call returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pageable {
    Unused,
    /// Only as a source that is small enough to [stage](Transfer::staged), so that the caller need not
    /// wait for earlier work.
    SmallSource,
    /// The caller has to wait until the copy has ended.
    NeedsWait,
}

impl Transfer {
    pub fn pageable(&self) -> Pageable {
        const MOST_STAGED_BYTES: u64 = 4 << 20;
        match [self.from.place, self.to.place].map(|place| place == Place::Pageable) {
            [false, false] => Pageable::Unused,
            [true, false] if self.bytes() <= MOST_STAGED_BYTES => Pageable::SmallSource,
            _ => Pageable::NeedsWait,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.extent.iter().product()
    }

    /// Copies a [`Place::Pageable`] source to a buffer. Gives the same transfer from that buffer, and the
    /// buffer, which must outlive it.
    pub fn staged(&self) -> (Self, Vec<u8>) {
        let (from, [width, rows, slices]) = (self.from, self.extent);
        let mut source = Vec::with_capacity(self.bytes() as usize);
        for row in 0..rows * slices {
            let start = from.address + row / rows * from.slice_pitch + row % rows * from.row_pitch;
            // SAFETY: the program has given these bytes to be read.
            let row = unsafe { std::slice::from_raw_parts(start as _, width as usize) };
            source.extend_from_slice(row);
        }
        let from = Side {
            address: source.as_ptr() as u64,
            row_pitch: width,
            slice_pitch: width * rows,
            ..from
        };
        (Self { from, ..*self }, source)
    }
}

/// Sets rows of elements to one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fill {
    /// A device address, aligned to the element, as is `row_pitch`.
    pub address: u64,
    /// 1, 2 or 4.
    pub element_bytes: u32,
    pub value: u32,
    /// The elements of a row, at least 1.
    pub width: u64,
    /// At least 1. A fill without gaps always comes as one row.
    pub rows: u64,
    pub row_pitch: u64,
}

impl Fill {
    /// One row of 32-bit words.
    pub fn words(address: u64, value: u32, count: u64) -> Self {
        Self {
            address,
            element_bytes: 4,
            value,
            width: count,
            rows: 1,
            row_pitch: 4 * count,
        }
    }
}
