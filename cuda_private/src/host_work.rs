//! Our own table, through which our libraries run host code in a stream's order. That is how a product
//! reaches a tuned library, such as rocBLAS, from a stream or a graph.

use crate::TableId;
use crate::activity::Name;
use cuda_types::{CUcontext, CUresult, CUstream};

pub const ID: TableId = *b"zluda-hostwork-1";

/// What a device's host work can use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub enum Platform {
    /// The device takes no host work.
    #[default]
    None,
    /// The device's memory is the host's. The work runs once for each of its parts, on the device's
    /// threads, and its place is the part's number.
    Processor,
    /// The work runs once. Its place is a `hipStream_t`, to which it adds the real work.
    Hip { major: u32, gpu: GpuName },
}

/// Such as `gfx1100`, padded with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct GpuName([u8; 16]);

impl GpuName {
    pub fn new(name: &str) -> Self {
        Self(std::array::from_fn(|at| {
            name.as_bytes().get(at).copied().unwrap_or(0)
        }))
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0)
            .unwrap_or_default()
            .trim_end_matches('\0')
    }
}

/// Work is only submitted once its provider has accepted it, so it can't decline here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Outcome {
    Done,
    Failed,
}

/// Gets a copy of the job, at any alignment.
pub type Body = unsafe extern "C" fn(job: *const u8, place: usize) -> Outcome;

#[repr(C)]
pub struct Table {
    /// That of the current context's device.
    pub platform: unsafe extern "system" fn(*mut Platform) -> CUresult,
    /// Adds work to a stream, or to its capture. It copies the job at once. Profilers show the name.
    pub submit: unsafe extern "system" fn(
        stream: CUstream,
        body: Option<Body>,
        job: *const u8,
        job_bytes: usize,
        parts: u32,
        name: Name<'static>,
    ) -> CUresult,
    /// Breaks a context as a failed kernel does, for work that has no call left to return its error from.
    pub fail: unsafe extern "system" fn(CUcontext) -> CUresult,
}
