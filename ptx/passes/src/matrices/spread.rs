//! Layouts, as permutations of PTX's own.
//!
//! A *bundle* is the few registers of PTX whose elements change places with each other, such as rows `g`
//! and `g + 8` of a sum. They are its *members*. A *slot* is one lane's value of one member.

use smallvec::SmallVec;

/// The lane of the wave is the low bits, and the member the rest.
pub type Slot = u32;

pub const MEMBER_SHIFT: u32 = 6;

pub fn member_and_lane(slot: Slot) -> (usize, u32) {
    ((slot >> MEMBER_SHIFT) as usize, slot % (1 << MEMBER_SHIFT))
}

/// The union of the masks that the bits of `index` pick.
pub fn deposit(index: u32, masks: &[u32]) -> u32 {
    let picked = (0..).zip(masks).filter(|(bit, _)| index >> bit & 1 != 0);
    picked.fold(0, |all, (_, mask)| all | mask)
}

/// The inverse of [`deposit`].
pub fn extract(bits: u32, masks: &[u32]) -> u32 {
    let present = (0..).zip(masks).filter(|&(_, mask)| bits & mask != 0);
    present.fold(0, |all, (bit, _)| all | 1 << bit)
}

/// Which slot of a bundle each lane holds in each of the target's registers. Each bit of the register's
/// number and of the lane's sets one bit of the slot, or none where lanes hold copies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spread {
    pub registers: SmallVec<[Slot; 4]>,
    pub lanes: SmallVec<[Slot; 6]>,
}

impl Spread {
    pub fn identity(lanes: u32) -> Self {
        Self {
            registers: SmallVec::new(),
            lanes: (0..lanes.ilog2()).map(|bit| 1 << bit).collect(),
        }
    }

    pub fn is_identity(&self) -> bool {
        *self == Self::identity(1 << self.lanes.len())
    }

    pub fn register_count(&self) -> u32 {
        1 << self.registers.len()
    }

    pub fn member_count(&self) -> usize {
        member_and_lane(deposit(u32::MAX, &self.lanes)).0 + 1
    }

    pub fn slot(&self, register: u32, lane: u32) -> Slot {
        deposit(register, &self.registers) | deposit(lane, &self.lanes)
    }

    /// The register and the lane that hold a slot.
    pub fn holder(&self, slot: Slot) -> (usize, u32) {
        let register = extract(slot, &self.registers);
        (register as usize, extract(slot, &self.lanes))
    }
}
