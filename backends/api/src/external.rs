//! Memory and semaphores that a graphics API has exported.

use crate::{Memory, Result};

pub trait ExternalMemory: Send + Sync {
    /// A range within the memory. It has addresses of its own, and may outlive this object.
    fn map(&self, offset: u64, bytes: u64) -> Result<Box<dyn Memory>>;

    /// `None` if only the graphics driver knows where an image's texels are.
    fn image_layout(&self) -> Option<ImageLayout> {
        None
    }
}

/// Levels follow each other, and each is slices of rows.
#[derive(Clone, Copy, Debug)]
pub struct ImageLayout {
    /// The bytes of a row are rounded up to a multiple of this.
    pub row_alignment: u64,
    /// Likewise the rows of a slice, if the image has a height.
    pub row_group: u64,
}

impl ImageLayout {
    /// That of Mesa's software drivers, for every tiling: rows of whole cache lines, drawn in fours.
    pub const LLVMPIPE: Self = Self {
        row_alignment: 64,
        row_group: 4,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SemaphoreKind {
    Binary,
    Timeline,
}

/// Used from the host, and never blocks. A binary one ignores the values.
pub trait ExternalSemaphore: Send + Sync {
    fn signal(&self, value: u64) -> Result<()>;

    /// Takes a binary one's pending signal. Gives a ticket for [`is_over`](Self::is_over).
    fn begin_wait(&self, value: u64) -> Result<u64>;

    fn is_over(&self, ticket: u64) -> Result<bool>;
}
