//! The loss of connectionist temporal classification, and its gradient.

use super::step;
use crate::{Queue, Result};
use library_kernels::Launch;
use library_kernels::element::Real;
use library_kernels::layers::arithmetic::{Operate, Operator};
use library_kernels::layers::ctc::{Lattice, LatticeArguments, PathGradient, StartGradient};
use library_kernels::sweep::{Operand, Sweep};
use library_kernels::tensor::Tensor;

/// A sample that no path explains costs 0, and has no gradient.
#[derive(Clone, Copy)]
pub struct Ctc {
    /// By frame, sample and class, in single or double precision.
    pub scores: Tensor,
    /// Else the scores are chances already.
    pub applies_softmax: bool,
    pub most_labels: i64,
    /// Whether frames that have no gradient get zeros.
    pub zeroes_the_rest: bool,
}

impl Ctc {
    fn lattice_sizes(&self) -> [i64; 3] {
        [
            self.scores.sizes[1],
            self.scores.sizes[0],
            2 * self.most_labels + 1,
        ]
    }

    pub fn scratch_bytes(&self) -> usize {
        let [samples, frames, places] = self.lattice_sizes().map(|it| it as usize);
        // Softmax takes at most as much again as its result.
        let of_a_frame = 2 * (places + self.scores.sizes[2] as usize) + 8;
        (samples * frames)
            .saturating_mul(of_a_frame * self.scores.element.bytes() as usize)
            .saturating_add(4096)
    }
}

impl Queue {
    /// `lists` has the addresses of the words for all labels, and for each sample's counts of labels and frames.
    pub fn ctc_loss(
        &self,
        ctc: &Ctc,
        lists: [u64; 3],
        costs: u64,
        gradient: Option<Tensor>,
    ) -> Result {
        let (scores, real, [labels, label_counts, frame_counts]) =
            (ctc.scores, ctc.scores.element, lists);
        let ([samples, frames, places], classes) = (ctc.lattice_sizes(), scores.sizes[2]);
        let (_room, [chances]) = self.temporaries(real, scores.sizes())?;
        if ctc.applies_softmax {
            self.softmax(true, &[frames, samples, 1], scores, chances.into())?;
        } else {
            let logarithm = Operate {
                operator: Operator::Logarithm,
                keeps_nan: true,
            };
            self.sweep(
                Sweep::over(logarithm, scores)
                    .inputs([scores])
                    .numbers([1.0])
                    .output(chances),
            )?;
        }
        let (_room, [lattices]) = self.temporaries(real, &[2 * samples, frames, places])?;
        let (_room, [records]) = self.temporaries(Real::I32, &[1, samples, 2])?;
        self.launch(&Launch {
            kernel: Lattice(real),
            grid: [samples as u32, 1 + u32::from(gradient.is_some()), 1],
            arguments: LatticeArguments {
                chances: chances.address,
                labels,
                label_counts,
                frame_counts,
                costs,
                lattice: lattices.address,
                records: records.address,
                frames,
                samples,
                classes,
                places,
            },
        })?;
        let Some(gradient) = gradient else {
            return Ok(());
        };

        let [starts, explained] = [0, 1].map(|at| records.sliced(2, at, 1, 1));
        let start = StartGradient {
            zeroes_the_rest: ctc.zeroes_the_rest,
        };
        // The first input orders the axes.
        let sweep = Sweep::over(start, scores).inputs([chances, explained]);
        self.sweep(sweep.inputs([Operand::coordinate(0), Operand::addresses(gradient)]))?;

        let path = PathGradient {
            follows_softmax: ctc.applies_softmax,
        };
        let by_sample = |address, real| Tensor::packed(address, real, &[1, samples, 1]);
        let of_sample = [
            starts,
            explained,
            by_sample(label_counts, Real::I32)?,
            by_sample(costs, real)?,
        ];
        let [forward, backward] =
            [0, samples].map(|first| lattices.sliced(0, first, samples, 1).transposed(0, 1));
        let rows = [forward, backward, chances, gradient]
            .map(|it| Operand::addresses(it).fixed_along([2]));
        let sweep = Sweep::new(path, real, &[frames, samples, ctc.most_labels + 1]);
        let sweep = sweep
            .inputs([0, 2].map(Operand::coordinate))
            .inputs(of_sample)
            .inputs(rows);
        self.sweep(sweep.integers([labels as i64, classes, step(gradient, 2)]))
    }
}
