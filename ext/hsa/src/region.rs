use crate::query::{attributes, value};
use crate::{Error, Result};
use hsa_sys::{Functions, hsa_region_global_flag_t as Flag, hsa_region_segment_t, hsa_region_t};
use std::ops::{Deref, DerefMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    /// Fine-grained memory is coherent with the host while kernels run.
    Global {
        fine_grained: bool,
        kernel_arguments: bool,
    },
    ReadOnly,
    Private,
    Group,
    Other,
}

/// A kind of memory.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub(crate) api: &'a Functions,
    pub(crate) handle: hsa_region_t,
}

impl<'a> Region<'a> {
    attributes! { hsa_region_get_info(handle), hsa_region_info_t:
        pub size = HSA_REGION_INFO_SIZE -> usize;
        pub can_allocate = HSA_REGION_INFO_RUNTIME_ALLOC_ALLOWED -> bool;
        pub granule = HSA_REGION_INFO_RUNTIME_ALLOC_GRANULE -> usize;
        raw_segment = HSA_REGION_INFO_SEGMENT -> u32;
        flags = HSA_REGION_INFO_GLOBAL_FLAGS -> u32;
    }

    pub fn segment(&self) -> Result<Segment> {
        Ok(match hsa_region_segment_t(self.raw_segment()?) {
            hsa_region_segment_t::HSA_REGION_SEGMENT_GLOBAL => Segment::Global {
                fine_grained: self.flags()? & Flag::HSA_REGION_GLOBAL_FLAG_FINE_GRAINED.0 != 0,
                kernel_arguments: self.holds_arguments()?,
            },
            hsa_region_segment_t::HSA_REGION_SEGMENT_READONLY => Segment::ReadOnly,
            hsa_region_segment_t::HSA_REGION_SEGMENT_PRIVATE => Segment::Private,
            hsa_region_segment_t::HSA_REGION_SEGMENT_GROUP => Segment::Group,
            _ => Segment::Other,
        })
    }

    fn holds_arguments(&self) -> Result<bool> {
        Ok(self.flags()? & Flag::HSA_REGION_GLOBAL_FLAG_KERNARG.0 != 0)
    }
}

/// Zeroed memory that both the host and an agent can use.
pub struct Buffer<'a> {
    api: &'a Functions,
    start: *mut u8,
    size: usize,
}

impl<'a> Buffer<'a> {
    /// The region for kernel arguments is the one that the standard promises the host can write.
    pub fn new(agent: crate::Agent<'a>, size: usize) -> Result<Self> {
        let shared = |region: &Region| {
            matches!(
                region.segment(),
                Ok(Segment::Global {
                    kernel_arguments: true,
                    ..
                })
            )
        };
        let region = agent.regions()?.into_iter().find(shared);
        let Region { api, handle } = region.ok_or(Error::Unsuitable(
            "the agent shares no memory with the host",
        ))?;
        // SAFETY: the call fills in the pointer, and that many bytes behind it are then ours.
        unsafe {
            let start =
                value(|out| Ok(api.hsa_memory_allocate?(handle, size.max(1), out)))?.cast::<u8>();
            start.write_bytes(0, size);
            Ok(Self { api, start, size })
        }
    }

    /// What a kernel takes as a pointer.
    pub fn address(&self) -> u64 {
        self.start as u64
    }
}

impl Deref for Buffer<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes are ours and initialised.
        unsafe { std::slice::from_raw_parts(self.start, self.size) }
    }
}

impl DerefMut for Buffer<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are ours and initialised.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.size) }
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: the memory is ours to free.
        let _ = self
            .api
            .hsa_memory_free
            .map(|free| unsafe { free(self.start.cast()) });
    }
}
