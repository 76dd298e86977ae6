//! Copies and fills as HIP's calls. HIP works out where each side lies from its address.

use crate::error::call;
use crate::memory::pointer;
use crate::pinning::Turn;
use crate::queue::HipQueue;
use backend_api::{Pageable, Piece, Place, Queue, Result, Seams, Side, Transfer};
use hip_runtime_sys::{HIP_MEMCPY3D, hipMemcpyKind, hipMemoryType};

/// Where each mapping of any device ends. HIP 6 refuses a range that runs on into the next.
pub static SEAMS: Seams = Seams::new(|_| true);

impl HipQueue {
    pub fn copy(&self, transfer: &Transfer) -> Result<()> {
        let is_pageable = transfer.pageable() != Pageable::Unused;
        // HIP would wait for the earlier work itself, and never return if that faulted.
        if is_pageable {
            self.synchronize()?;
        }
        let _turn = is_pageable.then(|| Turn::wait_for(transfer));
        SEAMS.copy(transfer, &mut |piece| self.submit(piece))?;
        // HIP 6 waits by itself for some of these, but does not promise to.
        if is_pageable {
            self.synchronize()?;
        }
        Ok(())
    }

    pub fn submit(&self, piece: Piece) -> Result<()> {
        let (hip, stream) = (self.gpu.hip, self.stream);
        match piece {
            Piece::Row { to, from, bytes } => {
                let (to, from, kind) =
                    (pointer(to), pointer(from), hipMemcpyKind::hipMemcpyDefault);
                // SAFETY: the driver checked the ranges that it knows, and the program vouches for the rest.
                unsafe { call!(hip, hipMemcpyAsync(to, from, bytes as usize, kind, stream)) }
            }
            Piece::Rows(rows) => self.copy_box(&rows),
            Piece::Fill {
                to,
                bytes,
                element_bytes,
                value,
            } => {
                let (to, count) = (pointer(to), (bytes / u64::from(element_bytes)) as usize);
                // SAFETY: the driver checked the range, and the stream is alive.
                unsafe {
                    match element_bytes {
                        1 => call!(hip, hipMemsetD8Async(to, value as u8, count, stream)),
                        2 => call!(hip, hipMemsetD16Async(to, value as u16, count, stream)),
                        _ => call!(hip, hipMemsetD32Async(to, value as i32, count, stream)),
                    }
                }
            }
        }
    }

    fn copy_box(&self, &Transfer { from, to, extent }: &Transfer) -> Result<()> {
        let kind = |side: Side| match side.place {
            Place::Device => hipMemoryType::hipMemoryTypeDevice,
            Place::Pinned | Place::Pageable => hipMemoryType::hipMemoryTypeHost,
        };
        // HIP writes to it, although it takes a pointer to a constant.
        let mut copy = HIP_MEMCPY3D {
            srcMemoryType: kind(from),
            srcHost: pointer(from.address),
            srcDevice: pointer(from.address),
            srcPitch: from.row_pitch as usize,
            srcHeight: (from.slice_pitch / from.row_pitch) as usize,
            dstMemoryType: kind(to),
            dstHost: pointer(to.address),
            dstDevice: pointer(to.address),
            dstPitch: to.row_pitch as usize,
            dstHeight: (to.slice_pitch / to.row_pitch) as usize,
            WidthInBytes: extent[0] as usize,
            Height: extent[1] as usize,
            Depth: extent[2] as usize,
            ..HIP_MEMCPY3D::default()
        };
        // SAFETY: as for a row.
        unsafe {
            call!(
                self.gpu.hip,
                hipDrvMemcpy3DAsync(&raw mut copy, self.stream)
            )
        }
    }
}
