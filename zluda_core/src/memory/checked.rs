//! Tells the checker of `zluda sanitize` what the program allocates and frees. Without it, these do nothing.

use super::map::{Allocation, Origin};
use crate::Result;
use crate::stream::Stream;
use backend_api::{Access, MemoryKind};
use sanitizer::memory::{Kind, Permission};
use std::ops::Range;

/// The unused bytes after each of a module's variables.
const RED_ZONE: u64 = 256;

#[inline]
pub(crate) fn is_on() -> bool {
    sanitizer::tools().any()
}

pub(crate) fn red_zone() -> u64 {
    RED_ZONE * u64::from(is_on())
}

impl Allocation {
    fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.bytes
    }

    pub(crate) fn note_allocated(&self) {
        let kind = match (&self.origin, self.kind) {
            // Each variable is noted by itself.
            (Origin::Variables, _) => return,
            (Origin::Registered { .. }, _) => Kind::Registered,
            (Origin::Mapped(_), _) => Kind::Mapped,
            (Origin::Graph(_), _) => Kind::Graph,
            (Origin::Imported { .. } | Origin::Graphics | Origin::External, _) => Kind::Foreign,
            (Origin::Pool(_), _) if self.memory.is_none() => Kind::Foreign,
            (_, MemoryKind::Device) => Kind::Device,
            (_, MemoryKind::Managed) => Kind::Managed,
            (_, MemoryKind::Pinned) => Kind::Pinned,
        };
        sanitizer::memory::allocated(self.addresses(), kind);
        if matches!(self.origin, Origin::Registered { .. })
            && self.access(self.device) == Access::Read
        {
            sanitizer::memory::permit(self.addresses(), Permission::Read);
        }
    }

    /// Each launch of a graph allocates its memory anew.
    pub(crate) fn note_allocated_in(&self, stream: &Stream) -> Result {
        if !is_on() {
            return Ok(());
        }
        let addresses = self.addresses();
        stream.call(move |_| sanitizer::memory::revive(addresses))
    }

    pub(crate) fn note_freed(&self) {
        sanitizer::memory::freeing(self.addresses())();
    }

    /// Work that the stream already has may still use it.
    pub(crate) fn note_freed_in(&self, stream: &Stream) -> Result {
        if !is_on() {
            return Ok(());
        }
        let free = sanitizer::memory::freeing(self.addresses());
        stream.call(move |_| free())
    }

    /// Its context is taking it away.
    pub(crate) fn note_abandoned(&self) {
        sanitizer::memory::report_leaks(self.addresses());
    }
}

pub(crate) fn note_variable(address: u64, variable: &ptx_syntax::Variable) {
    if is_on() {
        let kind = Kind::Variable(variable.name.clone());
        sanitizer::memory::allocated(address..address + variable.size, kind);
    }
}
