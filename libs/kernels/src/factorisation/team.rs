//! The threads that work on one matrix.

use crate::builder::{Builder, Kind, Shuffle, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Team {
    Thread,
    Warp,
    Block,
}

impl Team {
    pub fn of([rows, columns]: [i64; 2]) -> Self {
        match rows.max(columns) {
            ..=8 => Self::Thread,
            9..=32 => Self::Warp,
            _ => Self::Block,
        }
    }

    /// How many threads share a column, and how many columns are worked on at once.
    fn shape(self) -> [i64; 2] {
        match self {
            Self::Thread => [1, 1],
            Self::Warp => [8, 4],
            Self::Block => [32, 8],
        }
    }

    pub fn per_block(self) -> i64 {
        if self == Self::Thread { 64 } else { 1 }
    }

    pub fn block(self) -> [u32; 2] {
        let [rows, columns] = self.shape();
        [(rows * columns * self.per_block()) as u32, 1]
    }

    pub fn member(self, code: &Builder) -> Member<'_> {
        let [rows, columns] = self.shape();
        let (place, rank) = code.thread(0).to(Kind::S64).split(rows * columns);
        let (column, row) = rank.split(rows);
        Member {
            team: self,
            place,
            rank,
            row,
            column,
        }
    }
}

/// One thread of a team.
#[derive(Clone, Copy)]
pub struct Member<'c> {
    team: Team,
    /// The team's place in its block.
    place: Value<'c>,
    rank: Value<'c>,
    row: Value<'c>,
    column: Value<'c>,
}

impl<'c> Member<'c> {
    pub fn each_item(self, items: Value<'c>, body: impl FnOnce(Value<'c>)) {
        let (code, teams) = (items.code, self.team.per_block());
        let first = code.block(0) * teams;
        // The compiler can then see that all threads of a block take the same steps.
        let first = if teams == 1 {
            first
        } else {
            first + self.place
        };
        code.count(first, items, code.blocks(0) * teams, body);
    }

    pub fn is_first(self) -> Value<'c> {
        self.rank.equals(0)
    }

    pub fn is_first_of_column(self) -> Value<'c> {
        self.row.equals(0)
    }

    pub fn wait(self) {
        if self.team != Team::Thread {
            self.rank.code.barrier();
        }
    }

    /// Shares a range among the whole team.
    pub fn each(self, first: Value<'c>, end: Value<'c>, body: impl FnOnce(Value<'c>)) {
        let [rows, columns] = self.team.shape();
        (first.code).count(first + self.rank, end, rows * columns, body);
    }

    /// Shares a range among the threads of a column.
    pub fn each_row(self, first: Value<'c>, end: Value<'c>, body: impl FnOnce(Value<'c>)) {
        (first.code).count(first + self.row, end, self.team.shape()[0], body);
    }

    /// Every thread takes each step, so that `body` may [`combine`](Self::combine). It also learns whether
    /// its column is in the range.
    pub fn each_column(
        self,
        first: Value<'c>,
        end: Value<'c>,
        body: impl FnOnce(Value<'c>, Value<'c>),
    ) {
        first.code.count(first, end, self.team.shape()[1], |start| {
            let column = start + self.column;
            body(column, column.below(end));
        });
    }

    /// Merges the values of a column's threads. All get the same result, if `merge` is symmetric.
    pub fn combine<const N: usize>(
        self,
        values: [Value<'c>; N],
        merge: impl Fn([Value<'c>; N], [Value<'c>; N]) -> [Value<'c>; N],
    ) -> [Value<'c>; N] {
        (0..self.team.shape()[0].ilog2()).fold(values, |own, bit| {
            merge(
                own,
                own.map(|value| value.shuffle(Shuffle::Xor, 1_i64 << bit)),
            )
        })
    }

    pub fn sum(self, value: Value<'c>) -> Value<'c> {
        self.combine([value], |[own], [other]| [own + other])[0]
    }
}
