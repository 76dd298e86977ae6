//! Fills. HIP 6 fills a rectangle only with bytes, so the first row is filled and then copied.

use crate::error::call;
use crate::mappings::contiguous_bytes;
use crate::memory::pointer;
use crate::queue::HipQueue;
use backend_api::{Fill, Place, Result, Side, Transfer};

impl HipQueue {
    pub fn fill_rows(&self, fill: &Fill) -> Result<()> {
        let row_bytes = fill.width * u64::from(fill.element_bytes);
        self.fill_first_row(fill, row_bytes)?;
        let from_row = |row: u64| Side {
            place: Place::Device,
            address: fill.address + row * fill.row_pitch,
            row_pitch: fill.row_pitch,
            slice_pitch: fill.row_pitch * fill.rows,
        };
        let mut done = 1;
        while done < fill.rows {
            let rows = done.min(fill.rows - done);
            self.copy(&Transfer {
                from: from_row(0),
                to: from_row(done),
                extent: [row_bytes, rows, 1],
            })?;
            done += rows;
        }
        Ok(())
    }

    fn fill_first_row(&self, fill: &Fill, bytes: u64) -> Result<()> {
        let (hip, stream, value) = (self.gpu.hip, self.stream, fill.value);
        let mut done = 0;
        while done < bytes {
            let piece = contiguous_bytes(fill.address + done, bytes - done);
            let start = pointer(fill.address + done);
            let count = (piece / u64::from(fill.element_bytes)) as usize;
            // SAFETY: the driver checked the range, and the stream is alive.
            unsafe {
                match fill.element_bytes {
                    1 => call!(hip, hipMemsetD8Async(start, value as u8, count, stream)),
                    2 => call!(hip, hipMemsetD16Async(start, value as u16, count, stream)),
                    _ => call!(
                        hip,
                        hipMemsetD32Async(start, value.cast_signed(), count, stream)
                    ),
                }
            }?;
            done += piece;
        }
        Ok(())
    }
}
