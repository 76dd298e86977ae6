//! Every copy is a box of bytes from one endpoint to another.

use crate::memory::map::{self, Found};
use crate::texture::Array;
use crate::{Error, Result, driver, memory, valid};
use backend_api::{Place, Side, Transfer};
use std::sync::Arc;

#[derive(Clone)]
pub struct Copy {
    pub from: Endpoint,
    pub to: Endpoint,
    /// Bytes, rows and slices.
    pub extent: [u64; 3],
}

#[derive(Clone)]
pub struct Endpoint {
    pub storage: Storage,
    /// In bytes, rows and slices.
    pub origin: [u64; 3],
    /// These two are not used for an array.
    pub row_pitch: u64,
    pub rows: u64,
}

/// What the program says an address is. Only `Device` has to be a known allocation.
#[derive(Clone)]
pub enum Storage {
    Host(u64),
    Device(u64),
    Unified(u64),
    Array(Arc<Array>),
}

impl Storage {
    pub fn at(self, offset: u64) -> Endpoint {
        Endpoint {
            storage: self,
            origin: [offset, 0, 0],
            row_pitch: 0,
            rows: 0,
        }
    }
}

/// One side of a checked copy, and its allocation unless it is an array or pageable.
type Resolved = (Side, Option<Found>);

impl Endpoint {
    fn resolve(&self, extent: [u64; 3]) -> Result<Resolved> {
        let (base, row_pitch, rows) = match &self.storage {
            Storage::Array(array) => {
                let size = array.byte_extent();
                let fits = |axis: usize| {
                    self.origin[axis]
                        .checked_add(extent[axis])
                        .is_some_and(|end| end <= size[axis])
                };
                valid(
                    (0..3).all(fits)
                        && (self.origin[0] | extent[0]).is_multiple_of(array.format.texel_bytes()),
                )?;
                (array.address()?, array.row_pitch(), size[1])
            }
            Storage::Host(base) | Storage::Device(base) | Storage::Unified(base) => {
                (*base, self.row_pitch, self.rows)
            }
        };
        valid(base != 0)?;
        let (offset, span, row_pitch, slice_pitch) =
            layout(self.origin, extent, row_pitch, rows).ok_or(Error::INVALID_VALUE)?;
        let start = base
            .checked_add(offset)
            .filter(|start| start.checked_add(span).is_some())
            .ok_or(Error::INVALID_VALUE)?;
        let ((place, address), found) = match (&self.storage, map::find(start)) {
            (Storage::Array(_), _) => ((Place::Device, start), None),
            (_, Some(found)) => {
                found.check_span(span)?;
                (found.place(), Some(found))
            }
            (Storage::Device(_), None) => return Err(Error::INVALID_VALUE),
            // Past the end of an allocation, or not mapped yet, is still not the host's memory.
            (_, None)
                if memory::is_reserved(start) || (offset > 0 && map::find(base).is_some()) =>
            {
                return Err(Error::INVALID_VALUE);
            }
            // Such an address may well be device memory that has been freed.
            (Storage::Unified(_), None) if !(driver::get()?.process.is_mapped)(start, span) => {
                return Err(Error::INVALID_VALUE);
            }
            (_, None) => ((Place::Pageable, start), None),
        };
        Ok((
            Side {
                place,
                address,
                row_pitch,
                slice_pitch,
            },
            found,
        ))
    }
}

/// The offset of a box, the bytes from its first to its last, and pitches that hold it.
fn layout(
    [x, y, z]: [u64; 3],
    [width, height, depth]: [u64; 3],
    pitch: u64,
    rows: u64,
) -> Option<(u64, u64, u64, u64)> {
    let is_valid = (pitch >= x.saturating_add(width) || (height, depth) == (1, 1))
        && (rows >= height || depth == 1);
    let distance = |x: u64, y: u64, z: u64| {
        z.checked_mul(rows)?
            .checked_add(y)?
            .checked_mul(pitch)?
            .checked_add(x)
    };
    let row_pitch = pitch.max(width);
    let slice_pitch = row_pitch.checked_mul(rows.max(height))?;
    is_valid.then_some((
        distance(x, y, z)?,
        distance(width, height - 1, depth - 1)?,
        row_pitch,
        slice_pitch,
    ))
}

/// Makes a box without gaps one row.
pub(crate) fn flatten(mut transfer: Transfer) -> Transfer {
    let [width, height, depth] = transfer.extent;
    let is_dense = |side: Side| {
        (height == 1 || side.row_pitch == width)
            && (depth == 1 || side.slice_pitch == width * height)
    };
    if is_dense(transfer.from) && is_dense(transfer.to) {
        let bytes = width * height * depth;
        transfer.extent = [bytes, 1, 1];
        for side in [&mut transfer.from, &mut transfer.to] {
            (side.row_pitch, side.slice_pitch) = (bytes, bytes);
        }
    }
    transfer
}

impl Copy {
    pub fn linear(to: Endpoint, from: Endpoint, bytes: u64) -> Self {
        Self {
            from,
            to,
            extent: [bytes, 1, 1],
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.extent.contains(&0)
    }

    /// The transfer, and the allocations of its sides.
    pub(crate) fn resolve(&self) -> Result<(Transfer, [Option<Found>; 2])> {
        let (from, to) = (
            self.from.resolve(self.extent)?,
            self.to.resolve(self.extent)?,
        );
        Ok((
            flatten(Transfer {
                from: from.0,
                to: to.0,
                extent: self.extent,
            }),
            [from.1, to.1],
        ))
    }

    pub fn check(&self) -> Result {
        valid(!self.is_empty())?;
        self.resolve().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_ends_at_its_last_byte() {
        assert_eq!(layout([3, 2, 1], [5, 2, 2], 10, 4), Some((63, 55, 10, 40)));
        assert_eq!(layout([7, 0, 0], [5, 1, 1], 0, 0), Some((7, 5, 5, 5)));
    }

    #[test]
    fn rows_and_slices_may_not_overlap_or_overflow() {
        assert_eq!(layout([0; 3], [5, 2, 1], 4, 0), None);
        assert_eq!(layout([0; 3], [5, 3, 2], 8, 2), None);
        assert_eq!(layout([0, u64::MAX, 0], [1, 1, 1], 2, 0), None);
    }
}
