//! Spreads marks and roots along a kernel's steps until nothing changes. A name has one set of facts for
//! the whole kernel, and so has the memory behind a root.

use super::steps::{Access, Change, Facts, LOCAL, Node, Roots, SHARED, Step, Steps, UNKNOWN};
use super::{Marks, Root};
use crate::number::Float;
use std::ops::Range;

struct Flow<'a> {
    kernel: &'a Steps,
    nodes: Vec<Facts>,
    /// What is stored behind each root.
    cells: Vec<Facts>,
    /// The marks of the decisions that each step depends on.
    control: Vec<Marks>,
    has_changed: bool,
    /// Once no address can get another root, one that has none may point anywhere.
    roots_are_final: bool,
}

/// The marks of what is stored behind each root.
pub fn stored(kernel: Steps) -> Vec<(Root, Marks)> {
    let mut flow = Flow {
        kernel: &kernel,
        nodes: kernel.nodes.clone(),
        cells: vec![Facts::default(); kernel.roots.len()],
        control: vec![Marks::NONE; kernel.steps.len()],
        has_changed: false,
        roots_are_final: false,
    };
    for roots_are_final in [false, true] {
        (flow.roots_are_final, flow.has_changed) = (roots_are_final, true);
        while std::mem::take(&mut flow.has_changed) {
            (kernel.steps.iter().enumerate()).for_each(|(at, step)| flow.step(at, step));
        }
    }
    let marks = flow.cells.iter().map(|it| it.marks);
    kernel.roots.iter().copied().zip(marks).collect()
}

fn join(a: Facts, b: Facts) -> Facts {
    Facts {
        marks: a.marks | b.marks,
        roots: a.roots | b.roots,
    }
}

fn marked(marks: Marks) -> Facts {
    Facts { marks, roots: 0 }
}

/// Says whether that was news.
fn add(known: &mut Facts, more: Facts) -> bool {
    let joined = join(*known, more);
    std::mem::replace(known, joined) != joined
}

fn places(mut roots: Roots) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (roots != 0).then(|| roots.trailing_zeros() as usize)?;
        roots &= roots - 1;
        Some(place)
    })
}

/// What a value passes on when it only chooses among others, as a condition or an address does.
fn choice(marks: Marks) -> Marks {
    marks.without(Marks::FLOATS)
}

fn changed(marks: Marks, change: Change) -> Marks {
    let is_inexact = marks.has(Marks::INEXACT);
    choice(marks)
        | match change {
            Change::None => marks,
            Change::Float(float) => {
                Marks::of(float) | Marks::COARSE.when(is_inexact && float.bytes() == 2)
            }
            Change::Compares => Marks::DECIDED.when(is_inexact),
            Change::Quantises => (Marks::DECIDED | Marks::COARSE).when(is_inexact),
        }
}

impl Flow<'_> {
    fn all(&self, nodes: &[Node]) -> Facts {
        let each = nodes.iter().map(|&node| self.nodes[node]);
        each.fold(Facts::default(), join)
    }

    fn step(&mut self, at: usize, step: &Step) {
        let guard = choice(self.all(step.guard.as_slice()).marks);
        let control = self.control[at] | guard;
        if let Some(span) = step.jump.clone().filter(|_| control != self.control[at]) {
            self.govern(self.until_paths_join(span), guard);
        }
        for &callee in &step.callees {
            self.govern(self.kernel.bodies[callee].clone(), control);
        }
        let mut value = self.all(&step.inputs);
        value.marks = changed(value.marks, step.change) | control;
        if !step.is_wide {
            value.roots = 0;
        }
        if let Some(access) = &step.access {
            value = self.access(access, value, step.is_wide);
        }
        for &output in &step.outputs {
            self.has_changed |= add(&mut self.nodes[output], join(value, step.own));
        }
    }

    /// Gives the result's facts.
    fn access(&mut self, access: &Access, value: Facts, is_wide: bool) -> Facts {
        let address = self.all(&access.address);
        let roots = match access.space.unwrap_or(address.roots) {
            0 if self.roots_are_final => UNKNOWN,
            roots => roots,
        };
        let mut value = join(value, marked(choice(address.marks)));
        if let Some(own) = access.writes {
            // The upper half of a float is a short one, however a kernel cuts it off.
            let is_cut = access.is_short && value.marks.has(Marks::of(Float::Single));
            let stored = join(value, marked(own | Marks::of(Float::Brain).when(is_cut)));
            // Each device has its own addresses for shared and local memory.
            let is_own_address = value.roots != 0 && value.roots & !(SHARED | LOCAL) == 0;
            for place in places(roots) {
                let leaves = self.roots_are_final && (SHARED | LOCAL) >> place & 1 == 0;
                let stored = join(
                    stored,
                    marked(Marks::VARYING.when(leaves && is_own_address)),
                );
                self.has_changed |= add(&mut self.cells[place], stored);
            }
        }
        if access.reads {
            let is_global = roots & !(SHARED | LOCAL) != 0;
            let anywhere = if is_global { UNKNOWN } else { 0 };
            value = places(roots | anywhere).fold(value, |all, it| join(all, self.cells[it]));
            value.roots = if is_wide { value.roots | anywhere } else { 0 };
        }
        value
    }

    /// Widens a branch's span until no jump within it leads out of it.
    fn until_paths_join(&self, mut span: Range<usize>) -> Range<usize> {
        let mut seen = span.start..span.start;
        while seen != span {
            let new = (span.start..seen.start).chain(seen.end..span.end);
            seen = span.clone();
            for jump in new.filter_map(|at| self.kernel.steps[at].jump.as_ref()) {
                span = span.start.min(jump.start)..span.end.max(jump.end);
            }
        }
        span
    }

    fn govern(&mut self, span: Range<usize>, marks: Marks) {
        if marks == Marks::NONE {
            return;
        }
        for known in &mut self.control[span] {
            self.has_changed |= *known != *known | marks;
            *known = *known | marks;
        }
    }
}
