//! Fits PTX's products to one of the target's instructions.
//!
//! A product is the same if its rows, its columns or its depth are numbered in another order, or if it is
//! computed transposed. We choose all that so that few elements have to change lanes.
//!
//! A *place* is an element's row, column, depth and warp, as fields of one number. Columns 8 to 15 are
//! those of a second product with the same A.

use super::spread::{MEMBER_SHIFT, Spread, deposit, extract};
use ptx_abi::matrix::{Bit, Component, MatrixLayout, MatrixUnit};
use ptx_ir::{Element, MatrixProduct, Sign, TileProduct};

const ROW: u32 = 1;
const COLUMN: u32 = 1 << 4;
const DEPTH: u32 = 1 << 8;
const WARP: u32 = 1 << 16;
const ALL_DEPTH: u32 = WARP - DEPTH;
const SECOND_PRODUCT: u32 = 8 * COLUMN;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    A,
    B,
    Sums,
}

/// Which elements a lane gets.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Order {
    /// As near to PTX's as can be, so that sums can become a factor.
    Usual,
    /// Runs along the depth that are as long as can be, which load quickest.
    DepthInRuns,
    /// Neighbouring columns of B, by way of a second product. Sums have 32 bits.
    ColumnsInRuns,
}

/// A register of PTX: whether it is the second product's, and its number in the fragment. A number past the
/// fragment's end stands for zeros.
pub type Register = (bool, usize);

pub struct Operand {
    role: Role,
    /// How many low bits of the depth, or for sums of the column, lie within a register.
    packed: u32,
    pub spread: Spread,
    /// The bits of a place that the target's register number sets.
    registers: Vec<u32>,
    /// Those that pick a bundle's member, and those that pick one of its registers.
    members: Vec<u32>,
    in_bundle: Vec<u32>,
}

pub struct Arrangement {
    pub tile: TileProduct,
    /// Whether the instruction's A is PTX's B.
    pub is_transposed: bool,
    /// Whether an instruction has room for a second product.
    pub takes_pairs: bool,
    pub operands: [Operand; 3],
    /// The bits of a place that differ from one instruction to the next.
    steps: Vec<u32>,
    /// How many times too deep the instruction is, as a power of two.
    padding: u32,
}

fn component(element: Element) -> Option<Component> {
    Some(match element {
        Element::F16 => Component::F16,
        Element::Bf16 => Component::Bf16,
        Element::F32 => Component::F32,
        Element::I8(Sign::Signed) => Component::I8,
        Element::I8(Sign::Unsigned) => Component::U8,
        Element::I32 => Component::I32,
        _ => return None,
    })
}

/// The bits of one axis of a place, by where PTX keeps them.
struct Axis {
    packed: Vec<u32>,
    lanes: Vec<u32>,
    registers: Vec<u32>,
}

impl Axis {
    /// Pairs them with the target's bits of that axis. What is left over goes to `steps`.
    fn assign(
        self,
        layout: &MatrixLayout,
        packed: u32,
        is_of_axis: impl Fn(&Bit) -> bool,
        steps: &mut Vec<u32>,
    ) -> Option<Vec<(Bit, u32)>> {
        let of_axis = |bits: &[Bit]| Vec::from_iter(bits.iter().copied().filter(&is_of_axis));
        let (within, registers) = layout.elements.split_at_checked(packed as usize)?;
        let [within, lanes, registers] = [within, &layout.lanes, registers].map(of_axis);
        let first = self.lanes.len().saturating_sub(lanes.len());
        let mut rest = [self.lanes, self.registers].concat();
        let fits = within.len() == self.packed.len() && lanes.len() + registers.len() <= rest.len();
        fits.then_some(())?;
        let in_lanes = Vec::from_iter(rest.drain(first..first + lanes.len()));
        steps.extend(rest.split_off(registers.len()));
        let bits = [within, lanes, registers].concat().into_iter();
        Some(bits.zip([self.packed, in_lanes, rest].concat()).collect())
    }
}

impl Arrangement {
    /// The one that wastes the least, and then moves the fewest sums.
    pub fn best(product: MatrixProduct, units: &[MatrixUnit], order: Order) -> Option<Self> {
        let both = |unit| [false, true].map(|it| Self::new(product, unit, it, order));
        let all = units.iter().flat_map(both).flatten();
        all.min_by_key(|it| {
            let sums = &it.operands[2];
            let is_row_in_lane = |&row: &u32| !sums.in_bundle.contains(&(row * ROW));
            let rows_in_lanes = [1, 2, 4].iter().filter(|it| is_row_in_lane(it)).count();
            let moves = (3 - rows_in_lanes, sums.members.len());
            (
                it.padding,
                moves,
                !sums.spread.is_identity(),
                it.takes_pairs,
            )
        })
    }

    fn new(
        product: MatrixProduct,
        unit: &MatrixUnit,
        is_transposed: bool,
        order: Order,
    ) -> Option<Self> {
        let sides = if is_transposed { [1, 0, 2] } else { [0, 1, 2] };
        let wanted = [product.a, product.b, product.c].map(component);
        let is_plain = product.rows == 16 && product.c == product.d && !product.saturate;
        (is_plain && wanted == sides.map(|it| Some(unit.shape.components[it]))).then_some(())?;
        let [a, b, sums] = sides.map(|side| &unit.layouts[side]);
        let [packed, packed_sums] = [product.a, product.c].map(|it| it.per_register().ilog2());
        (a.elements.get(..packed as usize)? == b.elements.get(..packed as usize)?).then_some(())?;

        let is_row =
            |bit: &Bit| matches!((bit, is_transposed), (Bit::M(_), false) | (Bit::N(_), true));
        let is_depth = |bit: &Bit| matches!(bit, Bit::K(_));
        let is_column = |bit: &Bit| !is_row(bit) && !is_depth(bit) && *bit != Bit::Copy;
        let count = |layout: &MatrixLayout, wanted: &dyn Fn(&Bit) -> bool| {
            let bits = layout.elements.iter().chain(&layout.lanes);
            bits.filter(|bit| wanted(bit)).count() as u32
        };
        let bits =
            |axis: u32, range: std::ops::Range<u32>| Vec::from_iter(range.map(|it| axis << it));
        let takes_pairs = count(sums, &is_column) > 3 || order == Order::ColumnsInRuns;
        let (depth, own_depth) = (count(a, &is_depth), product.depth.ilog2());
        let in_lanes = match order {
            Order::DepthInRuns => own_depth.min(packed + 3),
            _ => packed + 2,
        };
        let rows = Axis {
            packed: Vec::new(),
            lanes: bits(ROW, 0..3),
            registers: bits(ROW, 3..4),
        };
        let (lanes, registers) = match order {
            Order::ColumnsInRuns => (bits(COLUMN, 2..4), vec![2 * COLUMN, COLUMN]),
            _ => {
                let second = bits(COLUMN, 3..3 + u32::from(takes_pairs));
                (
                    bits(COLUMN, 1..3),
                    [bits(COLUMN, packed_sums..1), second].concat(),
                )
            }
        };
        let columns = Axis {
            packed: bits(COLUMN, 0..packed_sums),
            lanes,
            registers,
        };
        let depths = Axis {
            packed: bits(DEPTH, 0..packed),
            lanes: bits(DEPTH, packed..in_lanes),
            registers: bits(DEPTH, in_lanes..depth.max(own_depth)),
        };
        let mut steps = Vec::from_iter((unit.lanes() == 64).then_some(WARP));
        let meaning = [
            rows.assign(sums, packed_sums, is_row, &mut steps)?,
            columns.assign(sums, packed_sums, is_column, &mut steps)?,
            depths.assign(a, packed, is_depth, &mut steps)?,
            vec![(Bit::Copy, 0)],
        ]
        .concat();
        let operand = |role, layout: &MatrixLayout, packed: u32| {
            let places = |bits: &[Bit]| -> Option<Vec<u32>> {
                let place = |bit| Some(meaning.iter().find(|it| it.0 == bit)?.1);
                bits.iter().copied().map(place).collect()
            };
            let registers = places(&layout.elements[packed as usize..])?;
            Some(Operand::new(
                role,
                packed,
                registers,
                &places(&layout.lanes)?,
            ))
        };
        Some(Self {
            tile: TileProduct {
                shape: unit.shape,
                registers: unit.registers(),
            },
            is_transposed,
            takes_pairs,
            operands: [
                operand(Role::A, a, packed)?,
                operand(Role::B, b, packed)?,
                operand(Role::Sums, sums, packed_sums)?,
            ],
            steps,
            padding: depth.saturating_sub(own_depth),
        })
    }

    /// The first place of each instruction. Those of one row add up to the same sums.
    pub fn instructions(&self) -> Vec<Vec<u32>> {
        let (along, across): (Vec<u32>, Vec<u32>) =
            self.steps.iter().partition(|&&bit| bit & ALL_DEPTH != 0);
        let all = |bits: &[u32]| Vec::from_iter((0..1 << bits.len()).map(|it| deposit(it, bits)));
        let row = |start| Vec::from_iter(all(&along).into_iter().map(|depth| start | depth));
        all(&across).into_iter().map(row).collect()
    }
}

impl Operand {
    fn new(role: Role, packed: u32, registers: Vec<u32>, lanes: &[u32]) -> Self {
        let mut operand = Self {
            role,
            packed,
            spread: Spread::identity(1),
            registers,
            members: Vec::new(),
            in_bundle: Vec::new(),
        };
        let is_member = |&bit: &u32| bit != 0 && operand.lane(bit) == 0;
        let mut members = Vec::from_iter(lanes.iter().copied().filter(is_member));
        members.sort_unstable();
        let highest = if lanes.len() == 6 { WARP } else { WARP / 2 };
        let leaves_lanes = |bit: &u32| operand.lane(*bit) != 0 && !lanes.contains(bit);
        let all = (0..=highest.ilog2()).map(|bit| 1 << bit);
        let mut in_bundle = Vec::from_iter(all.filter(leaves_lanes));
        in_bundle.sort_by_key(|&bit| operand.lane(bit));
        let slot = |&bit: &u32| operand.lane(bit) | extract(bit, &members) << MEMBER_SHIFT;
        operand.spread = Spread {
            registers: in_bundle.iter().map(slot).collect(),
            lanes: lanes.iter().map(slot).collect(),
        };
        (operand.members, operand.in_bundle) = (members, in_bundle);
        operand
    }

    /// The row, the column, and the depth in registers.
    fn fields(&self, place: u32) -> [u32; 3] {
        let depth = (place & ALL_DEPTH) / DEPTH;
        [place / ROW % 16, place / COLUMN % 16, depth >> self.packed]
    }

    /// The lane of the wave in which PTX has a place.
    fn lane(&self, place: u32) -> u32 {
        let [row, column, word] = self.fields(place);
        let (group, within) = match self.role {
            Role::A => (row, word),
            Role::B => (column, word),
            Role::Sums => (row, column / 2),
        };
        place / WARP * 32 + group % 8 * 4 + within % 4
    }

    fn register(&self, place: u32) -> Register {
        let [row, column, word] = self.fields(place);
        let number = match self.role {
            Role::A => word / 4 * 2 + row / 8,
            Role::B => word / 4,
            Role::Sums => (row / 8 * 2 + column % 2) >> self.packed,
        };
        let is_second = self.role != Role::A && place & SECOND_PRODUCT != 0;
        (is_second, number as usize)
    }

    /// For each register that the instruction at `start` takes: the members of its bundle, and which of
    /// the bundle's registers it is.
    pub fn sources(&self, start: u32) -> impl Iterator<Item = (Vec<Register>, usize)> {
        (0..1 << self.registers.len()).map(move |number| {
            let place = start | deposit(number, &self.registers);
            let member = |index| self.register(place | deposit(index, &self.members));
            let members = (0..1 << self.members.len()).map(member).collect();
            (members, extract(place, &self.in_bundle) as usize)
        })
    }
}
