//! Matrix products: WMMA on RDNA and MFMA on CDNA. They ignore EXEC.
//!
//! Sums are kept in `f64` and rounded once. Hardware rounds along the way, so its last bit may differ.

use super::{Action, Machine, action, row};
use crate::Family;
use crate::asm::{Asm, Operand, Place, Result};
use crate::float::{Float, Half, from_bfloat, to_bfloat};
use crate::wave::{Wave, join};

const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Element {
    F16,
    Bf16,
    F32,
    F64,
    Integer { bits: usize, signed: bool },
}

impl Element {
    fn named(name: &str, signed: bool) -> Result<Self> {
        Ok(match name {
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "f32" => Self::F32,
            "f64" => Self::F64,
            "i32" => Self::Integer {
                bits: 32,
                signed: true,
            },
            "i8" => Self::Integer {
                bits: 8,
                signed: true,
            },
            "iu8" => Self::Integer { bits: 8, signed },
            "iu4" => Self::Integer { bits: 4, signed },
            _ => return Err("this element type".into()),
        })
    }

    fn bits(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
            Self::Integer { bits, .. } => bits,
        }
    }

    /// The element that starts at a bit of a lane's part of the registers from `first` on.
    fn read(self, wave: &Wave, first: usize, lane: usize, bit: usize) -> f64 {
        let row = first + bit / 32;
        let word = wave.lane(row, lane) >> (bit % 32);
        match self {
            Self::F16 => Half(word as u16).wide(),
            Self::Bf16 => from_bfloat(word as u16).into(),
            Self::F32 => f32::from_bits(word).into(),
            Self::F64 => f64::from_bits(join(word, wave.lane(row + 1, lane))),
            Self::Integer { bits, signed: true } => {
                ((word << (32 - bits)) as i32 >> (32 - bits)).into()
            }
            Self::Integer { bits, .. } => (word & ((1 << bits) - 1)).into(),
        }
    }

    fn write(self, wave: &mut Wave, first: usize, lane: usize, bit: usize, value: f64) {
        let row = first + bit / 32;
        let half = |bits: u16| {
            wave.lane(row, lane) & !(0xffff << (bit % 32)) | u32::from(bits) << (bit % 32)
        };
        let word = match self {
            Self::F16 => half(Half::narrow(value).0),
            Self::Bf16 => half(to_bfloat(value as f32)),
            Self::F32 => (value as f32).to_bits(),
            Self::F64 => {
                wave.set_lane(row + 1, lane, (value.to_bits() >> 32) as u32);
                value.to_bits() as u32
            }
            Self::Integer { .. } => value as i64 as u32,
        };
        wave.set_lane(row, lane, word);
    }
}

#[derive(Clone, Copy)]
enum Addend {
    Registers(usize),
    Constant(f64),
}

/// `D = A * B + C`, where D is square. Lane `l` holds part of row `l % size` of A, and of column
/// `l % size` of the others.
struct Product {
    family: Family,
    size: usize,
    depth: usize,
    factors: [(usize, Element); 2],
    addend: Addend,
    result: (usize, Element),
    /// RDNA3 gives each 16-bit result a register, and this is where in it the result lies.
    result_shift: usize,
    saturates: bool,
}

pub fn decode(name: &str, asm: &mut Asm, machine: Machine) -> Result<Option<Action>> {
    let Some(form) = name
        .strip_prefix("v_wmma_")
        .or(name.strip_prefix("v_mfma_"))
    else {
        return Ok(None);
    };
    let [result, shape, factor] = form.split('_').collect::<Vec<_>>()[..] else {
        return Err("this form of matrix product".into());
    };
    let shape: Vec<usize> = shape.split('x').filter_map(|n| n.parse().ok()).collect();
    let [size @ (16 | 32), _, depth @ ..=MAX_DEPTH] = shape[..] else {
        return Err("this shape".into());
    };
    if machine.family != Family::Cdna3 && machine.lanes != 32 {
        return Err("WMMA in a wave of 64".into());
    }
    let signed = match factor.starts_with("iu") {
        true => asm.flags("neg_lo", false)?,
        false => [false; 4],
    };
    let [d, a, b, c] = asm.exactly()?;
    let factor = |operand: Operand, signed| {
        Ok::<_, String>((row(operand)?, Element::named(factor, signed)?))
    };
    let product = Product {
        family: machine.family,
        size,
        depth,
        factors: [factor(a, signed[0])?, factor(b, signed[1])?],
        addend: match c.place {
            Place::Integer(value) if value == 0 || result == "i32" => {
                Addend::Constant(value as f64)
            }
            Place::Real(value) if result != "i32" => Addend::Constant(value),
            _ => Addend::Registers(row(c)?),
        },
        result: (row(d)?, Element::named(result, true)?),
        result_shift: 16 * usize::from(asm.flags("op_sel", false)?[2]),
        saturates: result == "i32" && asm.flag("clamp"),
    };
    action(move |wave, shared| {
        shared.counts.matrix += 1;
        product.run(wave);
        Ok(())
    })
}

impl Product {
    fn run(&self, wave: &mut Wave) {
        let groups = wave.lanes() / self.size;
        let [a, b] = self.factors.map(|factor| self.lines(wave, factor));
        let (first, element) = self.result;
        // RDNA3 wants whole lines in each group of lanes, and each group uses its own copy.
        let copies = self.family == Family::Rdna3;
        let mut sums = Vec::with_capacity(self.size * self.size);
        for lane in 0..wave.lanes() {
            let (group, column) = (lane / self.size, lane % self.size);
            let copy = if copies { group * self.size } else { 0 };
            for index in 0..self.size / groups {
                let bit = match copies {
                    true => 32 * index + self.result_shift,
                    false => element.bits() * index,
                };
                let addend = match self.addend {
                    Addend::Registers(first) => element.read(wave, first, lane, bit),
                    Addend::Constant(value) => value,
                };
                let row = &a[copy + self.row(group, groups, index)][..self.depth];
                let terms = row.iter().zip(&b[copy + column]);
                sums.push((
                    lane,
                    bit,
                    terms.fold(addend, |sum, (a, b)| a.mul_add(*b, sum)),
                ));
            }
        }
        for (lane, bit, sum) in sums {
            let sum = if self.saturates {
                (sum as i32).into()
            } else {
                sum
            };
            element.write(wave, first, lane, bit, sum);
        }
    }

    /// The row of D that a group of lanes holds as its element with this index.
    fn row(&self, group: usize, groups: usize, index: usize) -> usize {
        match self.family {
            Family::Rdna4 => 8 * group + index,
            Family::Cdna3 if self.result.1 != Element::F64 => {
                4 * (index / 4 * groups + group) + index % 4
            }
            _ => index * groups + group,
        }
    }

    /// The rows of A or the columns of B.
    fn lines(&self, wave: &Wave, (first, element): (usize, Element)) -> [[f64; MAX_DEPTH]; 32] {
        let mut lines = [[0.0; MAX_DEPTH]; 32];
        for lane in 0..wave.lanes() {
            let part = match self.family {
                Family::Rdna3 => &mut lines[lane][..self.depth],
                _ => {
                    let length = self.depth * self.size / wave.lanes();
                    &mut lines[lane % self.size][lane / self.size * length..][..length]
                }
            };
            for (index, value) in part.iter_mut().enumerate() {
                *value = element.read(wave, first, lane, index * element.bits());
            }
        }
        lines
    }
}
