//! What a kernel that is compiled for `zluda sanitize` tells the checker.
//!
//! A warp calls the checker at each [`Site`], with the mask of its active lanes and their [`Operands`].

use crate::Pointer;
use serde::{Deserialize, Serialize};

pub const LANES: usize = 32;
/// The widest access has this many words.
pub const MOST_WORDS: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tools {
    pub memcheck: bool,
    pub racecheck: bool,
    pub initcheck: bool,
    pub synccheck: bool,
}

impl Tools {
    pub fn any(self) -> bool {
        self != Self::default()
    }

    /// Then the checker is seldom called.
    pub fn checks_only_bounds(self) -> bool {
        !self.racecheck && !self.initcheck && !self.synccheck
    }
}

/// All that the checker knows of a kernel before it runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub sites: Vec<Site>,
    pub sources: Vec<Source>,
    pub files: Vec<String>,
    pub shared: Vec<SharedArray>,
    /// The pointers through which it writes global memory, if all are known.
    pub written: Option<Vec<Pointer>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub event: Event,
    /// An index into [`Plan::sources`]. The copies that a compiler made of one line share it.
    pub source: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// An index into [`Plan::files`] and a line, then those of the calls that it was inlined at.
    pub lines: Vec<(u32, u32)>,
    pub ptx_line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedArray {
    pub name: String,
    pub offset: u32,
    /// 0 for dynamic shared memory.
    pub bytes: u32,
    /// CUDA keeps it for its own headers, which follow no rules in it.
    pub is_reserved: bool,
}

/// Each names its first and second operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// `(address, origin)`, before the access. It gives the address to use, which is harmless for a bad one.
    Access(Access),
    /// `(address)`, after an access that may have seen another thread's signal.
    Acquire(Space),
    Fence(Strength),
    /// Before a barrier of the whole block. If it is aligned, all threads must come to the same one.
    Arrive {
        is_aligned: bool,
    },
    /// After such a barrier.
    Depart,
    /// `(id, threads)`, before any other barrier.
    ArriveNamed,
    /// `(id)`, after one that waits.
    DepartNamed,
    /// `(mask, source lane of a shuffle)`, before a warp operation.
    Join(WarpOperation),
    /// `(mask)`, after it.
    Part,
    /// Code that follows all synchronisation, where threads that took different paths to it meet.
    Tail,
    /// `cp.async`: the copies so far become a group.
    Commit,
    /// `cp.async`: waits for all but this many groups. With 0, it waits for every copy.
    Wait(u32),
    /// `(any, bytes)`, with the size of the heap as two words. It gives the block, as `malloc` does.
    Allocate,
    /// `(block)`.
    Free,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WarpOperation {
    Sync,
    Matrix,
    Vote,
    Shuffle,
    Match,
    Reduce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Space {
    Global,
    Shared,
    Local,
    Generic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    Read,
    /// For `racecheck`, its value is in [`Operands::words`].
    Write,
    Exchange,
    Update,
}

/// The threads with whose accesses an atomic or volatile one may overlap, or for which a fence counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Strength {
    Plain,
    Block,
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub space: Space,
    pub action: Action,
    pub bytes: u8,
    /// A power of two, and at least `bytes`.
    pub align: u8,
    pub strength: Strength,
    /// It has a fence of its own before it.
    pub releases: bool,
    /// It is atomic or volatile, and the thread uses what it reads.
    pub observes: bool,
    /// A store of `cp.async`, which may take until the thread waits for it.
    pub is_async: bool,
    /// The program named only one half of this word.
    pub is_widened: bool,
}

/// The result replaces `first`.
#[repr(C, align(64))]
pub struct Operands {
    pub first: [u64; LANES],
    pub second: [u64; LANES],
    pub words: [[u32; LANES]; MOST_WORDS],
}

/// What an address was derived from: a pointer to global memory, or an array with these bits, its size
/// from bit 32 on, and its address below. Of a sum's two origins, the larger signed number counts.
pub mod origin {
    pub const NONE: u64 = 0;
    /// The address has a distance between two pointers in it.
    pub const ANY: u64 = i64::MAX as u64;
    pub const SHARED: u64 = 2 << 61;
    pub const LOCAL: u64 = 3 << 61;
    pub const KIND: u64 = 7 << 61;
    /// Smaller numbers are sizes and offsets.
    pub const LEAST_POINTER: u64 = 1 << 32;
}

/// Whether a source file is one of CUDA's or the system's headers, so that its caller says more.
pub fn is_library_header(path: &str) -> bool {
    const INSIDE: [&str; 12] = [
        "crt/",
        "sm_",
        "cuda_",
        "cuda/",
        "device_",
        "cooperative_groups",
        "cccl/",
        "cub/",
        "thrust/",
        "c++/",
        "mma.h",
        "surface_",
    ];
    let path = path.replace('\\', "/");
    let rest = path.rsplit_once("/include/").map_or("", |(_, rest)| rest);
    INSIDE.iter().any(|start| rest.starts_with(start)) || rest.starts_with("texture_")
}
