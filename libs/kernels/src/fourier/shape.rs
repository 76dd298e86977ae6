//! How a block shares out its lines: the radix of each stage, and the threads of each line.

use crate::element::Real;
use crate::parts;
use crate::product::Abilities;

const MOST_THREADS: i64 = 512;
/// The least that memory is read in, and the width that reaches its full speed.
const SECTOR_BYTES: i64 = 32;
const RUN_BYTES: i64 = 128;

/// What a block can hold on a device, in one working type.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    working: Real,
    shared_bytes: i64,
    /// How many complex numbers suit a thread's registers.
    points: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub radices: Vec<i64>,
    /// Of each line.
    pub threads: i64,
    pub lines: i64,
    /// Whether shared memory holds only one part of each number at a time.
    pub is_split: bool,
}

/// The places in shared memory for so many numbers, with the gaps that keep them in different banks.
fn room_for(points: i64, lines: i64) -> i64 {
    points + points / 8 + 2 * lines
}

/// Each way to write a number as a product of so many factors, the largest first, which `fits` all accepts.
pub fn factorings(
    number: i64,
    count: u32,
    most: i64,
    fits: &impl Fn(i64) -> bool,
) -> Vec<Vec<i64>> {
    if count == 1 {
        return Vec::from_iter((number <= most && fits(number)).then(|| vec![number]));
    }
    let firsts = (2..=most.min(number / 2))
        .rev()
        .take_while(|first| first.saturating_pow(count) >= number);
    let continued = |first: i64| {
        let rests = factorings(number / first, count - 1, first, fits).into_iter();
        rests.map(move |rest| [vec![first], rest].concat())
    };
    firsts
        .filter(|&first| number % first == 0 && fits(first))
        .flat_map(continued)
        .collect()
}

impl Limits {
    pub fn new(device: &Abilities, real: Real) -> Self {
        Self {
            working: real.working(),
            shared_bytes: device.shared_bytes.min(48 << 10),
            points: if device.has_many_registers { 16 } else { 8 },
        }
    }

    /// A larger prime's butterfly would not fit in registers.
    fn largest_prime(self) -> i64 {
        if self.working == Real::F32 && self.points >= 16 {
            31
        } else {
            17
        }
    }

    /// Whether butterflies reach all of a length's factors.
    pub(super) fn can_factor(self, mut length: i64) -> bool {
        for factor in 2..=self.largest_prime() {
            while length % factor == 0 {
                length /= factor;
            }
        }
        length == 1
    }

    /// The most numbers of a block.
    fn capacity(self) -> i64 {
        let bytes = self.working.bytes();
        let in_shared_memory = 1 << (self.shared_bytes / bytes * 3 / 4).ilog2();
        (MOST_THREADS * self.points * 4 / bytes).min(in_shared_memory)
    }

    /// The longest line of a pass. Interleaved lines must be taken several at a time.
    pub(super) fn longest(self, is_interleaved: bool) -> i64 {
        let lines = if is_interleaved {
            SECTOR_BYTES / self.working.paired().bytes()
        } else {
            1
        };
        self.capacity() / lines
    }

    pub(super) fn shape(self, length: i64, is_interleaved: bool) -> Shape {
        let (capacity, bytes) = (self.capacity() / length, self.working.paired().bytes());
        let least_lines = match is_interleaved {
            // A wide block is worth less than a second block on the multiprocessor, so long lines come in half runs.
            true => (RUN_BYTES / bytes)
                .min((capacity / 2).max(RUN_BYTES / 2 / bytes))
                .min(capacity),
            false => 1,
        };
        let least_lines = 1 << least_lines.ilog2();
        let (radices, threads) = self.stages(length, MOST_THREADS / least_lines, is_interleaved);
        let lines = (128 / threads).min(capacity).max(least_lines) / least_lines * least_lines;
        Shape {
            radices,
            threads,
            lines,
            is_split: room_for(length * lines, lines) * bytes > self.shared_bytes,
        }
    }

    /// The fewest stages, and among those the ones that leave threads idle least and fit their registers.
    fn stages(self, length: i64, most_threads: i64, is_interleaved: bool) -> (Vec<i64>, i64) {
        let is_prime = |number: i64| (2..number).all(|it| number % it != 0);
        // Neighbouring threads read neighbouring numbers, so a line that lies alone needs a few of them.
        let widest = if is_interleaved || length < 12 {
            self.points
        } else {
            self.points.min(length / 3)
        };
        let fits = |radix| radix <= widest || is_prime(radix);
        let mut lists = (1..).map(|count| factorings(length, count, self.largest_prime(), &fits));
        let lists = lists.find(|it| !it.is_empty()).unwrap_or_default();
        let choices = lists.iter().flat_map(|radices| {
            let counts = radices
                .iter()
                .flat_map(|radix| [1, 2, 3].map(|turns| parts(length / radix, turns)));
            counts.map(move |threads| (radices, threads.min(most_threads)))
        });
        let cost = |&(radices, threads): &(&Vec<i64>, i64)| {
            let held = radices
                .iter()
                .map(|radix| parts(length / radix, threads) * radix);
            let excess = (held.clone().max().unwrap_or(0) - self.points).max(0);
            (
                held.sum::<i64>() * threads * (2 * self.points + excess),
                radices[0],
                -threads,
            )
        };
        let (radices, threads) = choices
            .min_by_key(cost)
            .expect("the length has small factors");
        (radices.clone(), threads)
    }
}

impl Shape {
    pub fn length(&self) -> i64 {
        self.radices.iter().product()
    }

    pub fn room(&self) -> i64 {
        room_for(self.length() * self.lines, self.lines)
    }

    /// A thread's line, and its rank in that line.
    pub fn seat(&self, thread: i64, is_across: bool) -> (i64, i64) {
        match is_across {
            true => (thread % self.lines, thread / self.lines),
            false => (thread / self.threads, thread % self.threads),
        }
    }
}
