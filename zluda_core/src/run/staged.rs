//! Work that names memory which the stream's own device can't reach.

use crate::device::Device;
use crate::memory::map::{self, Found, Origin};
use crate::operation::{Copy, Storage, flatten};
use crate::stream::Stream;
use crate::{Result, diagnostics};
use backend_api::{Access, MemoryKind, Place, Side, Tile, Transfer, tiles};

const PIECE: u64 = 4 << 20;

/// A copy that a host thread makes, with the help of the devices that own its sides.
pub(super) struct Staged {
    transfer: Transfer,
    /// None for a side that the host can reach.
    owners: [Option<&'static Device>; 2],
}

impl Staged {
    /// `None` if the device can make the copy itself.
    #[inline]
    pub fn if_needed(
        copy: &Copy,
        transfer: &Transfer,
        found: &[Option<Found>; 2],
        device: &Device,
    ) -> Option<Self> {
        let is_closed = has_closed_mapping(found, device);
        if !device.has_distant_neighbours && !is_closed {
            return None;
        }
        let (mut transfer, mut owners, mut is_needed) = (*transfer, [None; 2], is_closed);
        let sides = [
            (&copy.from, &mut transfer.from),
            (&copy.to, &mut transfer.to),
        ];
        for (((end, side), found), owner) in sides.into_iter().zip(found).zip(&mut owners) {
            if let Storage::Array(array) = &end.storage {
                *owner = Some(array.backing.context.device);
                is_needed |= array.backing.context.device != device;
            } else if let Some(found) = found {
                is_needed |= !device.can_copy(found);
                match found.host_pointer() {
                    Some(address) => (side.place, side.address) = (Place::Pageable, address),
                    None => *owner = Some(found.device),
                }
            }
        }
        is_needed.then_some(Self { transfer, owners })
    }

    pub fn submit(self, stream: &Stream) -> Result {
        let context = stream.context.clone();
        let run = move || {
            if !context.lines.has_failed() {
                self.run(context.device)
                    .unwrap_or_else(|error| context.fail(error));
            }
        };
        stream.enqueue(|line| line.call(run))
    }

    fn run(&self, own: &Device) -> Result {
        let Transfer { from, to, extent } = self.transfer;
        let [Some(source), Some(target)] = self.owners else {
            let device = self.owners[0].or(self.owners[1]).unwrap_or(own);
            return device.run_now(|queue| queue.transfer(&self.transfer));
        };
        let mut buffer = vec![0_u8; self.transfer.bytes().min(PIECE) as usize];
        let address = buffer.as_mut_ptr().expose_provenance() as u64;
        tiles(extent, PIECE, PIECE).try_for_each(
            |Tile {
                 origin: [x, y, z],
                 extent,
             }| {
                let part = |side: Side| Side {
                    address: side.address + x + y * side.row_pitch + z * side.slice_pitch,
                    ..side
                };
                let between = Side {
                    place: Place::Pageable,
                    address,
                    row_pitch: extent[0],
                    slice_pitch: extent[0] * extent[1],
                };
                let step = |from, to| flatten(Transfer { from, to, extent });
                source.run_now(|queue| queue.transfer(&step(part(from), between)))?;
                target.run_now(|queue| queue.transfer(&step(between, part(to))))
            },
        )
    }
}

/// The device of either side may be the one that copies, and a mapping is open only to those that it names.
#[inline]
fn has_closed_mapping(found: &[Option<Found>; 2], device: &Device) -> bool {
    let sides = || {
        found
            .iter()
            .flatten()
            .filter(|it| it.kind == MemoryKind::Device)
    };
    sides()
        .filter(|it| matches!(it.origin, Origin::Mapped(_)))
        .any(|mapping| {
            let mut users = sides().map(|it| it.device).chain([device]);
            !device.shares_host_memory()
                && users.any(|user| user != mapping.device && mapping.access(user) == Access::None)
        })
}

/// Only a warning, since a kernel may never follow such a pointer. If it does, that is a bad address.
#[cold]
pub(super) fn warn_of_distant_pointers(arguments: &[u8], device: &Device) {
    let mut named = arguments
        .as_chunks()
        .0
        .iter()
        .filter_map(|&word| map::find(u64::from_le_bytes(word)));
    if named.any(|found| found.host_address.is_some() && !device.can_copy(&found)) {
        diagnostics::report(
            "a kernel was given pinned or managed memory of another device, which it can't reach with this back end",
        );
    }
}
