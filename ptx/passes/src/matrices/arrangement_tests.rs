//! Multiplies on the host as each vendor's instruction would, also those that nothing here can run.

use super::arrangement::{Arrangement, Order};
use super::spread::{deposit, member_and_lane};
use ptx_abi::matrix::{Bit, Component, MatrixUnit};
use ptx_ir::{Element, MatrixProduct, Rounding, Sign};
use std::collections::{BTreeMap, BTreeSet};

/// A warp, and an element's row, column and depth in that warp's products. `None` is padding.
type Place = Option<[u32; 4]>;

/// Where PTX has each element of an operand.
fn in_ptx(
    kind: MatrixProduct,
    side: usize,
    (is_second, number): (bool, usize),
    lane: u32,
    part: u32,
) -> Place {
    (number < kind.registers()[side]).then_some(())?;
    let (number, per) = (number as u32, [kind.a, kind.b, kind.c][side].per_register());
    let (warp, group, within, left) =
        (lane / 32, lane % 32 / 4, lane % 4, 8 * u32::from(is_second));
    let element = number * per + part;
    Some(match side {
        0 => [
            warp,
            group + number % 2 * 8,
            0,
            (number / 2 * 4 + within) * per + part,
        ],
        1 => [warp, 0, left + group, (number * 4 + within) * per + part],
        _ => [
            warp,
            group + element / 2 * 8,
            left + 2 * within + element % 2,
            0,
        ],
    })
}

fn check(kind: MatrixProduct, unit: &MatrixUnit, order: Order) {
    let arrangement = Arrangement::best(kind, std::slice::from_ref(unit), order).unwrap();
    let sides = if arrangement.is_transposed {
        [1, 0, 2]
    } else {
        [0, 1, 2]
    };
    let mut terms = BTreeSet::new();
    for start in arrangement.instructions().concat() {
        // What the instruction finds at each M, N and K of each of its operands.
        let found = [0, 1, 2].map(|own| {
            let (side, layout) = (sides[own], &unit.layouts[own]);
            let (operand, per) = (
                &arrangement.operands[side],
                unit.shape.components[own].per_register(),
            );
            let masks = |bits: &[Bit]| {
                Vec::from_iter(bits.iter().map(|&bit| match bit {
                    Bit::M(it) => 1 << it,
                    Bit::N(it) => 1 << 8 << it,
                    Bit::K(it) => 1 << 16 << it,
                    Bit::Copy => 0,
                }))
            };
            let mut found = BTreeMap::new();
            for (number, (members, index)) in (0..).zip(operand.sources(start)) {
                for (lane, part) in
                    (0..unit.lanes()).flat_map(|it| (0..per).map(move |part| (it, part)))
                {
                    let (member, from) = member_and_lane(operand.spread.slot(index as u32, lane));
                    let at = deposit(number * per + part, &masks(&layout.elements))
                        | deposit(lane, &masks(&layout.lanes));
                    let place = in_ptx(kind, side, members[member], from, part);
                    assert_eq!(*found.entry(at).or_insert(place), place, "copies differ");
                }
            }
            found
        });
        for (&at, sum) in &found[2] {
            for k in (0..u32::from(unit.shape.size[2])).map(|it| it << 16) {
                let factors = [found[0][&(at & 0xff | k)], found[1][&(at & 0xff00 | k)]];
                let ([a, b], sum) = ([0, 1].map(|it| factors[sides[it]]), sum.unwrap());
                assert_eq!(a.is_some(), b.is_some());
                if let (Some(a), Some(b)) = (a, b) {
                    assert_eq!(
                        [a[0], b[0], a[1], b[2], a[3]],
                        [sum[0], sum[0], sum[1], sum[2], b[3]]
                    );
                    assert!(terms.insert((sum, a[3])), "a term is added twice");
                }
            }
        }
    }
    let products = unit.lanes() as usize / 32 * (1 + usize::from(arrangement.takes_pairs));
    assert_eq!(terms.len(), products * 16 * 8 * usize::from(kind.depth));
}

#[test]
fn each_unit_adds_each_term_once() {
    use Component::*;
    let kinds = [
        ([F16, F16, F32], Element::F16, Element::F32),
        ([I8, I8, I32], Element::I8(Sign::Signed), Element::I32),
    ];
    for (components, factor, sum) in kinds {
        let full_depth = 8 * factor.per_register() as u8;
        let units = [
            MatrixUnit::rdna3(components),
            MatrixUnit::rdna4(components),
            MatrixUnit::cdna(components, 16),
            MatrixUnit::cdna(components, full_depth),
            MatrixUnit::xe(components, 8),
            MatrixUnit::xe(components, 16),
        ];
        for (unit, depth) in units
            .iter()
            .flat_map(|it| [(it, full_depth), (it, full_depth / 2)])
        {
            let kind = MatrixProduct {
                rows: 16,
                depth: depth.into(),
                a: factor,
                b: factor,
                c: sum,
                d: sum,
                saturate: false,
                rounding: Rounding::Nearest,
            };
            check(kind, unit, Order::Usual);
            check(kind, unit, Order::DepthInRuns);
            check(kind, unit, Order::ColumnsInRuns);
        }
    }
}
