//! A device's matrix instructions, as data: their shapes, and which lane holds which element.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Component {
    F16,
    Bf16,
    F32,
    I8,
    U8,
    I32,
}

impl Component {
    /// How many of them a 32-bit register holds.
    pub fn per_register(self) -> u32 {
        match self {
            Self::I8 | Self::U8 => 4,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 => 1,
        }
    }
}

/// D = A × B + C, where A is M × K and B is K × N.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MatrixShape {
    /// M, N and K, which are powers of two.
    pub size: [u8; 3],
    /// Of A, of B, and of C and D.
    pub components: [Component; 3],
}

/// One bit of an element's index along M, N or K.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Bit {
    M(u8),
    N(u8),
    K(u8),
    /// Lanes that differ only here hold the same elements.
    Copy,
}

/// What each bit of an element's index in its lane stands for, and each bit of the lane's index.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MatrixLayout {
    pub elements: Vec<Bit>,
    pub lanes: Vec<Bit>,
}

/// One matrix instruction, which 32 or 64 lanes run together.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MatrixUnit {
    pub shape: MatrixShape,
    /// Of A, of B, and of C and D. Where several groups of lanes each run the instruction, these show
    /// the larger product that they make together.
    pub layouts: [MatrixLayout; 3],
}

impl MatrixUnit {
    pub fn lanes(&self) -> u32 {
        1 << self.layouts[2].lanes.len()
    }

    /// How many 32-bit registers a lane has for A, for B and for C.
    pub fn registers(&self) -> [u8; 3] {
        [0, 1, 2].map(|operand| {
            let elements = 1 << self.layouts[operand].elements.len();
            (elements / self.shape.components[operand].per_register()) as u8
        })
    }

    /// The unit with neighbours along K in each register of a factor, as PTX has them. Where a lane holds only
    /// one depth, that is one instruction for each part of a register.
    pub fn packed_along_depth(&self) -> Self {
        let (mut unit, count) = (self.clone(), self.shape.components[0].per_register());
        let mut elements = self.layouts[..2].iter().flat_map(|it| &it.elements);
        if elements.any(|bit| matches!(bit, Bit::K(_))) {
            return unit;
        }
        let packed = count.ilog2() as u8;
        unit.shape.size[2] <<= packed;
        for layout in &mut unit.layouts[..2] {
            layout.elements.splice(0..0, (0..packed).map(Bit::K));
            for bit in &mut layout.lanes {
                if let Bit::K(index) = bit {
                    *index += packed;
                }
            }
        }
        unit
    }

    /// AMD's 16 × 16 products, as its "Matrix Instruction Calculator" shows them. A lane has part of one
    /// row of A, of one column of B and of one column of C, and its index modulo 16 says which.
    fn amd(shape: MatrixShape, factors: MatrixLayout, sums: MatrixLayout) -> Self {
        let with_line = |line: fn(u8) -> Bit, mut layout: MatrixLayout| {
            layout.lanes.splice(0..0, (0..4).map(line));
            layout
        };
        let layouts = [
            with_line(Bit::M, factors.clone()),
            with_line(Bit::N, factors),
            with_line(Bit::N, sums),
        ];
        Self { shape, layouts }
    }

    /// WMMA with 32-bit sums. Both halves of the wavefront hold all of A and B.
    pub fn rdna3(components: [Component; 3]) -> Self {
        let factors = MatrixLayout {
            elements: (0..4).map(Bit::K).collect(),
            lanes: vec![Bit::Copy],
        };
        let sums = MatrixLayout {
            elements: (1..4).map(Bit::M).collect(),
            lanes: vec![Bit::M(0)],
        };
        let size = [16; 3];
        Self::amd(MatrixShape { size, components }, factors, sums)
    }

    pub fn rdna4(components: [Component; 3]) -> Self {
        let (size, halves) = ([16; 3], |axis| MatrixLayout::in_runs(axis, 4, 1));
        let shape = MatrixShape { size, components };
        Self::amd(shape, halves(Bit::K), halves(Bit::M))
    }

    /// MFMA, which spans two warps.
    pub fn cdna(components: [Component; 3], depth: u8) -> Self {
        let (size, depth_bits) = ([16, 16, depth], depth.ilog2() as u8);
        let factors = MatrixLayout::in_runs(Bit::K, depth_bits, 2);
        let sums = MatrixLayout::in_runs(Bit::M, 4, 2);
        Self::amd(MatrixShape { size, components }, factors, sums)
    }

    /// Intel's DPAS in a sub-group of 32, with 8 or 16 columns. Lane `l` holds words `l`, `l + 32` and so
    /// on of each matrix, which is stored by rows. A word of B holds neighbours along K.
    pub fn xe(components: [Component; 3], columns: u8) -> Self {
        let packed = components[0].per_register().ilog2() as u8;
        let [m, n] = [(Bit::M as fn(u8) -> Bit, 8_u8), (Bit::N, columns)]
            .map(|(axis, size)| Vec::from_iter((0..size.ilog2() as u8).map(axis)));
        let words = Vec::from_iter((packed..packed + 3).map(Bit::K));
        let layout = |packed: u8, order: [&[Bit]; 2]| {
            let mut lanes = order.concat();
            let elements = (0..packed).map(Bit::K).chain(lanes.split_off(5)).collect();
            MatrixLayout { elements, lanes }
        };
        let size = [8, columns, 8 << packed];
        Self {
            shape: MatrixShape { size, components },
            layouts: [
                layout(packed, [&words, &m]),
                layout(packed, [&n, &words]),
                layout(0, [&n, &m]),
            ],
        }
    }
}

impl MatrixLayout {
    /// Lanes hold runs along an axis of `bits` bits, and its top `lane_bits` pick the run.
    fn in_runs(axis: fn(u8) -> Bit, bits: u8, lane_bits: u8) -> Self {
        Self {
            elements: (0..bits - lane_bits).map(axis).collect(),
            lanes: (bits - lane_bits..bits).map(axis).collect(),
        }
    }

    /// The layout in which lane `l` has the element at `places[l][i]`, as row and column, at its index `i`.
    /// `None` unless that follows from the bits of `l` and `i` one by one, and covers the matrix.
    pub fn learn(
        places: &[Vec<[u32; 2]>],
        axes: [fn(u8) -> Bit; 2],
        size: [u8; 2],
    ) -> Option<Self> {
        let length = places.first()?.len();
        let is_even = places.iter().all(|lane| lane.len() == length);
        (is_even && length.is_power_of_two() && places.len().is_power_of_two()).then_some(())?;
        let all = places.concat();
        let steps = Vec::from_iter((0..all.len().ilog2()).map(|bit| all[1 << bit]));
        let predicted = |slot: usize| {
            let set = (0..steps.len()).filter(|bit| slot >> bit & 1 != 0);
            set.fold([0, 0], |[row, column], bit| {
                [row + steps[bit][0], column + steps[bit][1]]
            })
        };
        let is_linear = (0..all.len()).all(|slot| all[slot] == predicted(slot));
        let covers = all[all.len() - 1] == size.map(|it| u32::from(it) - 1);
        let bit = |step: &[u32; 2]| match *step {
            [0, 0] => Some(Bit::Copy),
            [row, 0] if row.is_power_of_two() => Some(axes[0](row.ilog2() as u8)),
            [0, column] if column.is_power_of_two() => Some(axes[1](column.ilog2() as u8)),
            _ => None,
        };
        let mut elements: Vec<_> = steps.iter().map(bit).collect::<Option<_>>()?;
        let lanes = elements.split_off(length.ilog2() as usize);
        let used = steps.iter().filter(|&&step| step != [0, 0]).count() as u32;
        let is_once = used == size[0].ilog2() + size[1].ilog2() && !elements.contains(&Bit::Copy);
        (is_linear && covers && is_once).then_some(Self { elements, lanes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn learnt(place: impl Fn(u32, u32) -> [u32; 2], elements: u32) -> Option<MatrixLayout> {
        let of_lane = |lane| (0..elements).map(|index| place(lane, index)).collect();
        let places = Vec::from_iter((0..32).map(of_lane));
        MatrixLayout::learn(&places, [Bit::M, Bit::N], [16, 16])
    }

    #[test]
    fn a_layout_is_learnt_from_where_its_elements_lie() {
        let [_, _, sums] = MatrixUnit::rdna3([Component::F16; 3]).layouts;
        assert_eq!(learnt(|l, i| [2 * i + l / 16, l % 16], 8), Some(sums));
        let twice = learnt(|l, i| [l % 16, i], 16).unwrap();
        assert_eq!(twice.lanes[4], Bit::Copy);
    }

    #[test]
    fn other_layouts_are_refused() {
        assert_eq!(learnt(|l, i| [2 * i + l / 16, (l % 16) ^ i], 8), None);
        assert_eq!(learnt(|l, i| [i, l % 16], 8), None);
        assert_eq!(learnt(|_, _| [0, 0], 8), None);
    }
}
