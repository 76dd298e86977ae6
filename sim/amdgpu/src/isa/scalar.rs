//! Scalar integer instructions. The scalar floating-point ones share the vector unit's operations.

use super::{Action, Machine, simple};
use crate::asm::{Asm, Operand, Place, Result};
use crate::wave::{Wave, sgpr};

#[derive(Clone, Copy)]
pub enum Input {
    Word(u8),
    Pair(u8),
    Constant(u64),
}

impl Input {
    /// A constant has 64 bits if `wide`, else 32.
    pub fn new(operand: Operand, wide: bool) -> Result<Self> {
        let bits = match operand.place {
            Place::Scalar { index, count: 1 } => return Ok(Self::Word(index)),
            Place::Scalar { index, count: 2 } => return Ok(Self::Pair(index)),
            Place::Integer(value) => value as u64,
            Place::Literal(bits) => bits,
            Place::Real(value) if wide => value.to_bits(),
            Place::Real(value) => (value as f32).to_bits().into(),
            Place::Nothing => 0,
            _ => return Err("an operand that is not scalar".into()),
        };
        Ok(Self::Constant(if wide { bits } else { bits & 0xffff_ffff }))
    }

    #[inline]
    pub fn get(self, wave: &Wave) -> u64 {
        match self {
            Self::Word(index) => wave.get(index).into(),
            Self::Pair(index) => wave.pair(index),
            Self::Constant(bits) => bits,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Output {
    pub index: u8,
    wide: bool,
}

impl Output {
    const NOWHERE: Self = Self {
        index: sgpr::SINK,
        wide: false,
    };

    pub fn new(operand: Operand) -> Result<Self> {
        match operand.place {
            Place::Scalar {
                index,
                count: count @ (1 | 2),
            } => Ok(Self {
                index,
                wide: count == 2,
            }),
            Place::Nothing => Ok(Self::NOWHERE),
            _ => Err("a result that is not scalar".into()),
        }
    }

    /// Returns what fitted.
    #[inline]
    pub fn set(self, wave: &mut Wave, value: u64) -> u64 {
        if self.wide {
            wave.set_pair(self.index, value);
            value
        } else {
            wave.set(self.index, value as u32);
            value & 0xffff_ffff
        }
    }
}

/// Takes two operands, zero-extended, and SCC.
type Operation = fn(u64, u64, &mut bool) -> u64;

pub fn decode(name: &str, asm: &mut Asm, machine: Machine) -> Result<Option<Action>> {
    let Some(name) = name.strip_prefix("s_") else {
        return Ok(None);
    };
    let wide = name.ends_with("64");
    let mut operands = asm.operands.clone();
    // These hold a 16-bit constant, and most read the register that they write.
    if ["movk", "cmovk", "addk", "mulk", "cmpk"]
        .iter()
        .any(|stem| name.starts_with(stem))
    {
        let value = match name.ends_with("u32") {
            true => machine.immediate.into(),
            false => (machine.immediate as i16).into(),
        };
        operands = vec![asm.exactly::<2>()?[0], Place::Integer(value).into()];
    }
    let input = |index: usize| {
        let operand = operands
            .get(index)
            .copied()
            .unwrap_or(Place::Nothing.into());
        Input::new(operand, wide)
    };
    let output = || Output::new(*operands.first().ok_or("a missing operand")?);
    if let Some(test) = comparison(name) {
        let (a, b) = (input(0)?, input(1)?);
        return simple(move |wave| wave.set_scc(test(a.get(wave), b.get(wave))));
    }
    if let Some((stem, _)) = name
        .split_once("_saveexec_")
        .or(name.split_once("_wrexec_"))
    {
        let combine = logic(stem).ok_or("the opcode")?;
        return change_exec(output()?, input(1)?, combine, name.contains("_saveexec_"));
    }
    if name.starts_with("movrel") || name.starts_with("set_gpr_idx") {
        return relative(name, asm, machine);
    }
    let (operation, tests_result, first) = if let Some(operation) = testing(name) {
        (operation, true, 1)
    } else if let Some(operation) = arithmetic(name).or_else(|| moving(name)) {
        (operation, false, 1)
    } else if let Some(operation) = updating(name) {
        (operation, false, 0)
    } else {
        return Ok(None);
    };
    let (output, a, b) = (output()?, input(first)?, input(first + 1)?);
    simple(move |wave| {
        let mut scc = wave.scc();
        let result = operation(a.get(wave), b.get(wave), &mut scc);
        let result = output.set(wave, result);
        wave.set_scc(if tests_result { result != 0 } else { scc });
    })
}

fn change_exec(
    output: Output,
    input: Input,
    combine: Operation,
    saves: bool,
) -> Result<Option<Action>> {
    let exec = Output {
        index: sgpr::EXEC,
        ..output
    };
    simple(move |wave| {
        let old = wave.pair(sgpr::EXEC);
        let new = exec.set(wave, combine(input.get(wave), old, &mut false));
        output.set(wave, if saves { old } else { new });
        wave.set_scc(new != 0);
    })
}

/// Instructions that index registers with M0.
fn relative(name: &str, asm: &Asm, machine: Machine) -> Result<Option<Action>> {
    let moved = |index: u8, wave: &Wave| {
        // An index past the registers gives the first one.
        let index = u32::from(index).saturating_add(wave.get(sgpr::M0));
        if index < sgpr::VCC.into() {
            index as u8
        } else {
            0
        }
    };
    match name {
        "set_gpr_idx_off" => simple(|wave| wave.indexed = 0),
        "set_gpr_idx_on" => {
            let index = Input::new(asm.exactly::<2>()?[0], false)?;
            let operands = u32::from(machine.immediate >> 8 & 15);
            simple(move |wave| {
                wave.indexed = operands;
                let kept = wave.get(sgpr::M0) & !0xf0ff;
                wave.set(
                    sgpr::M0,
                    kept | operands << 12 | index.get(wave) as u32 & 0xff,
                );
            })
        }
        "movrels_b32" | "movrels_b64" => {
            let [output, base] = asm.exactly()?.map(Output::new);
            let (output, base) = (output?, base?.index);
            simple(move |wave| _ = output.set(wave, wave.pair(moved(base, wave))))
        }
        "movreld_b32" | "movreld_b64" => {
            let [base, input] = asm.exactly()?;
            let base = Output::new(base)?;
            let input = Input::new(input, base.wide)?;
            simple(move |wave| {
                let index = moved(base.index, wave);
                Output { index, ..base }.set(wave, input.get(wave));
            })
        }
        _ => Ok(None),
    }
}

fn comparison(name: &str) -> Option<fn(u64, u64) -> bool> {
    let test = name.strip_prefix("cmp_").or(name.strip_prefix("cmpk_"));
    Some(match test.unwrap_or(name) {
        "eq_i32" | "eq_u32" | "eq_u64" => |a, b| a == b,
        "lg_i32" | "lg_u32" | "lg_u64" => |a, b| a != b,
        "lt_u32" => |a, b| a < b,
        "le_u32" => |a, b| a <= b,
        "gt_u32" => |a, b| a > b,
        "ge_u32" => |a, b| a >= b,
        "lt_i32" => |a, b| signed(a) < signed(b),
        "le_i32" => |a, b| signed(a) <= signed(b),
        "gt_i32" => |a, b| signed(a) > signed(b),
        "ge_i32" => |a, b| signed(a) >= signed(b),
        "bitcmp0_b32" => |a, b| a >> (b & 31) & 1 == 0,
        "bitcmp1_b32" => |a, b| a >> (b & 31) & 1 == 1,
        "bitcmp0_b64" => |a, b| a >> (b & 63) & 1 == 0,
        "bitcmp1_b64" => |a, b| a >> (b & 63) & 1 == 1,
        _ => return None,
    })
}

fn signed(word: u64) -> i64 {
    (word as i32).into()
}

fn logic(stem: &str) -> Option<Operation> {
    Some(match stem {
        "and" => |a, b, _| a & b,
        "or" => |a, b, _| a | b,
        "xor" => |a, b, _| a ^ b,
        "nand" => |a, b, _| !(a & b),
        "nor" => |a, b, _| !(a | b),
        "xnor" => |a, b, _| !(a ^ b),
        "and_not0" => |a, b, _| !a & b,
        "and_not1" => |a, b, _| a & !b,
        "or_not0" => |a, b, _| !a | b,
        "or_not1" => |a, b, _| a | !b,
        "not" => |a, _, _| !a,
        _ => return None,
    })
}

/// The field of `value` whose width is in bits 16 to 22 of `field`, extended as `value` is.
fn extract<T: Into<i128>>(value: T, field: u64, signed: bool) -> u64 {
    let width = (field >> 16 & 0x7f).min(64) as u32;
    let unused = 128 - width;
    match (value.into().checked_shl(unused), signed) {
        (None, _) => 0,
        (Some(top), true) => (top >> unused) as u64,
        (Some(top), false) => (top as u128 >> unused) as u64,
    }
}

/// Operations after which SCC says whether the result is not zero.
fn testing(name: &str) -> Option<Operation> {
    let stem = name.strip_suffix("_b32").or(name.strip_suffix("_b64"));
    if let Some(operation) = stem.and_then(logic) {
        return Some(operation);
    }
    Some(match name {
        "lshl_b32" => |a, b, _| a << (b & 31),
        "lshl_b64" => |a, b, _| a << (b & 63),
        "lshr_b32" => |a, b, _| a >> (b & 31),
        "lshr_b64" => |a, b, _| a >> (b & 63),
        "ashr_i32" => |a, b, _| (signed(a) >> (b & 31)) as u64,
        "ashr_i64" => |a, b, _| (a as i64 >> (b & 63)) as u64,
        "bfe_u32" => |a, b, _| extract(a >> (b & 31), b, false),
        "bfe_u64" => |a, b, _| extract(a >> (b & 63), b, false),
        "bfe_i32" => |a, b, _| extract(signed(a) >> (b & 31), b, true),
        "bfe_i64" => |a, b, _| extract(a as i64 >> (b & 63), b, true),
        "abs_i32" => |a, _, _| signed(a).unsigned_abs(),
        "absdiff_i32" => |a, b, _| signed(a.wrapping_sub(b)).unsigned_abs(),
        "bcnt1_i32_b32" | "bcnt1_i32_b64" => |a, _, _| a.count_ones().into(),
        "bcnt0_i32_b32" => |a, _, _| (a as u32).count_zeros().into(),
        "bcnt0_i32_b64" => |a, _, _| a.count_zeros().into(),
        "wqm_b32" | "wqm_b64" => |a, _, _| occupied_quads(a) * 15,
        "quadmask_b32" | "quadmask_b64" => |a, _, _| {
            (0..16)
                .map(|quad| (occupied_quads(a) >> (4 * quad) & 1) << quad)
                .sum()
        },
        _ => return None,
    })
}

/// The lowest bit of each group of four that has a bit set.
fn occupied_quads(bits: u64) -> u64 {
    (bits | bits >> 1 | bits >> 2 | bits >> 3) & 0x1111_1111_1111_1111
}

fn carry(result: u64, scc: &mut bool) -> u64 {
    *scc = result >> 32 != 0;
    result
}

fn overflow(result: i64, scc: &mut bool) -> u64 {
    *scc = i32::try_from(result).is_err();
    result as u64
}

fn choose(first: bool, a: u64, b: u64, scc: &mut bool) -> u64 {
    *scc = first;
    if first { a } else { b }
}

fn arithmetic(name: &str) -> Option<Operation> {
    Some(match name {
        "add_u32" => |a, b, scc| carry(a + b, scc),
        "addc_u32" => |a, b, scc| carry(a + b + u64::from(*scc), scc),
        "sub_u32" => |a, b, scc| carry(a.wrapping_sub(b), scc),
        "subb_u32" => |a, b, scc| carry(a.wrapping_sub(b + u64::from(*scc)), scc),
        "add_i32" => |a, b, scc| overflow(signed(a) + signed(b), scc),
        "sub_i32" => |a, b, scc| overflow(signed(a) - signed(b), scc),
        "lshl1_add_u32" => |a, b, scc| carry((a << 1) + b, scc),
        "lshl2_add_u32" => |a, b, scc| carry((a << 2) + b, scc),
        "lshl3_add_u32" => |a, b, scc| carry((a << 3) + b, scc),
        "lshl4_add_u32" => |a, b, scc| carry((a << 4) + b, scc),
        "min_u32" => |a, b, scc| choose(a < b, a, b, scc),
        "max_u32" => |a, b, scc| choose(a >= b, a, b, scc),
        "min_i32" => |a, b, scc| choose(signed(a) < signed(b), a, b, scc),
        "max_i32" => |a, b, scc| choose(signed(a) >= signed(b), a, b, scc),
        "add_nc_u64" => |a, b, _| a.wrapping_add(b),
        "sub_nc_u64" => |a, b, _| a.wrapping_sub(b),
        "mul_i32" | "mul_u64" => |a, b, _| a.wrapping_mul(b),
        "mul_hi_u32" => |a, b, _| (a * b) >> 32,
        "mul_hi_i32" => |a, b, _| ((signed(a) * signed(b)) >> 32) as u64,
        _ => return None,
    })
}

/// A bit's position, or -1 if there is none.
fn position(bits: u64, count: u32) -> u64 {
    if bits == 0 { u64::MAX } else { count.into() }
}

fn moving(name: &str) -> Option<Operation> {
    Some(match name {
        "mov_b32" | "mov_b64" | "movk_i32" => |a, _, _| a,
        "cselect_b32" | "cselect_b64" => |a, b, scc| if *scc { a } else { b },
        "sext_i32_i8" => |a, _, _| a as i8 as u64,
        "sext_i32_i16" => |a, _, _| a as i16 as u64,
        "brev_b32" => |a, _, _| a.reverse_bits() >> 32,
        "brev_b64" => |a, _, _| a.reverse_bits(),
        "bfm_b32" => |a, b, _| ((1 << (a & 31)) - 1) << (b & 31),
        "bfm_b64" => |a, b, _| ((1 << (a & 63)) - 1) << (b & 63),
        "ctz_i32_b32" | "ctz_i32_b64" => |a, _, _| position(a, a.trailing_zeros()),
        "ff0_i32_b32" => |a, _, _| position(a ^ 0xffff_ffff, a.trailing_ones()),
        "ff0_i32_b64" => |a, _, _| position(!a, a.trailing_ones()),
        "clz_i32_u32" => |a, _, _| position(a, (a as u32).leading_zeros()),
        "clz_i32_u64" => |a, _, _| position(a, a.leading_zeros()),
        "cls_i32" => |a, _, _| {
            let bits = (a as i32 ^ a as i32 >> 31) as u32;
            position(bits.into(), bits.leading_zeros())
        },
        "cls_i32_i64" => |a, _, _| {
            let bits = a ^ (a as i64 >> 63) as u64;
            position(bits, bits.leading_zeros())
        },
        "pack_ll_b32_b16" => |a, b, _| a & 0xffff | b << 16,
        "pack_lh_b32_b16" => |a, b, _| a & 0xffff | b & 0xffff_0000,
        "pack_hl_b32_b16" => |a, b, _| a >> 16 | b << 16,
        "pack_hh_b32_b16" => |a, b, _| a >> 16 | b & 0xffff_0000,
        "bitreplicate_b64_b32" => |a, _, _| (0..32).map(|i| ((a >> i & 1) * 3) << (2 * i)).sum(),
        _ => return None,
    })
}

/// Operations whose first operand is the old value of the result.
fn updating(name: &str) -> Option<Operation> {
    Some(match name {
        "cmov_b32" | "cmov_b64" | "cmovk_i32" => |old, a, scc| if *scc { a } else { old },
        "addk_i32" => return arithmetic("add_i32"),
        "mulk_i32" => return arithmetic("mul_i32"),
        "bitset0_b32" => |old, a, _| old & !(1 << (a & 31)),
        "bitset1_b32" => |old, a, _| old | 1 << (a & 31),
        "bitset0_b64" => |old, a, _| old & !(1 << (a & 63)),
        "bitset1_b64" => |old, a, _| old | 1 << (a & 63),
        _ => return None,
    })
}
