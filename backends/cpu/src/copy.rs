//! Copies and fills, cut into pieces for the workers.

use crate::pool::{Work, Worker};
use backend_api::{Fill, Result, Side, Transfer};
use std::ops::Range;

const PIECE_BYTES: u64 = 128 << 10;
const BATCH_PIECES: u64 = 64;

/// Calls `each` with the row, the offset in it and the size of every part of a range of the bytes
/// of all rows.
fn parts(bytes: Range<u64>, row_bytes: u64, mut each: impl FnMut(u64, u64, usize)) {
    let mut at = bytes.start;
    while at < bytes.end {
        let size = (row_bytes - at % row_bytes).min(bytes.end - at);
        each(at / row_bytes, at % row_bytes, size as usize);
        at += size;
    }
}

#[inline]
fn note_written(address: u64, bytes: usize) {
    if sanitizer::tools().initcheck {
        sanitizer::memory::note_written(address..address + bytes as u64);
    }
}

/// Work on memory that can be cut anywhere between elements.
pub trait Bytes: Send + Sync + 'static {
    fn bytes(&self) -> u64;

    fn run_part(&self, bytes: Range<u64>);
}

impl<T: Bytes> Work for T {
    fn items(&self) -> u64 {
        self.bytes().div_ceil(PIECE_BYTES)
    }

    fn batch(&self) -> u64 {
        BATCH_PIECES
    }

    fn run(&self, pieces: Range<u64>, _: &mut Worker<'_>) -> Result<()> {
        self.run_part(pieces.start * PIECE_BYTES..self.bytes().min(pieces.end * PIECE_BYTES));
        Ok(())
    }
}

pub struct Copy {
    transfer: Transfer,
    _source: Vec<u8>,
}

impl Copy {
    pub fn new(transfer: Transfer) -> Self {
        Self {
            transfer,
            _source: Vec::new(),
        }
    }

    /// Reads the source now.
    pub fn staged(self) -> Self {
        let (transfer, _source) = self.transfer.staged();
        Self { transfer, _source }
    }
}

impl Bytes for Copy {
    fn bytes(&self) -> u64 {
        self.transfer.bytes()
    }

    fn run_part(&self, bytes: Range<u64>) {
        let Transfer {
            from,
            to,
            extent: [width, rows, _],
        } = self.transfer;
        parts(bytes, width, |row, offset, size| {
            let at = |side: Side| {
                side.address + row / rows * side.slice_pitch + row % rows * side.row_pitch + offset
            };
            note_written(at(to), size);
            // SAFETY: the driver checked both boxes, and keeps them until the copy has ended.
            unsafe { std::ptr::copy(at(from) as *const u8, at(to) as *mut u8, size) };
        });
    }
}

impl Bytes for Fill {
    fn bytes(&self) -> u64 {
        self.width * u64::from(self.element_bytes) * self.rows
    }

    fn run_part(&self, bytes: Range<u64>) {
        parts(
            bytes,
            self.width * u64::from(self.element_bytes),
            |row, offset, size| {
                let start = self.address + row * self.row_pitch + offset;
                note_written(start, size);
                // SAFETY: the driver checked the rows and their alignment, and keeps them until the end.
                unsafe {
                    match self.element_bytes {
                        1 => std::ptr::write_bytes(start as *mut u8, self.value as u8, size),
                        2 => std::slice::from_raw_parts_mut(start as *mut u16, size / 2)
                            .fill(self.value as u16),
                        _ => std::slice::from_raw_parts_mut(start as *mut u32, size / 4)
                            .fill(self.value),
                    }
                }
            },
        );
    }
}
