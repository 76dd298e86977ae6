//! Rewrites a product that no matrix unit takes as products that one does.

use super::arrangement::{Arrangement, Order};
use super::presence::Presence;
use crate::expand::{floats, narrow_sums, saturated};
use crate::rewrite::rewrite_products;
use ptx_abi::matrix::MatrixUnit;
use ptx_ir::{Element, Expr, Function, MatrixProduct, Op, Sign, Type, Value};
use std::collections::VecDeque;

/// Flips the top bit of each byte.
const TOP_BITS: u32 = 0x8080_8080;
/// Sums of f16 stay unrounded for a product that comes so soon. Longer would double their registers.
const RECENT_PRODUCTS: usize = 4;

struct Forms<'u> {
    units: &'u [MatrixUnit],
    /// The registers of some recent sums of f16, and what they were before rounding.
    unrounded: VecDeque<(Vec<Value>, Vec<Value>)>,
}

/// Says whether it changed anything.
pub fn run(function: &mut Function, presence: &Presence, units: &[MatrixUnit]) -> bool {
    let mut forms = Forms {
        units,
        unrounded: VecDeque::new(),
    };
    let needs_rewrite =
        |op| matches!(op, Op::Matrix(it) if !forms.is_native(it) && forms.is_within_reach(it));
    if !function.contains(needs_rewrite) {
        return false;
    }
    rewrite_products(function, |old, product, args| {
        let is_wanted = presence.is_full(old.builder.block()) && forms.is_within_reach(product);
        is_wanted.then(|| forms.compute(product, product.operands(args)))
    });
    true
}

/// The product that stands for this one at the next step, if there is one.
fn simpler(product: MatrixProduct) -> Option<MatrixProduct> {
    let [signed, unsigned] = [Sign::Signed, Sign::Unsigned].map(Element::I8);
    let mut next = product;
    match product {
        MatrixProduct { saturate: true, .. } => next.saturate = false,
        MatrixProduct { a, .. } if a == unsigned => next.a = signed,
        MatrixProduct { b, .. } if b == unsigned => next.b = signed,
        MatrixProduct { c, d, .. } if [c, d].contains(&Element::F16) => {
            (next.c, next.d) = (Element::F32, Element::F32);
        }
        MatrixProduct {
            a: Element::Tf32,
            depth,
            ..
        } => {
            (next.a, next.b, next.depth) = (Element::Bf16, Element::Bf16, 2 * depth);
        }
        _ => return None,
    }
    Some(next)
}

/// Three bf16: the high 8 bits of a tf32, the same if they are finite and else 0, and the low 3 bits.
fn parts(register: Expr<'_>) -> [Expr<'_>; 3] {
    let whole = (register & 0xffff_e000_u32).cast(Type::F32);
    let high = (register & 0xffff_0000_u32).cast(Type::F32);
    let is_finite = whole.is_finite();
    let [high, finite, low] = [
        high.unless(whole.is_nan(), f64::NAN),
        is_finite.select(high, 0.0),
        is_finite.select(whole - high, 0.0),
    ];
    [high, finite, low].map(|part| part.bits().high())
}

impl Forms<'_> {
    fn is_native(&self, product: MatrixProduct) -> bool {
        Arrangement::best(product, self.units, Order::Usual).is_some()
    }

    fn is_within_reach(&self, product: MatrixProduct) -> bool {
        std::iter::successors(Some(product), |&it| simpler(it)).any(|it| self.is_native(it))
    }

    fn compute<'a>(
        &mut self,
        product: MatrixProduct,
        [a, b, c]: [&[Expr<'a>]; 3],
    ) -> Vec<Expr<'a>> {
        let Some(next) = simpler(product).filter(|_| !self.is_native(product)) else {
            return product.compute([a, b, c]);
        };
        let filled = |like: &[Expr<'a>], bits: u32| vec![a[0].like(bits); like.len()];
        if product.saturate {
            let sums = self.compute(next, [a, b, &filled(c, 0)]);
            return sums.iter().zip(c).map(|(&x, &y)| saturated(x, y)).collect();
        }
        if product.a == Element::Tf32 {
            // (a + a') × (b + b') has four terms. An infinity must not meet a low part of 0.
            let [a, b] = [a, b].map(|all| Vec::from_iter(all.iter().copied().map(parts)));
            let pairs = |all: &[[Expr<'a>; 3]], first: usize, second: usize| {
                Vec::from_iter(all.iter().map(|it| it[first].concat(it[second])))
            };
            let sums = self.compute(next, [&pairs(&a, 2, 2), &pairs(&b, 1, 2), c]);
            return self.compute(next, [&pairs(&a, 0, 1), &pairs(&b, 0, 2), &sums]);
        }
        if product.c != Element::I32 {
            return self.with_wide_sums(product, next, [a, b, c]);
        }
        // An unsigned byte is the signed one with its top bit flipped, less -128.
        let side = usize::from(product.a == next.a);
        let flipped = Vec::from_iter([a, b][side].iter().map(|&it| it ^ TOP_BITS));
        let (least, zeros) = (filled(&flipped, TOP_BITS), filled(c, 0));
        let (mut main, mut excess) = ([a, b, c], [a, b, &zeros]);
        (main[side], excess[side]) = (&flipped, &least);
        let [main, excess] = [main, excess].map(|operands| self.compute(next, operands));
        main.into_iter().zip(excess).map(|(x, y)| x - y).collect()
    }

    fn with_wide_sums<'a>(
        &mut self,
        product: MatrixProduct,
        wide: MatrixProduct,
        [a, b, c]: [&[Expr<'a>]; 3],
    ) -> Vec<Expr<'a>> {
        let values = |all: &[Expr<'a>]| Vec::from_iter(all.iter().map(|it| it.value));
        let start: Vec<_> = match self.unrounded.iter().find(|it| it.0 == values(c)) {
            Some((_, sums)) => sums.iter().map(|&it| a[0].builder.expr(it)).collect(),
            None => (c
                .iter()
                .flat_map(|&it| floats(product.c, it))
                .map(Expr::bits))
            .collect(),
        };
        let sums = self.compute(wide, [a, b, &start]);
        let floats = Vec::from_iter(sums.iter().map(|it| it.cast(Type::F32)));
        let results = narrow_sums(product.d, &floats);
        self.unrounded.push_front((values(&results), values(&sums)));
        self.unrounded.truncate(RECENT_PRODUCTS);
        results
    }
}
