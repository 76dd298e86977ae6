//! Where a network's weights lie in one array: first each pass's matrices, then each pass's biases, with no gaps.

use super::{Network, rows};
use library_kernels::tensor::Tensor;

/// Those of a pass. A matrix has a row for each unit of each gate in turn, and a bias is one row.
#[derive(Clone, Copy)]
pub struct Weights {
    pub input: Option<Tensor>,
    pub recurrent: Tensor,
    pub projection: Option<Tensor>,
    pub biases: [Option<Tensor>; 2],
}

impl Network {
    /// The columns of a layer's matrix for its input, and the rows of its projection.
    fn optional_sizes(&self, layer: i64) -> [i64; 2] {
        let skips = self.skips_input && layer == 0;
        [
            i64::from(!skips) * self.width_into(layer),
            i64::from(self.projects()) * self.projected,
        ]
    }

    /// The elements in the matrices of so many passes, and in their biases.
    fn elements_of(&self, passes: i64) -> [i64; 2] {
        let [first, later] = [0, 1].map(|layer| {
            let [columns, projected] = self.optional_sizes(layer);
            self.gate_width() * (columns + self.projected) + projected * self.hidden
        });
        let in_first_layer = passes.min(self.directions);
        let biases = self.has_biases.iter().filter(|has| **has).count() as i64;
        [
            in_first_layer * first + (passes - in_first_layer) * later,
            passes * biases * self.gate_width(),
        ]
    }

    pub fn weight_bytes(&self) -> usize {
        let [matrices, biases] = self.elements_of(self.layers * self.directions);
        ((matrices + biases) * self.element.bytes()) as usize
    }

    pub fn weights(&self, address: u64, pass: i64) -> Weights {
        let [mut matrices, biases] = self.elements_of(pass);
        let mut biases = biases + self.elements_of(self.layers * self.directions)[0];
        let take = |next: &mut i64, count: i64, width: i64| {
            let start = address.wrapping_add_signed(*next * self.element.bytes());
            *next += count * width;
            rows(start, self.element, count, width)
        };
        let present = |tensor: Tensor| (!tensor.is_empty()).then_some(tensor);
        let ([columns, projected], gates) = (
            self.optional_sizes(pass / self.directions),
            self.gate_width(),
        );
        Weights {
            input: present(take(&mut matrices, gates, columns)),
            recurrent: take(&mut matrices, gates, self.projected),
            projection: present(take(&mut matrices, projected, self.hidden)),
            biases: self
                .has_biases
                .map(|has| present(take(&mut biases, has.into(), gates))),
        }
    }
}
