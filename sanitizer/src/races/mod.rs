//! Finds data races: two accesses to one byte, at least one of them a write, that nothing orders.
//!
//! [`Order`] knows what happens before what, and a [`Page`] remembers the latest accesses to each byte. Both
//! forget things to stay small, and always so that they miss a race rather than invent one.

mod order;
mod shadow;
mod signals;

pub use order::Order;
pub use shadow::{GlobalShadow, PAGE_BYTES, Page, Row, Visit};
pub use signals::{Flag, Signals};

use ptx_abi::checks::Strength;

/// One thread's access.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Touch {
    /// The block's linear index.
    pub block: u32,
    /// On its block's clock. 0 stands for no access.
    clock: u32,
    /// From the low bits up: the thread, the strength, three flags, and the site.
    details: u32,
}

impl Touch {
    /// The clock of a copy that its thread has not waited for.
    const PENDING: u32 = u32::MAX;
    const THREAD: u32 = 1023;
    const STRENGTH_SHIFT: u32 = 10;
    /// A write whose value is known.
    const HAS_VALUE: u32 = 1 << 12;
    /// Another thread has written the same value.
    const IS_REPEAT: u32 = 1 << 13;
    const IS_READ: u32 = 1 << 14;
    const SITE_SHIFT: u32 = 15;

    #[inline]
    pub fn thread(self) -> u32 {
        self.details & Self::THREAD
    }

    #[inline]
    fn warp(self) -> usize {
        self.thread() as usize / 32
    }

    #[inline]
    fn lane(self) -> usize {
        self.thread() as usize % 32
    }

    pub fn site(self) -> u32 {
        self.details >> Self::SITE_SHIFT
    }

    pub fn is_pending(self) -> bool {
        self.clock == Self::PENDING
    }

    #[inline]
    fn strength(self) -> u32 {
        self.details >> Self::STRENGTH_SHIFT & 3
    }

    #[inline]
    fn is_plain(self) -> bool {
        self.strength() == Strength::Plain as u32
    }

    /// The same access of another lane, given that of lane 0.
    #[inline]
    pub fn of_lane(self, lane: usize) -> Self {
        let details = self.details | lane as u32;
        Self { details, ..self }
    }

    /// Whether both are atomic or volatile, each for the other's thread.
    #[inline]
    fn tolerates(self, other: Self) -> bool {
        let needed = match self.block == other.block {
            true => Strength::Block,
            false => Strength::Device,
        };
        self.strength().min(other.strength()) >= needed as u32
    }

    /// 0 for one thread, then for one warp, for one block, and for neither.
    #[inline]
    fn distance(self, other: Self) -> u32 {
        let threads = self.thread() ^ other.thread();
        match self.block == other.block {
            true => u32::from(threads > 0) + u32::from(threads > 31),
            false => 3,
        }
    }
}
