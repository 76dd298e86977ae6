//! Follows a kernel as it runs. One host thread runs a whole block, so a [`Block`] needs no locks.

mod block;
mod bounds;
mod contents;
mod meetings;
mod reporter;

pub use block::Block;

use crate::journal::{self, Entry};
use crate::memory::{self, Permission, Region};
use crate::races::{GlobalShadow, Signals};
use crate::tools;
use parking_lot::Mutex;
use ptx_abi::checks::Plan;
use ptx_abi::checks::origin::LEAST_POINTER;
use ptx_abi::{Hidden, KernelInfo, Pointer};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::{Arc, Once};

pub struct Kernel {
    plan: Plan,
    info: KernelInfo,
    /// The number in the journal of each finding so far.
    found: Mutex<FxHashMap<reporter::Key, usize>>,
    is_counted: Once,
    has_complained: Once,
}

impl Kernel {
    /// `None` for one that was compiled without checks.
    pub fn new(info: &KernelInfo) -> Option<Arc<Self>> {
        Some(Arc::new(Self {
            plan: info.told_backend()?,
            info: KernelInfo {
                for_backend: Vec::new(),
                ..info.clone()
            },
            found: Mutex::default(),
            is_counted: Once::new(),
            has_complained: Once::new(),
        }))
    }

    fn hidden_offset(&self, hidden: Hidden) -> Option<usize> {
        let index = self.info.hidden.iter().position(|&it| it == hidden)?;
        Some(self.info.hidden_offset as usize + 8 * index)
    }

    fn hidden(&self, hidden: Hidden, arguments: &[u8]) -> Option<u64> {
        word_at(arguments, self.hidden_offset(hidden)?)
    }

    fn pointer(&self, pointer: Pointer, arguments: &[u8]) -> Option<u64> {
        match pointer {
            Pointer::Parameter(offset) => word_at(arguments, offset as usize),
            Pointer::Variable(id) => self.hidden(Hidden::Variable(id), arguments),
        }
    }

    /// The ids of the regions that a launch may write, if those are known.
    fn written_regions(&self, arguments: &[u8]) -> Option<Vec<u64>> {
        let pointers = self.plan.written.as_ref()?.iter();
        let values = pointers.map(|&it| self.pointer(it, arguments).unwrap_or(0));
        let real = values.filter(|&it| it as i64 >= LEAST_POINTER as i64);
        real.map(|it| Some(memory::owner(it)?.id)).collect()
    }
}

fn word_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

#[derive(Clone, Copy)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// All of a block's shared memory.
    pub shared_bytes: u32,
    /// One thread's.
    pub local_bytes: u32,
}

impl Geometry {
    /// Bad accesses go to this many bytes after shared and local memory, which the device must provide.
    pub const SPARE_BYTES: u32 = 64;

    fn threads(&self) -> u32 {
        self.block.iter().product()
    }
}

/// What the blocks of a launch share.
pub struct Launch {
    kernel: Arc<Kernel>,
    geometry: Geometry,
    /// Where the parameters lie.
    parameters: Range<u64>,
    /// If the grid is a slice of a larger one: its first block there, and the size of a thread's stack.
    first_block: [u32; 3],
    frame_bytes: Option<u32>,
    written: Option<Vec<u64>>,
    shadow: GlobalShadow,
    signals: Signals,
}

impl Launch {
    /// Call it when all earlier work of the stream has ended. It fills in the bounds among the arguments,
    /// which must then stay where they are.
    pub fn start(kernel: Arc<Kernel>, geometry: Geometry, arguments: &mut [u8]) -> Self {
        (kernel.is_counted).call_once(|| journal::write(&Entry::Checked));
        let start = arguments.as_ptr() as u64;
        let first_block = kernel.hidden(Hidden::FirstBlock, arguments).unwrap_or(0);
        let launch = Self {
            geometry,
            parameters: start..start + u64::from(kernel.info.hidden_offset),
            first_block: Hidden::AXIS_FIELDS
                .map(|(at, bits)| (first_block >> at & ((1 << bits) - 1)) as u32),
            frame_bytes: (kernel.hidden(Hidden::FrameBytes, arguments)).map(|it| it as u32),
            written: kernel.written_regions(arguments),
            shadow: GlobalShadow::default(),
            signals: Signals::default(),
            kernel,
        };
        let KernelInfo {
            hidden,
            hidden_offset,
            ..
        } = &launch.kernel.info;
        for (&hidden, offset) in hidden.iter().zip((*hidden_offset as usize..).step_by(8)) {
            let bound = match hidden {
                Hidden::OwnStart(pointer) => launch.unwatched(pointer, arguments).start,
                Hidden::OwnEnd(pointer) => launch.unwatched(pointer, arguments).end,
                _ => continue,
            };
            arguments[offset..][..8].copy_from_slice(&bound.to_le_bytes());
        }
        launch
    }

    /// The addresses from a pointer whose accesses the checker need not see.
    fn unwatched(&self, pointer: Pointer, arguments: &[u8]) -> Range<u64> {
        let region = self
            .kernel
            .pointer(pointer, arguments)
            .and_then(memory::find);
        let is_quiet = |it: &Arc<Region>| {
            it.allows(Permission::ReadWrite)
                && it.partly_written().is_none()
                && !self.may_race_in(it)
        };
        region.filter(is_quiet).map_or(0..0, |it| it.range.clone())
    }

    fn may_race_in(&self, region: &Region) -> bool {
        tools().racecheck
            && region.kind != memory::Kind::Driver
            && (self.written.as_ref()).is_none_or(|ids| ids.contains(&region.id))
    }
}
