//! The kernel for a D of one column. Each thread has a few rows, and several threads share their sums.

use super::epilogue::Output;
use super::frame::{Factor, Frame, Span, runs_along_k};
use super::slab::{CHUNK, load_raw, numbers};
use super::{Abilities, Method, Plan, Product};
use crate::builder::{Kind, Number, Value};
use crate::element::Element;
use crate::parts;
use crate::view::{Form, Layout};

/// How many pieces of A a thread loads before it waits for any.
const IN_FLIGHT: i64 = 8;
/// A long sum is added up in groups of this many terms, which keeps its rounding error small.
const TERMS: i64 = 512;

/// A thread reads this many adjacent elements of A at once.
fn run(element: Element) -> i64 {
    (CHUNK / element.bytes()).min(8)
}

/// Blocks that go down columns are few, so they are large.
pub fn threads(a: Form, device: &Abilities) -> i64 {
    if a.layout == Layout::Columns && device.has_many_registers {
        512
    } else {
        256
    }
}

/// How many rows a thread has.
pub fn rows(a: Form) -> i64 {
    match a.layout {
        Layout::Columns => run(a.element),
        Layout::Rows => 2,
        _ => 1,
    }
}

pub fn plan(product: &Product, device: &Abilities) -> Plan {
    let (a, [height, depth]) = (Form::of(&product.a), product.a.size);
    let (along_k, threads) = (runs_along_k(a, 0), threads(a, device));
    let terms = parts(depth, if along_k { run(a.element) } else { 1 });
    let blocks =
        |sharers| parts(height, rows(a) * threads / sharers).saturating_mul(product.batches);
    // Neighbouring threads read at least 128 bytes together, unless the matrix is smaller.
    let neighbours = 8.min(1 << parts(height, rows(a)).ilog2());
    let (mut sharers, most) = if along_k {
        (8, threads)
    } else {
        (1, threads / neighbours)
    };
    let wanted = device.multiprocessors * if along_k { 10 } else { 3 } / 5;
    let is_long = |sharers| along_k && sharers < 64 && sharers * 32 <= terms;
    while sharers < most && sharers * 4 < terms && (blocks(sharers) < wanted || is_long(sharers)) {
        sharers *= 2;
    }
    let splits = (device.multiprocessors / blocks(sharers)).min(terms / sharers / (8 * IN_FLIGHT));
    Plan {
        method: Method::Vector { threads, sharers },
        splits: splits.clamp(1, product.most_splits()),
    }
}

/// One thread's part.
struct Share<'c> {
    frame: Frame<'c>,
    a: Factor<'c>,
    x: Factor<'c>,
    first_row: Value<'c>,
    /// Which of the threads that share these rows this one is, and how many they are.
    index: Value<'c>,
    sharers: Value<'c>,
    sums: Vec<Number<'c>>,
}

pub fn write(frame: Frame<'_>, threads: i64) {
    let (code, element, rows) = (frame.code, frame.element(), rows(frame.form.factors[0]));
    let (a, thread, bits) = (frame.factor(0), code.thread(0), frame.sharer_bits());
    let (sharers, groups) = (
        thread.like(1.0) << bits,
        thread.like(threads as f64) >> bits,
    );
    let (index, group, spacing) = match a.runs_along_k {
        true => (thread & (sharers - 1), thread >> bits, thread.like(1.0)),
        false => (
            thread >> (-bits + i64::from(threads.ilog2())),
            thread & (groups - 1),
            groups,
        ),
    };
    let share = Share {
        frame,
        a,
        x: frame.factor(1),
        first_row: (code.block(0) * groups + group) * rows,
        index,
        sharers,
        sums: (0..rows).map(|_| Number::zero(code, element)).collect(),
    };
    code.when(share.first_row.below(a.outer), || {
        let Span { start, end } = frame.span();
        let start = start.variable();
        if a.has_lines() {
            share.add_pieces(Span { start, end });
        }
        share.add_elements(Span { start, end });
    });

    let slot = |row: i64| row * threads * element.bytes();
    let own = code.shared(slot(rows)) + thread * element.bytes();
    let left = sharers.variable();
    code.repeat_until(|| {
        code.when(index.below(left), || {
            (0..)
                .zip(&share.sums)
                .for_each(|(row, sum)| sum.store(own + slot(row), element));
        });
        code.barrier();
        let is_last = left.equals(1);
        left.set(left >> 1);
        code.when(index.below(left), || {
            let other = own + left * spacing * element.bytes();
            for (row, sum) in (0..).zip(&share.sums) {
                sum.set(*sum + Number::load(other + slot(row), element, sum.real.kind));
            }
        });
        is_last
    });
    // The sharers take turns at the rows.
    let (output, totals) = (
        Output::new(frame),
        own + -(index * spacing * element.bytes()),
    );
    let present = (a.outer - share.first_row).min(rows).to(Kind::S32);
    code.count(index, present, sharers, |row| {
        let total = Number::load_run(totals + row * slot(1), element, 1);
        output.put(share.first_row + row, code.index(0), &total);
    });
}

impl<'c> Share<'c> {
    /// The thread's rows, with the last in place of those that the matrix lacks.
    fn rows(&self) -> impl Iterator<Item = Value<'c>> {
        (0..self.sums.len() as i64).map(|row| (self.first_row + row).min(self.a.outer - 1))
    }

    fn add(&self, terms: &[Number<'c>]) {
        self.sums
            .iter()
            .zip(terms)
            .for_each(|(sum, &term)| sum.set(*sum + term));
    }

    fn zeros(&self) -> Vec<Number<'c>> {
        let zero = |_| Number::zero(self.frame.code, self.frame.element());
        self.sums.iter().map(zero).collect()
    }

    /// Takes as much of the span as it can in aligned pieces, and moves the span's start past that.
    fn add_pieces(&self, span: Span<'c>) {
        let (code, a, x) = (self.frame.code, self.a, self.x);
        let (element, rows) = (a.view.element, self.sums.len() as i64);
        let run = run(element);
        let (bytes, depth) = (run * element.bytes(), if a.runs_along_k { run } else { 1 });
        let reads_x_whole =
            a.runs_along_k && x.has_lines() && x.runs_along_k && x.view.element == element;
        let mut is_fit = a.is_aligned(bytes);
        if reads_x_whole {
            is_fit = is_fit & (x.pointer(code.index(0), span.start) & (bytes - 1)).equals(0);
        } else if !a.runs_along_k {
            is_fit = is_fit & !(self.first_row + rows).above(a.outer);
        }
        let piece = |factor: Factor<'c>, outer, k| {
            load_raw(factor.pointer(outer, k).global(), element.real, bytes)
        };
        let decode = |factor: Factor<'c>, raw: &[Value<'c>]| {
            let kind = Kind::of(self.frame.element().real);
            let loaded = numbers(raw, element, kind).into_iter();
            Vec::from_iter(loaded.map(|it| factor.view.conjugated(it)))
        };
        code.when(is_fit, || {
            let (zero, stride) = (code.index(0), self.sharers.to(Kind::S64) * depth);
            let (rows, end) = (
                Vec::from_iter(self.rows()),
                span.end - ((span.end - span.start) & (depth - 1)),
            );
            let k = span.start + self.index * depth;
            let most = if a.runs_along_k {
                IN_FLIGHT / rows.len() as i64
            } else {
                IN_FLIGHT
            };
            let load = |k: Value<'c>| {
                let of_x = match reads_x_whole {
                    true => piece(x, zero, k),
                    false => (0..depth)
                        .flat_map(|at| x.get(zero, k + at).parts())
                        .collect(),
                };
                let of_a = match a.runs_along_k {
                    true => rows.iter().flat_map(|&row| piece(a, row, k)).collect(),
                    false => piece(a, self.first_row, k),
                };
                [of_a, of_x]
            };
            let add = |pieces: &[[Vec<Value<'c>>; 2]]| {
                let mut terms = self.zeros();
                for [of_a, of_x] in pieces {
                    let of_x = match reads_x_whole {
                        true => decode(x, of_x),
                        false => Number::from_parts(of_x, element.complex),
                    };
                    for (term, of_row) in
                        terms.iter_mut().zip(decode(a, of_a).chunks(depth as usize))
                    {
                        *term = (of_row.iter().zip(&of_x))
                            .fold(*term, |sum, (a, &x)| a.mul_add(x, sum));
                    }
                }
                self.add(&terms);
            };
            // Loads whose values only the next round uses are all issued together, which no compiler undoes.
            let has_round = || (k + stride * (most - 1)).below(end);
            let load_round = || Vec::from_iter((0..most).map(|at| load(k + stride * at)));
            code.when(has_round(), || {
                let pieces = load_round();
                code.repeat_until(|| {
                    add(&pieces);
                    k.set(k + stride * most);
                    let goes_on = has_round();
                    code.when(goes_on, || {
                        let pairs = pieces
                            .concat()
                            .concat()
                            .into_iter()
                            .zip(load_round().concat().concat());
                        pairs.for_each(|(old, new)| old.set(new));
                    });
                    !goes_on
                });
            });
            code.count(k, end, stride, |k| add(&[load(k)]));
            span.start.set(end);
        });
    }

    fn add_elements(&self, mut span: Span<'c>) {
        let (code, zero) = (self.frame.code, self.frame.code.index(0));
        if self.a.view.layout == Layout::Any {
            let [lowest, highest] = self.a.view.diagonals();
            span.start = (self.first_row - highest).max(span.start);
            span.end = (self.first_row - lowest + 1).min(span.end);
        }
        let (rows, stride) = (Vec::from_iter(self.rows()), self.sharers * TERMS);
        code.count(span.start + self.index, span.end, stride, |first| {
            let terms = self.zeros();
            code.count(first, (first + stride).min(span.end), self.sharers, |k| {
                // A zero outside a band must not meet an infinity in A.
                code.when(self.x.view.has(k, zero), || {
                    let of_x = self.x.get(zero, k);
                    for (term, &row) in terms.iter().zip(&rows) {
                        term.set(self.a.get(row, k).mul_add(of_x, *term));
                    }
                });
            });
            self.add(&terms);
        });
    }
}
