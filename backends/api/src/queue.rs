use crate::{Device, Error, Kernel, Launch, Result};
use std::any::Any;
use std::time::Duration;

/// Runs work in order, and independently of every other queue. Calls return without waiting for it.
///
/// Several threads may call at once: one that waits must not keep others from adding work. After a
/// fault, events still complete and host functions still run, so that nothing hangs.
pub trait Queue: Any + Send + Sync {
    fn launch(&self, kernel: &dyn Kernel, launch: &Launch<'_>) -> Result<()>;

    /// With a [`Place::Pageable`] side, it returns only when it is done with that memory. It may wait
    /// for the queue to get there, but had better set a small source aside.
    fn transfer(&self, transfer: &Transfer) -> Result<()>;

    fn fill(&self, fill: &Fill) -> Result<()>;

    /// The event, which is of this device, now stands for all earlier work of this queue.
    fn record(&self, event: &dyn Event) -> Result<()>;

    /// Later work waits for what the event, of any device, stands for now. Recording it again or
    /// dropping it changes nothing.
    fn wait(&self, event: &dyn Event) -> Result<()>;

    /// Runs a function on some other thread, in order. It may block for long, and must hold up
    /// only this queue.
    fn call(&self, function: HostFunction) -> Result<()>;

    fn wait_value(&self, _wait: &WaitValue) -> Result<()> {
        Err(Error::Unsupported("waiting for a value in memory"))
    }

    /// A hint to move managed memory to a device of the back end, or with `None` to the host.
    fn prefetch(&self, _address: u64, _bytes: u64, _to: Option<&dyn Device>) -> Result<()> {
        Ok(())
    }

    /// Whether all work has ended.
    fn is_idle(&self) -> Result<bool>;

    /// Waits for the work added so far.
    fn synchronize(&self) -> Result<()>;
}

pub type HostFunction = Box<dyn FnOnce() + Send>;

/// A point in a queue. One that was never recorded is complete.
pub trait Event: Any + Send + Sync {
    fn is_complete(&self) -> Result<bool>;

    fn synchronize(&self) -> Result<()>;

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

/// Holds a queue back until a word in memory passes a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitValue {
    /// A device address, aligned to the word.
    pub address: u64,
    /// 4 or 8.
    pub bytes: u32,
    pub comparison: Comparison,
    pub value: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// `word - value`, as a signed number of the word's width, is not negative.
    AtLeast,
    Equal,
    /// `word & value` is not zero.
    And,
    /// `!(word | value)` is not zero.
    Nor,
}

impl WaitValue {
    pub fn is_met_by(&self, word: u64) -> bool {
        // At the top of 64 bits, both widths have the same sign bit and no bits to spare.
        let shift = 64 - 8 * self.bytes;
        let (word, value) = (word << shift, self.value << shift);
        match self.comparison {
            Comparison::AtLeast => word.wrapping_sub(value) as i64 >= 0,
            Comparison::Equal => word == value,
            Comparison::And => word & value != 0,
            Comparison::Nor => !(word | value) >> shift != 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comparisons_use_the_width_of_the_word() {
        let met = |bytes, comparison, value, word| {
            WaitValue {
                address: 0,
                bytes,
                comparison,
                value,
            }
            .is_met_by(word)
        };
        assert!(met(4, Comparison::AtLeast, 0xffff_fff0, 3));
        assert!(!met(8, Comparison::AtLeast, 0xffff_fff0, 3));
        assert!(!met(4, Comparison::Nor, 0xffff_0000, 0xffff));
        assert!(met(8, Comparison::Nor, 0xffff_0000, 0xffff));
    }
}
