//! `memcheck`: finds the memory that each lane of an access reaches, and turns bad ones away.

use super::block::{Block, Call, space_of};
use super::reporter::action;
use crate::finding::{Kind, Memory};
use crate::memory::{self, Permission, Region};
use crate::{lanes, lanes_where};
use ptx_abi::checks::{Access, Action, Event, Operands, Space, origin};
use std::sync::Arc;

/// No array is this large, so an origin with such a size is something else.
const MOST_ARRAY_BYTES: u32 = 1 << 26;
/// An address below this was derived from a null pointer.
const NEAR_NULL: u64 = 1 << 32;

/// The regions that a block used last.
#[derive(Default)]
pub struct RecentRegions {
    regions: [Option<Arc<Region>>; 8],
    next: usize,
}

impl RecentRegions {
    /// The place of the region that holds the address.
    #[inline]
    fn find(&mut self, address: u64) -> Option<usize> {
        let holds = |it: &Arc<Region>| it.range.contains(&address) && !it.is_retired();
        let known = self
            .regions
            .iter()
            .position(|it| it.as_ref().is_some_and(holds));
        known.or_else(|| {
            self.next = (self.next + 1) % self.regions.len();
            self.regions[self.next] = Some(memory::find(address)?);
            Some(self.next)
        })
    }
}

/// The start and size of the array that an origin stands for.
fn array_of(origin: u64, kind: u64) -> Option<(u32, u32)> {
    let bytes = ((origin & !origin::KIND) >> 32) as u32;
    (origin & origin::KIND == kind && bytes < MOST_ARRAY_BYTES).then_some((origin as u32, bytes))
}

/// The offsets at which an access fits into so many bytes are those below this.
fn room(bytes: u64, access: Access) -> u64 {
    (bytes + 1).saturating_sub(u64::from(access.bytes >> u8::from(access.is_widened)))
}

fn is_aligned(address: u64, access: Access) -> bool {
    address as u32 & (u32::from(access.align) - 1) == 0
}

impl Block<'_> {
    #[inline(always)]
    pub(super) fn access(&mut self, call: Call, access: Access, operands: &mut Operands) {
        let mut masks = [
            (access.space, call.mask),
            (Space::Shared, 0),
            (Space::Local, 0),
        ];
        if access.space == Space::Generic {
            let within =
                |space| lanes_where(|lane| space_of(access.space, operands.first[lane]) == space);
            masks = [Space::Global, Space::Shared, Space::Local].map(|it| (it, within(it)));
        }
        for (space, mask) in masks {
            let call = call.only(mask);
            let bad = match space {
                _ if call.mask == 0 => continue,
                Space::Global => self.reach_global(call, access, operands),
                _ => self.reach_array(call, access, space, operands),
            };
            if bad != 0 && self.tools.memcheck {
                self.turn_away(call.only(bad), access, space, operands);
            }
        }
    }

    /// Gives the bad lanes.
    #[inline(always)]
    fn reach_global(&mut self, call: Call, access: Access, operands: &Operands) -> u32 {
        let (addresses, origins) = (&operands.first, &operands.second);
        let (mut rest, mut bad) = (call.mask, 0);
        while let Some(lane) = lanes(rest).next() {
            let (address, origin) = (addresses[lane], origins[lane]);
            let place = self.regions.find(address);
            let region = place.and_then(|it| self.regions.regions[it].take());
            let fitting = match &region {
                Some(region) if region.allows(needed(access)) => {
                    let (start, bytes) = (region.range.start, region.bytes());
                    let is_own = |origin: u64| origin.wrapping_sub(start) <= bytes;
                    let has_right = !self.tools.memcheck || is_own(origin) || !is_foreign(origin);
                    let room = room(bytes, access);
                    rest & lanes_where(|lane| {
                        (addresses[lane].wrapping_sub(start) < room)
                            & is_aligned(addresses[lane], access)
                            & (is_own(origins[lane]) | (has_right & (origins[lane] == origin)))
                    })
                }
                _ => u32::from(self.reads_parameters(address, access)) << lane,
            };
            if let (Some(place), Some(region)) = (place, region) {
                self.use_global(call.only(fitting), access, &region, operands);
                self.regions.regions[place] = Some(region);
            }
            bad |= !fitting & 1 << lane;
            rest &= !fitting & !(1 << lane);
        }
        bad
    }

    fn reads_parameters(&self, address: u64, access: Access) -> bool {
        let range = &self.launch.parameters;
        let fits = address.wrapping_sub(range.start) < room(range.end - range.start, access);
        fits && access.action == Action::Read && is_aligned(address, access)
    }

    fn limit(&self, space: Space) -> u32 {
        match space {
            Space::Shared => self.launch.geometry.shared_bytes,
            _ => (self.launch.frame_bytes).unwrap_or(self.launch.geometry.local_bytes),
        }
    }

    /// The start and size of the array that an address in shared or local memory is meant for.
    #[inline(always)]
    fn array(&self, space: Space, address: u32, origin: u64) -> (u32, u32) {
        let launch = self.launch;
        let known = match space {
            _ if !self.tools.memcheck => None,
            Space::Local => array_of(origin, origin::LOCAL),
            _ => array_of(origin, origin::SHARED).or_else(|| {
                let array = launch.array_at(address);
                Some(array.map_or((0, 0), |it| (it.offset, launch.array_bytes(it))))
            }),
        };
        let (start, bytes) = known.unwrap_or((0, u32::MAX));
        (start, bytes.min(self.limit(space).saturating_sub(start)))
    }

    /// Gives the bad lanes.
    #[inline(always)]
    fn reach_array(
        &mut self,
        call: Call,
        access: Access,
        space: Space,
        operands: &Operands,
    ) -> u32 {
        let (addresses, origins) = (&operands.first, &operands.second);
        let (mut rest, mut good) = (call.mask, 0);
        while let Some(lane) = lanes(rest).next() {
            let origin = origins[lane];
            let (start, bytes) = self.array(space, addresses[lane] as u32, origin);
            let room = room(bytes.into(), access) as u32;
            good |= rest
                & lanes_where(|lane| {
                    ((addresses[lane] as u32).wrapping_sub(start) < room)
                        & is_aligned(addresses[lane], access)
                        & (origins[lane] as u32 == origin as u32)
                });
            rest &= !good & !(1 << lane);
        }
        if space == Space::Shared {
            self.use_shared(call.only(good), access, operands);
        }
        call.mask & !good
    }

    #[cold]
    fn turn_away(&mut self, call: Call, access: Access, space: Space, operands: &mut Operands) {
        self.spare.0.fill(0);
        self.bad_accesses += u64::from(call.mask.count_ones());
        for lane in lanes(call.mask) {
            let (address, origin) = (operands.first[lane], operands.second[lane]);
            let spare = match space {
                // A stack in a buffer has no spare bytes, and its start does no harm outside the thread.
                Space::Local if self.launch.frame_bytes.is_some() => 0,
                _ => self.limit(space).next_multiple_of(32),
            };
            operands.first[lane] = match space {
                Space::Global => {
                    self.explain_global(call, lane, access, address, origin);
                    self.spare.0.as_mut_ptr() as u64
                }
                _ => {
                    self.explain_array(call, lane, access, space, [address, origin]);
                    address >> 32 << 32 | u64::from(spare)
                }
            };
        }
    }

    fn explain_array(
        &mut self,
        call: Call,
        lane: usize,
        access: Access,
        space: Space,
        [address, origin]: [u64; 2],
    ) {
        let (launch, (start, bytes)) = (self.launch, self.array(space, address as u32, origin));
        let offset = (address as u32).wrapping_sub(start);
        let kind = match u64::from(offset) < room(bytes.into(), access) {
            true => Kind::Misaligned,
            false => Kind::OutOfBounds,
        };
        self.reporter.report(kind, call.party(lane), None, || {
            let memory = match space {
                Space::Shared => launch.describe_array(launch.array_at(start), address as u32),
                _ => Memory {
                    kind: "stack frame".into(),
                    bytes: bytes.into(),
                    offset: Some((offset as i32).into()),
                    ..Memory::default()
                },
            };
            let name = if space == Space::Shared {
                "shared"
            } else {
                "local"
            };
            (message(kind, access, name), Some(memory))
        });
    }

    fn explain_global(
        &mut self,
        call: Call,
        lane: usize,
        access: Access,
        address: u64,
        origin: u64,
    ) {
        let (hit, parameters) = (memory::find(address), &self.launch.parameters);
        let meant = memory::owner(origin)
            .or(hit.clone())
            .or_else(|| memory::nearest(address));
        let kind = match &meant {
            _ if parameters.contains(&address) && access.action != Action::Read => Kind::ReadOnly,
            None if origin == parameters.start || parameters.contains(&address) => {
                Kind::OutOfBounds
            }
            None => Kind::InvalidAddress,
            Some(region) if region.freed.is_some() => Kind::UseAfterFree,
            Some(it) if address.wrapping_sub(it.range.start) >= room(it.bytes(), access) => {
                Kind::OutOfBounds
            }
            Some(region) if !region.allows(Permission::Read) => Kind::InvalidAddress,
            Some(region) if !region.allows(needed(access)) => Kind::ReadOnly,
            Some(_) => Kind::Misaligned,
        };
        self.has_strayed |= kind == Kind::InvalidAddress;
        self.reporter.report(kind, call.party(lane), None, || {
            let mut text = message(kind, access, "global");
            match (&meant, &hit) {
                (None, _) if kind != Kind::InvalidAddress => text += ", in the kernel's parameters",
                (None, _) if address < NEAR_NULL => {
                    text += &format!(" at {address:#x}, through a null pointer")
                }
                (None, _) => {
                    text += &format!(" at {address:#x}, which is host memory or in no allocation")
                }
                (Some(meant), Some(hit)) if meant.id != hit.id => {
                    text += &format!(
                        ", which lands in another allocation at {:#x}",
                        hit.range.start
                    )
                }
                (Some(_), _) if kind == Kind::InvalidAddress => {
                    text += ", which the device has no access to"
                }
                _ => {}
            }
            (text, meant.map(|it| it.describe(Some(address))))
        });
    }
}

fn needed(access: Access) -> Permission {
    match access.action {
        Action::Read => Permission::Read,
        _ => Permission::ReadWrite,
    }
}

/// Whether an origin that is not in the region that an access hit belongs to another.
fn is_foreign(origin: u64) -> bool {
    (origin::LEAST_POINTER..origin::SHARED).contains(&origin) && memory::owner(origin).is_some()
}

fn message(kind: Kind, access: Access, space: &str) -> String {
    let action = action(Event::Access(access));
    match kind {
        Kind::OutOfBounds => format!("out-of-bounds {action} in {space} memory"),
        Kind::Misaligned => format!("misaligned {action} in {space} memory"),
        Kind::UseAfterFree => format!("use after free: {action} in {space} memory"),
        Kind::ReadOnly => format!("invalid {action} in read-only memory"),
        _ => format!("invalid {action}"),
    }
}
