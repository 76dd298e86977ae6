//! Copies and fills as Level Zero's commands, which have 32-bit pitches and stay in one allocation.

use backend_api::{Fill, Place, Side, Transfer};
use level_zero::{Command, Pitched, Result};
use parking_lot::RwLock;
use std::collections::BTreeMap;

/// Runs a command after the one before.
pub type Submit<'a> = &'a mut dyn FnMut(Command<'_>) -> Result<()>;

/// The starts of mappings, which a program may treat as one range with the mapping before.
#[derive(Default)]
pub struct Seams(RwLock<BTreeMap<u64, u32>>);

impl Seams {
    pub fn add(&self, address: u64) {
        *self.0.write().entry(address).or_default() += 1;
    }

    pub fn remove(&self, address: u64) {
        let mut seams = self.0.write();
        if let Some(users @ 2..) = seams.remove(&address) {
            seams.insert(address, users - 1);
        }
    }

    /// How many of these bytes, at least 1, lie before the next seam.
    fn unbroken(&self, address: u64, bytes: u64) -> u64 {
        let seams = self.0.read();
        let next = seams.range(address + 1..address + bytes).next();
        next.map_or(bytes, |(seam, _)| seam - address)
    }

    /// The side as one command takes it, if it can.
    fn pitched(&self, side: Side, [width, rows, slices]: [u64; 3]) -> Option<Pitched> {
        let slice_pitch = if slices == 1 {
            side.row_pitch.checked_mul(rows)?
        } else {
            side.slice_pitch
        };
        let bytes = (slices - 1) * slice_pitch + (rows - 1) * side.row_pitch + width;
        (self.unbroken(side.address, bytes) == bytes).then_some(Pitched {
            start: side.address as _,
            row_pitch: side.row_pitch.try_into().ok()?,
            slice_pitch: slice_pitch.try_into().ok()?,
        })
    }

    pub fn copy(&self, transfer: &Transfer, submit: Submit<'_>) -> Result<()> {
        let Transfer {
            mut from,
            mut to,
            extent,
        } = *transfer;
        let Some(axis) = [2, 1].into_iter().find(|&axis| extent[axis] > 1) else {
            let mut done = 0;
            while done < extent[0] {
                let (to, from) = (to.address + done, from.address + done);
                let bytes = self.unbroken(to, self.unbroken(from, extent[0] - done));
                submit(Command::Copy {
                    to: to as _,
                    from: from as _,
                    bytes: bytes as usize,
                })?;
                done += bytes;
            }
            return Ok(());
        };
        if let [Some(to), Some(from)] = [to, from].map(|side| self.pitched(side, extent))
            && let [Ok(width), Ok(rows), Ok(slices)] = extent.map(u32::try_from)
        {
            return submit(Command::CopyBox {
                to,
                from,
                extent: [width, rows, slices],
            });
        }
        let (mut first, mut second) = (extent, extent);
        first[axis] /= 2;
        second[axis] -= first[axis];
        self.copy(
            &Transfer {
                from,
                to,
                extent: first,
            },
            submit,
        )?;
        for side in [&mut from, &mut to] {
            side.address += first[axis] * [0, side.row_pitch, side.slice_pitch][axis];
        }
        self.copy(
            &Transfer {
                from,
                to,
                extent: second,
            },
            submit,
        )
    }

    /// Fills the first row, and then doubles the rows that are filled by copying them.
    pub fn fill(&self, fill: &Fill, submit: Submit<'_>) -> Result<()> {
        let pattern = &fill.value.to_le_bytes()[..fill.element_bytes as usize];
        let (width, mut done) = (fill.width * u64::from(fill.element_bytes), 0);
        while done < width {
            let (to, bytes) = (
                fill.address + done,
                self.unbroken(fill.address + done, width - done),
            );
            submit(Command::Fill {
                to: to as _,
                pattern,
                bytes: bytes as usize,
            })?;
            done += bytes;
        }
        let from_row = |row: u64| Side {
            place: Place::Device,
            address: fill.address + row * fill.row_pitch,
            row_pitch: fill.row_pitch,
            slice_pitch: fill.row_pitch * fill.rows,
        };
        let mut rows = 1;
        while rows < fill.rows {
            let extent = [width, rows.min(fill.rows - rows), 1];
            self.copy(
                &Transfer {
                    from: from_row(0),
                    to: from_row(rows),
                    extent,
                },
                submit,
            )?;
            rows += extent[1];
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(seams: &Seams, row_pitch: u64, extent: [u64; 3]) -> Vec<(u64, u64)> {
        let side = |address| Side {
            place: Place::Device,
            address,
            row_pitch,
            slice_pitch: row_pitch * extent[1],
        };
        let (transfer, mut found) = (
            Transfer {
                from: side(1 << 40),
                to: side(0),
                extent,
            },
            Vec::new(),
        );
        let submit: Submit = &mut |command| {
            found.push(match command {
                Command::Copy { to, bytes, .. } => (to as u64, bytes as u64),
                Command::CopyBox { to, extent, .. } => {
                    (to.start as u64, extent.iter().product::<u32>().into())
                }
                other => panic!("{other:?}"),
            });
            Ok(())
        };
        seams.copy(&transfer, submit).unwrap();
        found
    }

    #[test]
    fn no_command_crosses_a_seam() {
        let seams = Seams::default();
        seams.add(205);
        assert_eq!(targets(&seams, 300, [300, 1, 1]), [(0, 205), (205, 95)]);
        assert_eq!(
            targets(&seams, 100, [10, 4, 1]),
            [(0, 20), (200, 5), (205, 5), (300, 10)]
        );
        seams.remove(205);
        assert_eq!(targets(&seams, 100, [10, 4, 1]), [(0, 40)]);
    }

    #[test]
    fn a_huge_pitch_is_copied_by_rows() {
        assert_eq!(
            targets(&Seams::default(), 1 << 32, [8, 2, 1]),
            [(0, 8), (1 << 32, 8)]
        );
    }
}
