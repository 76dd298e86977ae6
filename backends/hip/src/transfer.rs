//! Copies. HIP works out where each side lies from its address.

use crate::error::call;
use crate::mappings::{contiguous_bytes, spans_mappings};
use crate::memory::pointer;
use crate::queue::HipQueue;
use backend_api::{Place, Queue, Result, Side, Transfer};
use hip_runtime_sys::{HIP_MEMCPY3D, hipMemcpyKind, hipMemoryType};

impl HipQueue {
    pub fn copy(&self, transfer: &Transfer) -> Result<()> {
        let Transfer {
            from,
            to,
            extent: [width, rows, slices],
        } = *transfer;
        let row =
            |side: Side, slice, row| side.address + slice * side.slice_pitch + row * side.row_pitch;
        let is_split =
            |side: Side| spans_mappings(side.address, row(side, slices - 1, rows - 1) + width);
        let is_pageable = from.place == Place::Pageable || to.place == Place::Pageable;
        // HIP would wait for the earlier work itself, and never return if that faulted.
        if is_pageable {
            self.synchronize()?;
        }
        if [rows, slices] == [1, 1] || is_split(from) || is_split(to) {
            for (z, y) in (0..slices).flat_map(|z| (0..rows).map(move |y| (z, y))) {
                self.copy_row(row(from, z, y), row(to, z, y), width)?;
            }
        } else {
            self.copy_box(transfer)?;
        }
        // HIP 6 waits by itself for some of these, but does not promise to.
        if is_pageable {
            self.synchronize()?;
        }
        Ok(())
    }

    fn copy_row(&self, from: u64, to: u64, bytes: u64) -> Result<()> {
        let mut done = 0;
        while done < bytes {
            let (from, to) = (from + done, to + done);
            let piece = contiguous_bytes(to, contiguous_bytes(from, bytes - done));
            let kind = hipMemcpyKind::hipMemcpyDefault;
            // SAFETY: the driver checked the ranges that it knows, and the program vouches for the rest.
            unsafe {
                call!(
                    self.gpu.hip,
                    hipMemcpyAsync(
                        pointer(to),
                        pointer(from),
                        piece as usize,
                        kind,
                        self.stream
                    )
                )
            }?;
            done += piece;
        }
        Ok(())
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
