//! Connectionist temporal classification, after Graves and others (2006). A sample's *path* is its labels with the
//! blank, class 0, before, between and after them. Chances are kept as their logarithms.

use super::named;
use crate::Kernel;
use crate::builder::{Builder, Kind, Value};
use crate::element::Real;
use crate::sweep::{Formula, Known, Values};
use std::ffi::CStr;
use std::mem::offset_of;

const THREADS: i64 = 128;
const NEVER: f64 = f64::NEG_INFINITY;

/// A block for each sample and direction finds the chance of being at each place of the path in each frame.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Lattice(pub Real);

/// Addresses of packed arrays, and their sizes.
#[repr(C)]
pub struct LatticeArguments {
    /// By frame, sample and class.
    pub chances: u64,
    /// Those of all samples, one after another.
    pub labels: u64,
    pub label_counts: u64,
    pub frame_counts: u64,
    pub costs: u64,
    /// By direction, sample, frame and place.
    pub lattice: u64,
    /// Two words for each sample: where its labels begin, and its frames, or 0 if no path explains them.
    pub records: u64,
    pub frames: i64,
    pub samples: i64,
    pub classes: i64,
    /// Of the longest path.
    pub places: i64,
}

fn word<'c>(array: Value<'c>, at: Value<'c>) -> Value<'c> {
    (array + at * 4).global().load(Real::I32)
}

/// The class at a place of the path whose labels begin at this address.
fn class_at<'c>(labels: Value<'c>, classes: Value<'c>, place: Value<'c>) -> Value<'c> {
    let class = place.like(0.0);
    place.code.when((place & 1).equals(1), || {
        class.set(word(labels, place >> 1).max(0).min(classes - 1));
    });
    class
}

fn either_of<'c>(chances: &[Value<'c>]) -> Value<'c> {
    let greatest = chances.iter().fold(chances[0], |most, &it| most.max(it));
    let shift = greatest.equals(NEVER).select(greatest.like(0.0), greatest);
    let sum = (chances.iter()).fold(shift.like(0.0), |sum, &it| sum + (it - shift).exp());
    sum.ln() + shift
}

impl Kernel for Lattice {
    type Arguments = LatticeArguments;

    fn name(&self) -> &'static CStr {
        c"ctc_lattice"
    }

    fn block(&self) -> [u32; 2] {
        [THREADS as u32, 1]
    }

    fn write(&self, code: &Builder) {
        macro_rules! fields {
            ($($name:ident)*) => {
                $(let $name = code.argument(Kind::S64, offset_of!(LatticeArguments, $name));)*
            };
        }
        fields!(chances labels label_counts frame_counts costs lattice records frames samples classes places);
        let (real, sample, direction) = (self.0, code.block(0), code.block(1));
        let (is_backward, bytes) = (direction.equals(1), real.bytes());
        let zero = code.constant(Kind::S32, 0.0);
        let start = zero.variable();
        code.count(code.index(0), sample, 1, |at| {
            start.set(start + word(label_counts, at).max(0))
        });
        let class = |place| class_at(labels + start.to(Kind::S64) * 4, classes, place);
        let (length, own_frames) = (
            word(label_counts, sample) * 2 + 1,
            word(frame_counts, sample),
        );
        let is_valid = length.above(0) & !length.above(places) & !own_frames.above(frames);
        let own_frames = is_valid.select(own_frames.max(0), 0);
        let entry = |frame, place| {
            let row = (direction * samples + sample) * frames + frame;
            (lattice + (row * places + place) * bytes).global()
        };
        let entry_if = |is_there, frame, place| {
            let chance = code.constant(Kind::of(real), NEVER);
            code.when(is_there, || chance.set(entry(frame, place).load(real)));
            chance
        };

        // The backward pass is the forward one on the mirrored path and frames.
        let back = is_backward.select(zero + 1, -1);
        code.count(zero, own_frames, 1, |turn| {
            let frame = is_backward.select(own_frames - turn - 1, turn);
            code.count(code.thread(0), length, THREADS, |progress| {
                let place = is_backward.select(length - progress - 1, progress);
                let (own, has_past) = (class(place), turn.above(0));
                let far = progress.above(1).select(place + back * 2, place);
                let ways = [
                    entry_if(has_past, frame + back, place),
                    entry_if(has_past & progress.above(0), frame + back, place + back),
                    entry_if(has_past & !class(far).equals(own), frame + back, far),
                ];
                let reached = either_of(&ways);
                let reached = (!has_past & progress.below(2)).select(reached.like(0.0), reached);
                let chance = chances + ((samples * frame + sample) * classes + own) * bytes;
                entry(frame, place).store(real, reached + chance.global().load(real));
            });
            code.barrier();
        });

        code.when(code.thread(0).equals(0) & !is_backward, || {
            let end = |at: i64| {
                entry_if(
                    own_frames.above(0) & !length.below(at),
                    own_frames - 1,
                    length - at,
                )
            };
            let total = either_of(&[end(1), end(2)]);
            let is_possible = !total.equals(NEVER);
            (costs + sample * bytes).global().store(
                real,
                is_valid.select(is_possible.select(-total, 0), f64::NAN),
            );
            let record = [start, is_possible.select(own_frames, 0)];
            (records + sample * 8).global().store_vector(&record);
        });
    }
}

/// Stores each chance itself as the start of its gradient. The inputs are the chance, the frames of the sample's record,
/// the frame, and the gradient's address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StartGradient {
    /// Else the gradients of frames that have none stay as they are.
    pub zeroes_the_rest: bool,
}

impl Formula for StartGradient {
    fn name(&self) -> &'static CStr {
        c"ctc_start_gradient"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let [chance, frames, frame, gradient] = named(inputs);
        let has_gradient = frame.below(frames);
        let store =
            || (gradient.global()).store(known.kind.real(), has_gradient.select(chance.exp(), 0));
        match self.zeroes_the_rest {
            true => store(),
            false => known.code.when(has_gradient, store),
        }
        Vec::new()
    }
}

/// Stores the gradients of the classes in a path. Each is summed by the first place that has it.
///
/// The inputs are the frame and a label's number, or 0 for the blank; the sample's record, its count of labels and its
/// cost; and the addresses of the frame's row in both lattices, in the chances and in the gradient. The integers are the
/// address of the labels, the count of classes, and the gradient's step between classes, in bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PathGradient {
    /// Else the gradient is that of the chances themselves.
    pub follows_softmax: bool,
}

impl Formula for PathGradient {
    fn name(&self) -> &'static CStr {
        c"ctc_path_gradient"
    }

    fn apply<'c>(&self, known: &Known<'c>, inputs: &[Value<'c>]) -> Values<'c> {
        let [
            frame,
            number,
            start,
            frames,
            count,
            cost,
            forward,
            backward,
            chances,
            gradient,
        ] = named(inputs);
        let (code, real) = (known.code, known.kind.real());
        let load = |row: Value<'c>, at: Value<'c>| (row + at * real.bytes()).global().load(real);
        let labels = known.integer(0) + start.to(Kind::S64) * 4;
        let class = |place| class_at(labels, known.word(1), place);
        code.when(frame.below(frames) & !number.above(count), || {
            let own_place = (number.to(Kind::S32) * 2 - 1).max(0);
            let (own, first) = (class(own_place), own_place.variable());
            let (chance, share) = (load(chances, own), known.constant(0.0));
            code.count(count.like(0.0), count * 2 + 1, 1, |place| {
                code.when(class(place).equals(own), || {
                    let both = load(forward, place) + load(backward, place);
                    share.set(share + both.above(NEVER).select((both - chance + cost).exp(), 0));
                    first.set(first.min(place));
                });
            });
            code.when(first.equals(own_place) & share.above(0), || {
                let result = match self.follows_softmax {
                    true => chance.exp() - share,
                    false => -share / chance.exp(),
                };
                (gradient + known.integer(2) * own)
                    .global()
                    .store(real, result);
            });
        });
        Vec::new()
    }
}
