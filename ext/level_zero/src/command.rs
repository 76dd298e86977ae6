use crate::handle::call;
use crate::sys::*;
use crate::{Event, Result};

/// What a list can hold, with raw addresses and handles.
#[derive(Clone, Copy, Debug)]
pub enum Command<'a> {
    /// Either side may be ordinary memory of the host.
    Copy {
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    },
    /// `extent` is the bytes of a row, the rows and the slices.
    CopyBox {
        to: Pitched,
        from: Pitched,
        extent: [u32; 3],
    },
    /// The pattern's length is a power of two that divides `bytes`.
    Fill {
        to: *mut u8,
        pattern: &'a [u8],
        bytes: usize,
    },
    /// If it is `cooperative`, all groups run at once.
    Launch {
        kernel: ze_kernel_handle_t,
        groups: [u32; 3],
        cooperative: bool,
    },
    /// Stores the device's timer.
    Timestamp(*mut u64),
    /// Later commands of the list start when the earlier ones have ended.
    Barrier,
}

/// The first byte of a box, and the distances in bytes between its rows and its slices.
#[derive(Clone, Copy, Debug)]
pub struct Pitched {
    pub start: *mut u8,
    pub row_pitch: u32,
    pub slice_pitch: u32,
}

impl Command<'_> {
    /// # Safety
    /// The list is live and this thread's. What the command and the events refer to outlives its run.
    pub(crate) unsafe fn append(
        self,
        list: ze_command_list_handle_t,
        after: &[&Event<'_>],
        then: Option<&Event<'_>>,
    ) -> Result<()> {
        let mut after: Vec<_> = after.iter().map(|event| event.as_ffi()).collect();
        let count = after.len() as u32;
        let after = if count == 0 {
            std::ptr::null_mut()
        } else {
            after.as_mut_ptr()
        };
        let then = then.map(Event::as_ffi).unwrap_or_default();
        // SAFETY: the caller's promise. The driver copies patterns, regions and counts at once.
        unsafe {
            match self {
                Self::Copy { to, from, bytes } => {
                    call!(zeCommandListAppendMemoryCopy(
                        list,
                        to.cast(),
                        from.cast(),
                        bytes,
                        then,
                        count,
                        after
                    ))
                }
                Self::CopyBox {
                    to,
                    from,
                    extent: [width, height, depth],
                } => {
                    let region = ze_copy_region_t {
                        width,
                        height,
                        depth,
                        ..Default::default()
                    };
                    call!(zeCommandListAppendMemoryCopyRegion(
                        list,
                        to.start.cast(),
                        &region,
                        to.row_pitch,
                        to.slice_pitch,
                        from.start.cast(),
                        &region,
                        from.row_pitch,
                        from.slice_pitch,
                        then,
                        count,
                        after,
                    ))
                }
                Self::Fill { to, pattern, bytes } => {
                    let (start, length) = (pattern.as_ptr().cast(), pattern.len());
                    call!(zeCommandListAppendMemoryFill(
                        list,
                        to.cast(),
                        start,
                        length,
                        bytes,
                        then,
                        count,
                        after
                    ))
                }
                Self::Launch {
                    kernel,
                    groups: [x, y, z],
                    cooperative,
                } => {
                    let groups = ze_group_count_t {
                        groupCountX: x,
                        groupCountY: y,
                        groupCountZ: z,
                    };
                    if cooperative {
                        call!(zeCommandListAppendLaunchCooperativeKernel(
                            list, kernel, &groups, then, count, after
                        ))
                    } else {
                        call!(zeCommandListAppendLaunchKernel(
                            list, kernel, &groups, then, count, after
                        ))
                    }
                }
                Self::Timestamp(to) => call!(zeCommandListAppendWriteGlobalTimestamp(
                    list, to, then, count, after
                )),
                Self::Barrier => call!(zeCommandListAppendBarrier(list, then, count, after)),
            }
        }
    }
}
