//! Rewrites integer addresses as a pointer plus element indices. Only in that form does the driver's
//! compiler see that adjacent threads access adjacent elements, and coalesce their accesses.

use crate::function::Emitter;
use ptx_abi::level_zero::SHARED_PARAMETER;
use ptx_ir::{Op, Space, Value};
use ptx_llvm::{Ty, Val};

// LLVM's numbers for SPIR-V's storage classes.
pub const PRIVATE: u32 = 0;
const CROSS_WORKGROUP: u32 = 1;
pub const WORKGROUP: u32 = 3;

/// How many operations of a sum are taken apart. Unrolled loops add one stride many times.
const STEPS: u32 = 64;
/// It bounds the code for one access.
const MAX_TERMS: usize = 6;
/// Terms below this bound cannot overflow 32 bits, even `MAX_TERMS` of them together.
const SMALL: i64 = 1 << 24;

/// A sum of multiples of values, and a constant. It wraps as the address does.
#[derive(Default)]
struct Sum {
    terms: Vec<(Value, i64)>,
    constant: i64,
}

/// What is accessed, and its size.
type Element = (Ty, i64);

impl Emitter<'_> {
    fn take_apart(&self, address: Value) -> Sum {
        let (mut sum, mut work, mut steps) = (Sum::default(), vec![(address, 1_i64)], 0);
        while let Some((value, factor)) = work.pop() {
            let inst = &self.function[value];
            let constant = |value| Some(inst.ty.signed(self.function.as_constant(value)?));
            let may_split = steps < STEPS && sum.terms.len() + work.len() < MAX_TERMS;
            steps += 1;
            match (inst.op, &inst.args[..]) {
                _ if let Some(number) = constant(value) => {
                    sum.constant = sum.constant.wrapping_add(number.wrapping_mul(factor));
                }
                (Op::Add, &[first, second]) if may_split => {
                    work.extend([(first, factor), (second, factor)])
                }
                (Op::Bitcast, &[x]) if self.function[x].ty == inst.ty => work.push((x, factor)),
                (Op::Mul, &[x, by]) if let Some(by) = constant(by) => {
                    work.push((x, factor.wrapping_mul(by)))
                }
                (Op::Shl, &[x, count]) if let Some(count @ 0..32) = constant(count) => {
                    work.push((x, factor << count))
                }
                _ => match sum.terms.iter_mut().find(|term| term.0 == value) {
                    Some(term) => term.1 = term.1.wrapping_add(factor),
                    None => sum.terms.push((value, factor)),
                },
            }
        }
        sum.terms.reverse();
        sum
    }

    /// Moves a pointer by `index * factor` bytes.
    fn step(&mut self, pointer: &Val, index: &Val, factor: i64, element: Element) -> Val {
        let (ty, size) = if factor % element.1 == 0 {
            element
        } else {
            (Ty::I8, 1)
        };
        let index = match factor / size {
            1 => index.clone(),
            count => self.w.binary("mul", index, &Val::i64(count as u64)),
        };
        self.w.value(
            pointer.ty,
            format_args!("getelementptr {ty}, {pointer}, {index}"),
        )
    }

    pub fn pointer(&mut self, space: Space, address: Value, moved: Ty, bytes: u32) -> Val {
        let element = if moved.lanes == 1 {
            (moved, bytes.into())
        } else {
            (Ty::I8, 1)
        };
        let mut sum = self.take_apart(address);
        let mut pointer = match space {
            Space::Shared => {
                self.offset_from(self.parameters[SHARED_PARAMETER as usize].clone(), &mut sum)
            }
            Space::Local => self.offset_from(self.frame.clone(), &mut sum),
            _ => self.global_base(&mut sum),
        };
        for (value, factor) in sum.terms {
            let wide = self.wide_ids.get(&value).cloned();
            let index = wide.unwrap_or_else(|| self.w.cast("sext", &self.flow.get(value), Ty::I64));
            pointer = self.step(&pointer, &index, factor, element);
        }
        match sum.constant {
            0 => pointer,
            bytes => self.step(&pointer, &Val::i64(1), bytes, element),
        }
    }

    /// Takes out the term that looks most like a pointer.
    fn global_base(&mut self, sum: &mut Sum) -> Val {
        let is_index =
            |value: Value| matches!(self.function[value].op, Op::Mul | Op::Shl | Op::Extend(_));
        let plain = sum.terms.iter().enumerate().filter(|(_, term)| term.1 == 1);
        let base = match plain.min_by_key(|(_, term)| is_index(term.0)) {
            Some((at, _)) => self.flow.get(sum.terms.remove(at).0),
            // The compiler would assume that a pointer made from a constant points to nothing.
            None => return self.whole_address(std::mem::take(sum)),
        };
        self.w.cast("inttoptr", &base, Ty::pointer(CROSS_WORKGROUP))
    }

    fn whole_address(&mut self, sum: Sum) -> Val {
        let address = self.total(Ty::I64, &sum.terms, sum.constant);
        self.w
            .cast("inttoptr", &address, Ty::pointer(CROSS_WORKGROUP))
    }

    fn total(&mut self, ty: Ty, terms: &[(Value, i64)], constant: i64) -> Val {
        let number = |number: i64| Val::constant(ty, number as u64);
        terms
            .iter()
            .fold(number(constant), |total, &(value, factor)| {
                let term = self.w.binary("mul", &self.flow.get(value), &number(factor));
                self.w.binary("add", &total, &term)
            })
    }

    /// Takes out the terms that may wrap, and adds them in 32 bits. A valid offset is small, so
    /// their sum is small too, and the others can be added in 64.
    fn offset_from(&mut self, start: Val, sum: &mut Sum) -> Val {
        let is_small = |number: i64| (-SMALL..SMALL).contains(&number);
        let may_wrap = |&mut (value, factor): &mut (Value, i64)| {
            let (least, most) = self.ranges.of(self.function, value);
            !is_small(least.saturating_mul(factor)) || !is_small(most.saturating_mul(factor))
        };
        let wrapping: Vec<_> = sum.terms.extract_if(.., may_wrap).collect();
        let constant = if is_small(sum.constant) {
            0
        } else {
            std::mem::take(&mut sum.constant)
        };
        if wrapping.is_empty() && constant == 0 {
            return start;
        }
        let offset = self.total(Ty::I32, &wrapping, constant);
        let offset = self.w.cast("sext", &offset, Ty::I64);
        self.w.offset(&start, &offset)
    }
}
