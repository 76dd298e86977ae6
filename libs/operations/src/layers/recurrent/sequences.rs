//! The lengths of a batch's samples, and the moves between a program's layout and packed rows.

use super::{Series, rows};
use crate::{Queue, Result};
use library_kernels::element::Real;
use library_kernels::layers::recurrent::{Listed, Repack};
use library_kernels::sweep::{INTEGERS, Operand, Sweep};
use library_kernels::tensor::Tensor;
use std::cell::Cell;
use std::cmp::Reverse;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Padded, with a step's samples adjacent.
    ByStep,
    /// The lengths do not rise.
    Packed,
    /// Padded, with a sample's steps adjacent.
    BySample,
}

#[derive(PartialEq, Eq)]
pub struct Sequences {
    pub order: Order,
    pub lengths: Vec<i64>,
    /// The first packed row of each step, and then the count of rows.
    starts: Vec<i64>,
}

impl Sequences {
    /// No length is negative, or above `steps`.
    pub fn new(order: Order, steps: i64, lengths: Vec<i64>) -> Self {
        let mut ending = vec![0; steps as usize + 1];
        lengths
            .iter()
            .for_each(|&length| ending[length as usize] += 1);
        let (mut live, mut next) = (lengths.len() as i64, 0);
        let starts = ending.iter().map(|ended| {
            live -= ended;
            next += live;
            next - live
        });
        let starts = starts.collect();
        Self {
            order,
            lengths,
            starts,
        }
    }

    pub fn steps(&self) -> i64 {
        self.starts.len() as i64 - 1
    }

    pub fn samples(&self) -> i64 {
        self.lengths.len() as i64
    }

    pub(super) fn rows(&self) -> i64 {
        self.starts[self.starts.len() - 1]
    }

    /// Memory for a padded layout does not depend on the lengths, since programs ask for it with other ones.
    pub(super) fn most_rows(&self) -> i64 {
        match self.order {
            Order::Packed => self.rows(),
            _ => self.steps() * self.samples(),
        }
    }

    /// The first row and the count of rows of each step that has any.
    pub(super) fn blocks(&self, is_reversed: bool) -> Vec<[i64; 2]> {
        let blocks = self
            .starts
            .windows(2)
            .map(|ends| [ends[0], ends[1] - ends[0]]);
        let mut blocks = Vec::from_iter(blocks.filter(|block| block[1] > 0));
        if is_reversed {
            blocks.reverse();
        }
        blocks
    }

    /// Whether the program's arrays are packed rows already.
    fn are_packed(&self) -> bool {
        let is_one_line = self.steps() == 1 || self.samples() == 1;
        self.rows() == self.most_rows() && (self.order != Order::BySample || is_one_line)
    }

    pub(super) fn table_words(&self) -> i64 {
        self.steps() + 1 + self.samples()
    }

    /// The starts, and then each sample's rank by length.
    fn table(&self) -> Vec<i64> {
        let mut order = Vec::from_iter(0..self.lengths.len());
        order.sort_by_key(|&sample| Reverse(self.lengths[sample]));
        let mut ranks = vec![0; order.len()];
        (0..)
            .zip(order)
            .for_each(|(rank, sample)| ranks[sample] = rank);
        [&self.starts[..], &ranks].concat()
    }
}

pub(super) struct Packer<'a> {
    queue: &'a Queue,
    sequences: &'a Sequences,
    /// The address of the sequences' table, which is written when it is first needed.
    table: u64,
    has_table: Cell<bool>,
}

impl<'a> Packer<'a> {
    pub fn new(queue: &'a Queue, sequences: &'a Sequences, table: u64) -> Self {
        Self {
            queue,
            sequences,
            table,
            has_table: Cell::new(false),
        }
    }

    /// The packed rows for the program's array: that array if it is such, and else `spare`.
    pub fn rows_for(&self, address: u64, spare: Tensor) -> Tensor {
        if self.sequences.are_packed() {
            spare.at(address)
        } else {
            spare
        }
    }

    /// Like `rows_for`, and fills them.
    pub fn pack(&self, address: u64, spare: Tensor) -> Result<Tensor> {
        if !self.sequences.are_packed() {
            let padded = self.padded(address, spare)?;
            self.queue
                .sweep(self.repacking(padded, spare)?.inputs([padded]))?;
        }
        Ok(self.rows_for(address, spare))
    }

    /// Takes what `rows_for` gave.
    pub fn unpack(&self, packed: Tensor, series: Series) -> Result {
        if self.sequences.are_packed() {
            return Ok(());
        }
        let padded = self.padded(series.address, packed)?;
        (self.queue).sweep(
            self.repacking(padded, packed)?
                .numbers([series.padding])
                .output(padded),
        )
    }

    /// States move like the first step.
    pub fn pack_states(&self, given: Tensor, own: Tensor) -> Result {
        if self.sequences.are_packed() {
            return self.queue.assign(given, own, [1.0, 0.0]);
        }
        let padded = one_step(given)?;
        self.queue
            .sweep(self.repacking(padded, own)?.inputs([padded]))
    }

    pub fn unpack_states(&self, own: Tensor, given: Tensor, padding: f64) -> Result {
        if self.sequences.are_packed() {
            return self.queue.assign(own, given, [1.0, 0.0]);
        }
        let padded = one_step(given)?;
        self.queue.sweep(
            self.repacking(padded, own)?
                .numbers([padding])
                .output(padded),
        )
    }

    /// By step, sample and unit.
    fn padded(&self, address: u64, like: Tensor) -> Result<Tensor> {
        let (steps, samples, width) = (
            self.sequences.steps(),
            self.sequences.samples(),
            like.sizes[1],
        );
        Ok(match self.sequences.order {
            Order::BySample => {
                Tensor::packed(address, like.element, &[samples, steps, width])?.transposed(0, 1)
            }
            _ => Tensor::packed(address, like.element, &[steps, samples, width])?,
        })
    }

    fn repacking(&self, padded: Tensor, packed: Tensor) -> Result<Sweep<Repack>> {
        let words = |first: i64, sizes: &[i64]| {
            Tensor::packed(self.table + 4 * first as u64, Real::I32, sizes)
        };
        if !self.has_table.replace(true) {
            for (first, part) in (0..)
                .step_by(INTEGERS)
                .zip(self.sequences.table().chunks(INTEGERS))
            {
                let target = words(first, &[part.len() as i64])?;
                let sweep = Sweep::over(Listed, target).inputs([Operand::coordinate(0)]);
                self.queue
                    .sweep(sweep.integers(part.iter().copied()).output(target))?;
            }
        }
        let ([steps, samples, width], real) =
            ([0, 1, 2].map(|axis| padded.sizes[axis]), packed.element);
        let ranks = words(self.sequences.steps() + 1, &[1, samples])?;
        let first_row = Operand::addresses(one_step(rows(packed.address, real, 1, width))?);
        let sweep = Sweep::over(Repack { packed: real }, padded);
        let sweep = sweep.inputs([words(0, &[steps])?, words(1, &[steps])?, ranks]);
        Ok(sweep.inputs([first_row]).integers([width * real.bytes()]))
    }
}

fn one_step(matrix: Tensor) -> Result<Tensor> {
    Ok(Tensor::packed(
        matrix.address,
        matrix.element,
        &[1, matrix.sizes[0], matrix.sizes[1]],
    )?)
}
