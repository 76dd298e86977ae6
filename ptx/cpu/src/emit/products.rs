//! `dp4a` and `mma`.

use super::lanes::poison;
use super::{Emitter, POINTER};
use crate::gang::WARP;
use crate::isa::Isa;
use ptx_ir::{Element, MatrixProduct, Sign, Value};
use ptx_llvm::{Ty, Val, quoted};

const WORDS: Ty = Ty::I32.with_lanes(WARP);
const REGISTER_BYTES: i64 = 4 * WARP as i64;
/// The most registers that the A, B and C fragments have together.
const MOST_REGISTERS: u32 = 16;

pub fn takes(product: MatrixProduct) -> bool {
    let is_known = matches!(
        product.a,
        Element::I8(_) | Element::F16 | Element::Bf16 | Element::Tf32
    );
    is_known && !product.saturate
}

impl Emitter<'_> {
    /// `sum` plus the products of the bytes of `a` and `b`.
    pub(super) fn dot_bytes(&mut self, signs: [Sign; 2], a: &Val, b: &Val, sum: &Val) -> Val {
        let width = self.isa.lanes();
        if self.isa == Isa::Neon && !self.dots.of_bytes || sum.ty.lanes < width {
            return (0..4).fold(sum.clone(), |sum, byte| {
                let [a, b] =
                    [(a, signs[0]), (b, signs[1])].map(|(word, sign)| self.byte(word, byte, sign));
                let product = self.w.binary("mul", &a, &b);
                self.w.binary("add", &sum, &product)
            });
        }
        self.in_each_register([a, b, sum], |this, [a, b, sum]| match this.isa {
            Isa::Neon => this.dot_on_neon(signs, [a, b], &sum),
            _ if this.dots.of_bytes => this.dot_by_bytes(signs, [a, b], &sum),
            _ => this.dot_by_pairs(signs, [a, b], sum),
        })
    }

    fn in_each_register(
        &mut self,
        all: [&Val; 3],
        dot: impl Fn(&mut Self, [Val; 3]) -> Val,
    ) -> Val {
        let width = self.isa.lanes();
        let in_register = |first| {
            let parts = all.map(|it| self.shuffle(it, &poison(it.ty), first..first + width));
            dot(self, parts)
        };
        let parts = (0..all[2].ty.lanes)
            .step_by(width as usize)
            .map(in_register)
            .collect();
        self.concatenate(parts)
    }

    /// `sum` plus the products of the two bf16 in each word. Subnormals count as 0, which PTX allows.
    fn dot_bf16(&mut self, a: &Val, b: &Val, sum: &Val) -> Val {
        self.in_each_register([a, b, sum], |this, [a, b, sum]| {
            let pairs = Ty::BFLOAT.with_lanes(32);
            let [a, b] = [a, b].map(|words| this.w.cast("bitcast", &words, pairs));
            (this.w).intrinsic("x86.avx512bf16.dpbf16ps.512", sum.ty, &[sum, a, b])
        })
    }

    /// `sdot` and `udot` take bytes of one sign. An unsigned byte is the signed one with its top bit
    /// flipped, less -128.
    fn dot_on_neon(&mut self, signs: [Sign; 2], mut factors: [Val; 2], sum: &Val) -> Val {
        let name = if signs == [Sign::Unsigned; 2] {
            "udot"
        } else {
            "sdot"
        };
        let dot = |this: &mut Self, sum: &Val, a: &Val, b: &Val| {
            let [a, b] = [a, b].map(|words| this.w.cast("bitcast", words, Ty::I8.with_lanes(16)));
            let name = format!("aarch64.neon.{name}.v4i32.v16i8");
            this.w.intrinsic(&name, sum.ty, &[sum.clone(), a, b])
        };
        if signs[0] == signs[1] {
            return dot(self, sum, &factors[0], &factors[1]);
        }
        factors.rotate_left(usize::from(signs[0] == Sign::Signed));
        let ([unsigned, signed], tops) = (factors, Val::constant(sum.ty, 0x8080_8080));
        let lowered = self.w.binary("xor", &unsigned, &tops);
        let moved = dot(self, sum, &lowered, &signed);
        let excess = dot(self, &Val::constant(sum.ty, 0), &tops, &signed);
        self.w.binary("sub", &moved, &excess)
    }

    /// A byte of each element, extended to the element's width.
    fn byte(&mut self, elements: &Val, index: u32, sign: Sign) -> Val {
        let bits = if elements.ty.with_lanes(1) == Ty::I16 {
            16
        } else {
            32
        };
        let at_top = self.with("shl", elements, (bits - 8 - 8 * index).into());
        self.with(
            if sign == Sign::Signed { "ashr" } else { "lshr" },
            &at_top,
            (bits - 8).into(),
        )
    }

    /// `vpdpbusd` multiplies unsigned bytes by signed ones. For other signs, flipping an operand's top bits
    /// biases its bytes by 128 into the other range, and a second product cancels the bias.
    fn dot_by_bytes(&mut self, signs: [Sign; 2], [a, b]: [Val; 2], sum: &Val) -> Val {
        let (tops, zero) = (Val::constant(sum.ty, 0x8080_8080), Val::constant(sum.ty, 0));
        let dot = |this: &mut Self, sum: &Val, unsigned: &Val, signed: &Val| {
            let bytes = Ty::I8.with_lanes(4 * sum.ty.lanes);
            let [unsigned, signed] =
                [unsigned, signed].map(|words| this.w.cast("bitcast", words, bytes));
            this.w.intrinsic(
                &format!("x86.avx512.vpdpbusd.{}", 32 * sum.ty.lanes),
                sum.ty,
                &[sum.clone(), unsigned, signed],
            )
        };
        let (moved, excess) = match signs {
            [Sign::Unsigned, Sign::Signed] => return dot(self, sum, &a, &b),
            [Sign::Signed, Sign::Unsigned] => return dot(self, sum, &b, &a),
            [Sign::Signed, _] => {
                let raised = self.w.binary("xor", &a, &tops);
                (dot(self, sum, &raised, &b), dot(self, &zero, &tops, &b))
            }
            [Sign::Unsigned, _] => {
                let lowered = self.w.binary("xor", &b, &tops);
                (dot(self, sum, &a, &lowered), dot(self, &zero, &a, &tops))
            }
        };
        self.w.binary("sub", &moved, &excess)
    }

    /// The even bytes and then the odd ones, each as 16 bits.
    fn dot_by_pairs(&mut self, signs: [Sign; 2], factors: [Val; 2], sum: Val) -> Val {
        let name = if self.isa == Isa::Avx512 {
            "x86.avx512.pmaddw.d.512"
        } else {
            "x86.avx2.pmadd.wd"
        };
        let pairs = factors.map(|words| {
            self.w
                .cast("bitcast", &words, Ty::I16.with_lanes(2 * sum.ty.lanes))
        });
        (0..2).fold(sum, |sum, byte| {
            let bytes = [0, 1].map(|side| self.byte(&pairs[side], byte, signs[side]));
            let products = self.w.intrinsic(name, sum.ty, &bytes);
            self.w.binary("add", &sum, &products)
        })
    }

    /// Kernels unroll `mma` by the hundred, so each variant is one helper function, with operands in
    /// memory.
    pub(super) fn matrix_product(&mut self, value: Value, product: MatrixProduct) {
        let name = quoted(&format!("{product:?}"));
        if !self.products.contains(&product) {
            self.products.push(product);
            let caller = std::mem::take(&mut self.w);
            self.multiply_registers(product, &Self::parameter("registers", POINTER));
            let callee = std::mem::replace(&mut self.w, caller);
            self.w.define_once(
                &format!("internal void @{name}(ptr noalias %registers) #0"),
                callee,
            );
        }
        let registers = self.scratch(Ty::I32.with_lanes(WARP * MOST_REGISTERS), 0);
        for (index, &arg) in (0..).zip(&self.function[value].args) {
            let (words, pointer) = (
                self.vector(arg),
                self.at(&registers, index * REGISTER_BYTES),
            );
            self.store(&words, &pointer, 32);
        }
        self.w
            .statement(format_args!("call void @{name}({registers})"));
        let results = self.load_registers(&registers, product.registers()[3]);
        self.product_results.insert(value, results);
    }

    fn load_registers(&mut self, registers: &Val, count: usize) -> Vec<Val> {
        let load = |index| {
            let pointer = self.at(registers, index as i64 * REGISTER_BYTES);
            self.load(WORDS, &pointer, 32)
        };
        (0..count).map(load).collect()
    }

    /// The floats of a register, or the register itself if a dot product takes it whole.
    fn unpack(&mut self, element: Element, words: &Val) -> Vec<Val> {
        let floats = WORDS.each(Ty::FLOAT);
        let bits = match element {
            Element::F32 => vec![words.clone()],
            Element::Tf32 => vec![self.with("and", words, 0xffff_e000)],
            Element::Bf16 if !self.dots.of_bf16 => vec![
                self.with("shl", words, 16),
                self.with("and", words, 0xffff_0000),
            ],
            Element::F16 => {
                let halves = self.w.cast("bitcast", words, Ty::HALF.with_lanes(2 * WARP));
                let widen = |part| {
                    let own = self.shuffle(
                        &halves,
                        &poison(halves.ty),
                        (0..WARP).map(|lane| 2 * lane + part),
                    );
                    self.w.cast("fpext", &own, floats)
                };
                return (0..2).map(widen).collect();
            }
            _ => return vec![words.clone()],
        };
        bits.iter()
            .map(|bits| self.w.cast("bitcast", bits, floats))
            .collect()
    }

    /// Overwrites A with D. It is the portable expansion, but converts each element once.
    fn multiply_registers(&mut self, product: MatrixProduct, registers: &Val) {
        let ([in_a, in_b, in_c, _], rows) = (product.registers(), usize::from(product.rows / 8));
        let all = self.load_registers(registers, in_a + in_b + in_c);
        let (a, rest) = all.split_at(in_a);
        let (b, c) = rest.split_at(in_b);
        let mut sums: Vec<_> = c
            .iter()
            .flat_map(|words| self.unpack(product.c, words))
            .collect();
        for (a, b) in a.chunks(rows).zip(b) {
            let a: Vec<_> = a
                .iter()
                .map(|words| self.unpack(product.a, words))
                .collect();
            let b = self.unpack(product.b, b);
            for (holder, part) in
                (0..4).flat_map(|holder| (0..b.len()).map(move |part| (holder, part)))
            {
                let nothing = poison(b[part].ty);
                let columns = [0, 4].map(|next| {
                    self.shuffle(
                        &b[part],
                        &nothing,
                        (0..WARP).map(|lane| lane % 4 * 8 + next + holder),
                    )
                });
                for (a, sums) in a.iter().zip(sums.chunks_mut(2)) {
                    let row = self.shuffle(
                        &a[part],
                        &nothing,
                        (0..WARP).map(|lane| lane / 4 * 4 + holder),
                    );
                    for (sum, column) in sums.iter_mut().zip(&columns) {
                        *sum = match (product.a, product.b) {
                            (Element::I8(first), Element::I8(second)) => {
                                self.dot_bytes([first, second], &row, column, sum)
                            }
                            (Element::Bf16, _) if self.dots.of_bf16 => {
                                self.dot_bf16(&row, column, sum)
                            }
                            _ => self
                                .w
                                .overloaded("fma", &[row.clone(), column.clone(), sum.clone()]),
                        };
                    }
                }
            }
        }
        if product.d == Element::F16 {
            let pack = |pair: &[Val]| {
                let [low, high] =
                    [0, 1].map(|part| self.w.cast("fptrunc", &pair[part], WORDS.each(Ty::HALF)));
                self.shuffle(&low, &high, (0..2 * WARP).map(|at| at % 2 * WARP + at / 2))
            };
            sums = sums.chunks(2).map(pack).collect();
        }
        for (index, sum) in (0..).zip(&sums) {
            let pointer = self.at(registers, index * REGISTER_BYTES);
            self.store(sum, &pointer, 32);
        }
        self.w.statement("ret void");
    }
}
