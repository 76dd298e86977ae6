//! A block's loop over slabs, which loads each while it multiplies the one before.

use super::tile::Schedule;
use super::tiled::{Fragments, Multiplier};
use crate::builder::{Address, Value};

/// A thread's share of one factor's next slab, on its way to shared memory.
pub trait Feed<'c> {
    /// `buffer` counts bytes from the first one.
    fn store(&self, buffer: Value<'c>);
    /// Starts to load the slab after it. If there is none, it loads anything that is safe to read.
    fn advance(&self, has_next: Value<'c>);
}

pub struct Pipeline<'c, 's> {
    pub engine: &'s dyn Multiplier<'c>,
    /// Each has started to load its first slab.
    pub feeds: [&'s dyn Feed<'c>; 2],
    /// Of A's slab and of B's, in the first buffer.
    pub starts: [Address<'c>; 2],
    /// How many slabs are still to be multiplied. There is at least one.
    pub left: Value<'c>,
}

impl<'c> Pipeline<'c, '_> {
    pub fn run(&self, schedule: Schedule) {
        match schedule {
            Schedule::Brief | Schedule::OneBuffer => self.take_turns(schedule == Schedule::Brief),
            _ => self.overlap(self.engine.buffer_bytes(), schedule == Schedule::Unbroken),
        }
    }

    fn load(&self, buffer: Value<'c>, step: i64) -> Fragments<'c> {
        self.engine.load(self.starts, buffer, step)
    }

    /// Stores the prefetched slab of a side, and starts to load the next. It loads after the last one too,
    /// since a branch would keep the compiler from spreading this among the multiplications.
    fn pass_on(&self, side: usize, buffer: Value<'c>) {
        self.feeds[side].store(buffer);
        self.feeds[side].advance(self.left.above(1));
    }

    fn take_turns(&self, is_brief: bool) {
        let (code, buffer) = (self.left.code, self.left.like(0.0));
        code.repeat_until(|| {
            self.feeds.iter().for_each(|feed| feed.store(buffer));
            code.barrier();
            self.left.set(self.left - 1);
            let goes_on = self.left.above(0);
            code.when(goes_on, || {
                self.feeds.iter().for_each(|feed| feed.advance(goes_on))
            });
            if is_brief {
                self.engine.multiply_briefly(self.starts, buffer);
            } else {
                (0..self.engine.steps())
                    .for_each(|step| self.engine.multiply(&self.load(buffer, step)));
            }
            code.barrier();
            !goes_on
        });
    }

    /// The second buffer is `spacing` bytes past the first.
    fn overlap(&self, spacing: i64, is_unbroken: bool) {
        let (code, buffer, steps) = (self.left.code, self.left.like(0.0), self.engine.steps());
        (0..2).for_each(|side| self.pass_on(side, buffer));
        code.barrier();
        let carried = is_unbroken.then(|| self.load(buffer, 0));
        code.repeat_until(|| {
            self.left.set(self.left - 1);
            let mut fragments = carried.clone().unwrap_or_else(|| self.load(buffer, 0));
            for step in 0..steps {
                for (side, eighths) in [(0, 2), (1, 5)] {
                    if step == (steps * eighths / 8).max(1) {
                        self.pass_on(side, buffer ^ spacing);
                    }
                }
                if step + 1 < steps {
                    let next = self.load(buffer, step + 1);
                    self.engine
                        .multiply(&std::mem::replace(&mut fragments, next));
                }
            }
            buffer.set(buffer ^ spacing);
            code.barrier();
            let first = is_unbroken.then(|| self.load(buffer, 0));
            self.engine.multiply(&fragments);
            let pairs = carried
                .iter()
                .flatten()
                .flatten()
                .zip(first.iter().flatten().flatten());
            pairs.for_each(|(old, &new)| old.set(new));
            self.left.equals(0)
        });
    }
}
