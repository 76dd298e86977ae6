//! Branches, loops and barriers.

use super::{Builder, Kind, Operand, Value};

impl Builder {
    pub fn barrier(&self) {
        self.line("bar.sync 0;");
    }

    pub fn when(&self, condition: Value<'_>, body: impl FnOnce()) {
        let end = self.name();
        self.line(format_args!("@!{condition} bra L{end};"));
        body();
        self.line(format_args!("L{end}:"));
    }

    pub fn either(&self, condition: Value<'_>, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let end = self.name();
        self.when(condition, || {
            then();
            self.line(format_args!("bra L{end};"));
        });
        otherwise();
        self.line(format_args!("L{end}:"));
    }

    pub fn repeat_while<'c>(&'c self, condition: impl FnOnce() -> Value<'c>, body: impl FnOnce()) {
        let start = self.name();
        self.line(format_args!("L{start}:"));
        self.when(condition(), || {
            body();
            self.line(format_args!("bra L{start};"));
        });
    }

    /// Runs `body` until the condition that it gives holds.
    pub fn repeat_until<'c>(&'c self, body: impl FnOnce() -> Value<'c>) {
        let start = self.name();
        self.line(format_args!("L{start}:"));
        let is_done = body();
        self.line(format_args!("@!{is_done} bra L{start};"));
    }

    /// The counter has the kind of `first`.
    pub fn count<'c>(
        &'c self,
        first: Value<'c>,
        end: impl Operand<'c>,
        step: impl Operand<'c>,
        body: impl FnOnce(Value<'c>),
    ) {
        let counter = first.variable();
        self.repeat_while(
            || counter.below(end),
            || {
                body(counter);
                counter.set(counter + step);
            },
        );
    }

    /// Runs `body` for each place along an axis that falls to this block. The argument at `counts` is an
    /// `[i64; 3]` with the number of places along each axis.
    pub fn each_block<'c>(&'c self, counts: usize, axis: usize, body: impl FnOnce(Value<'c>)) {
        let end = self.argument(Kind::S64, counts + 8 * axis);
        self.count(self.block(axis), end, self.blocks(axis), body);
    }
}
