//! Compares two outcomes of a launch.

use crate::leeway::Marks;
use crate::number::{Float, integer};
use crate::{Description, Kind, Launch, Leeway, Outcome, words};
use std::fmt;
use std::ops::Range;

/// An exact float may still be off by this many steps.
const STEPS: f64 = 2.0;
/// What each mark allows, as a part of the value or of its neighbours.
const TOLERANCES: [(Marks, f64); 3] = [
    (Marks::COARSE, 1.0 / 64.0),
    (Marks::ROUGH, 1.0 / 1024.0),
    (Marks::FINE, 1.0 / 262_144.0),
];
/// One in this many results may have fallen on the other side of a comparison of inexact values.
const DECISIONS: u64 = 64;
/// A value's neighbours lie in the same aligned stretch of this many bytes.
const NEIGHBOURHOOD: usize = 1024;
const WORD: usize = 4;
const EXAMPLES: usize = 4;

pub enum Verdict {
    /// But for rounding.
    Same,
    /// Some results depend on the order of atomics or on the device, and the rest agree.
    Partly,
    Differs(Difference),
}

pub struct Difference {
    /// Whether the first device only wrote where the second did not, as other work might have.
    pub is_only_extra: bool,
    text: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The second outcome is the reference, and has no error. Only a difference calls `leeway`.
pub fn judge<'a, E>(
    launch: &Launch,
    [tested, reference]: [&Outcome; 2],
    leeway: impl FnOnce() -> Result<&'a Leeway, E>,
) -> Result<Verdict, E> {
    if let Some(error) = &tested.ending.error {
        return Ok(Verdict::Differs(Difference {
            is_only_extra: false,
            text: format!("It ran on the CPU, but here: {error}"),
        }));
    }
    if tested.changes == reference.changes {
        return Ok(Verdict::Same);
    }
    let description = &launch.description;
    let (mut verdict, mut reports, mut is_only_extra) = (Verdict::Same, Vec::new(), true);
    for (index, marks) in leeway()?.by_region(description).into_iter().enumerate() {
        let [got, expected] = [tested, reference].map(|it| it.contents(launch, index));
        if got == expected {
            continue;
        } else if marks.has(Marks::VARYING) {
            verdict = Verdict::Partly;
            continue;
        }
        let mut region = Comparison {
            launch,
            index,
            marks,
            got,
            expected,
            scales: [None; _],
            terms: [None; _],
        };
        let wrong = region.unexplained();
        if wrong.count > region.allowance() {
            is_only_extra &= wrong.is_only_extra;
            reports.push(region.report(&wrong));
        }
    }
    if reports.is_empty() {
        return Ok(verdict);
    }
    let text = reports[..reports.len().min(EXAMPLES)].join("\n");
    Ok(Verdict::Differs(Difference {
        is_only_extra,
        text,
    }))
}

struct Comparison<'a> {
    launch: &'a Launch,
    index: usize,
    marks: Marks,
    got: &'a [u8],
    expected: &'a [u8],
    /// For each format, the latest neighbourhood and the size of its values.
    scales: [Option<(usize, f64)>; Float::ALL.len()],
    /// For each format, the size of what the kernel may have added up.
    terms: [Option<f64>; Float::ALL.len()],
}

struct Wrong {
    count: u64,
    first: Vec<Range<usize>>,
    is_only_extra: bool,
}

/// The size that three in four of these floats stay below, leaving out zeros.
fn usual_size<'a>(float: Float, values: impl Iterator<Item = &'a [u8]>) -> f64 {
    let sizes = values.map(|it| float.read(it).abs());
    let mut sizes = Vec::from_iter(sizes.filter(|it| it.is_normal()));
    sizes.sort_by(f64::total_cmp);
    let place = sizes.len().saturating_sub(1) * 3 / 4;
    sizes.get(place).copied().unwrap_or(0.0)
}

impl Comparison<'_> {
    fn floats(&self) -> impl Iterator<Item = Float> + use<> {
        let marks = self.marks;
        (Float::ALL.into_iter()).filter(move |&it| marks.has(Marks::of(it)))
    }

    /// The part of the aligned element around an offset that lies in the region.
    fn element(&self, offset: usize, bytes: usize) -> Range<usize> {
        let address = self.launch.description.regions[self.index].address;
        let before = ((address + offset as u64) % bytes as u64) as usize;
        offset.saturating_sub(before)..self.got.len().min(offset + bytes - before)
    }

    fn unexplained(&mut self) -> Wrong {
        let mut wrong = Wrong {
            count: 0,
            first: Vec::new(),
            is_only_extra: true,
        };
        let bytes = self.floats().next().map_or(WORD, Float::bytes);
        let mut next = 0;
        while let Some(offset) = first_difference(self.got, self.expected, next) {
            let explained = (self.floats().find_map(|it| self.rounded(offset, it)))
                .or_else(|| self.counted(offset));
            let element = self.element(offset, bytes);
            next = explained.as_ref().unwrap_or(&element).end;
            if explained.is_none() {
                wrong.count += 1;
                wrong.is_only_extra &= (element.clone()).all(|at| {
                    [self.got[at], self.launch.contents[self.index][at]]
                        .contains(&self.expected[at])
                });
                wrong
                    .first
                    .extend((wrong.first.len() < EXAMPLES).then_some(element));
            }
        }
        wrong
    }

    /// The float around an offset, if rounding explains how it differs.
    fn rounded(&mut self, offset: usize, float: Float) -> Option<Range<usize>> {
        let element =
            Some(self.element(offset, float.bytes())).filter(|it| it.len() == float.bytes())?;
        let [a, b] = [self.got, self.expected].map(|it| float.read(&it[element.clone()]));
        if !a.is_finite() || !b.is_finite() {
            return (a.is_nan() && b.is_nan()).then_some(element);
        }
        let (distance, size) = ((a - b).abs(), a.abs().max(b.abs()));
        let is_flushed = size < float.least_normal() && (a == 0.0 || b == 0.0);
        let least = STEPS * float.step();
        let tolerance = TOLERANCES.iter().find(|it| self.marks.has(it.0));
        let is_near = is_flushed
            || distance <= least * size.max(float.least_normal())
            || tolerance.is_some_and(|&(_, part)| {
                // A small result may be the difference of large ones, and has their errors.
                distance <= part.max(least) * size || distance <= part * self.scale(offset, float)
            });
        is_near.then_some(element)
    }

    fn scale(&mut self, offset: usize, float: Float) -> f64 {
        let (around, bytes) = (self.element(offset, NEIGHBOURHOOD), float.bytes());
        let known = self.scales[float as usize].filter(|it| it.0 == around.start);
        let scale = known.map_or_else(
            || {
                let first = self.element(around.start + bytes - 1, bytes).start;
                let values = self.expected.get(first..around.end).unwrap_or_default();
                usual_size(float, values.chunks_exact(bytes))
            },
            |it| it.1,
        );
        self.scales[float as usize] = Some((around.start, scale));
        if !self.marks.has(Marks::SUMMED) {
            return scale;
        }
        // A sum may have no neighbours, but its terms came from the kernel's inputs.
        let sample = |input: &Vec<u8>| {
            let stride = (input.len() / NEIGHBOURHOOD).max(1);
            usual_size(float, input.chunks_exact(bytes).step_by(stride))
        };
        let inputs = self.launch.contents.iter();
        let terms = || inputs.map(sample).fold(0.0, f64::max);
        scale.max(*self.terms[float as usize].get_or_insert_with(terms))
    }

    /// The integer around an offset, if it was made from inexact floats and is only just off.
    fn counted(&self, offset: usize) -> Option<Range<usize>> {
        if !self.marks.has(Marks::DECIDED) || self.marks.has(Marks::FLOATS) {
            return None;
        }
        let element = self.element(offset, WORD);
        let [a, b] = [self.got, self.expected].map(|it| integer(&it[element.clone()]) as i32);
        let is_near = a.abs_diff(b) <= (a.unsigned_abs() >> 10).max(1);
        let is_next =
            (self.got[offset].wrapping_sub(self.expected[offset]) as i8).unsigned_abs() == 1;
        (is_near.then_some(element)).or(is_next.then_some(offset..offset + 1))
    }

    /// How many results may differ by any amount.
    fn allowance(&self) -> u64 {
        if !self.marks.has(Marks::DECIDED) {
            return 0;
        }
        let Description { grid, block, .. } = self.launch.description;
        let sides = grid.into_iter().chain(block).map(u64::from);
        let threads = sides.fold(1, u64::saturating_mul);
        // A kernel that runs again on the same memory changes nothing.
        let pairs = (self.launch.contents[self.index].chunks(WORD)).zip(self.expected.chunks(WORD));
        let changed = pairs.filter(|(before, after)| before != after).count() as u64;
        let results = changed.max(threads.min((self.got.len() / WORD) as u64));
        (results + DECISIONS / 2) / DECISIONS
    }

    fn place(&self) -> String {
        let description = &self.launch.description;
        let region = &description.regions[self.index];
        let leads_here = |word| description.regions_behind(word).contains(&self.index);
        let argument = words(0, &description.arguments).position(leads_here);
        let what = match (&region.kind, argument) {
            (Kind::Variable { name, .. }, _) => format!("the variable {name:.200}"),
            (_, Some(word)) => format!("behind the argument at byte {}", 8 * word),
            _ => "reached through other memory".to_owned(),
        };
        format!("memory-{} ({} bytes, {what})", self.index, region.bytes)
    }

    fn report(&self, wrong: &Wrong) -> String {
        let show = |bytes: &[u8]| {
            let bits = format!("{:#01$x}", integer(bytes), 2 + 2 * bytes.len());
            match self.floats().find(|it| it.bytes() == bytes.len()) {
                Some(Float::Double) => format!("{:?} ({bits})", Float::Double.read(bytes)),
                Some(float) => format!("{:?} ({bits})", float.read(bytes) as f32),
                None => bits,
            }
        };
        let verb = if wrong.count == 1 {
            "value differs"
        } else {
            "values differ"
        };
        let mut text = format!("In {}, {} {verb}:", self.place(), wrong.count);
        for element in &wrong.first {
            let [got, expected] = [self.got, self.expected].map(|it| show(&it[element.clone()]));
            text += &format!(
                "\n  at byte {}: {got}, but {expected} on the CPU",
                element.start
            );
        }
        text
    }
}

fn first_difference(a: &[u8], b: &[u8], from: usize) -> Option<usize> {
    const STRIDE: usize = 256;
    let mut pieces = a[from..].chunks(STRIDE).zip(b[from..].chunks(STRIDE));
    let start = from + STRIDE * pieces.position(|(a, b)| a != b)?;
    (start..a.len()).find(|&at| a[at] != b[at])
}
