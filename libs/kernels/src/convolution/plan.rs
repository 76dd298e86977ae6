//! Picks the kernel for a correlation, and how far to split its sums among blocks.

use super::correlation::{Correlation, Role};
use super::direct;
use crate::element::Element;
use crate::matrix::{Matrix, Pointer};
use crate::parts;
use crate::product::{self, Abilities, Product, Tile};
use crate::scalar::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Direct,
    /// With the factor whose outer index gives the tile's rows.
    Tiled(Tile, Role),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub method: Method,
    /// Into how many parts each sum is cut, at most. A second kernel adds them up.
    pub splits: i64,
}

/// With fewer places or features in a group, nearly all of a tile is wasted. It still reads memory better than the
/// direct kernel, which counts once a single group has so many taps.
const NARROWEST: i64 = 4;
const MANY_TAPS: i64 = 64;
/// The largest grid's third axis.
const MOST_GROUPS: i64 = 0xffff;

impl Correlation {
    /// A product of the same sizes and types, with the result's contiguous side as its rows. It is only for planning.
    fn as_product(&self, is_by_features: bool) -> Product {
        let (mut size, depth) = ([self.place_count(), self.features.size], self.tap_count());
        size.rotate_left(usize::from(is_by_features));
        let matrix = |role: Role, size: [i64; 2]| {
            let element = self.operand(role).element.plain();
            Matrix::new(
                Pointer {
                    address: 0,
                    element,
                    indirect: false,
                },
                size,
                [1, size[0]],
            )
        };
        let [a, b] = [[size[0], depth], [depth, size[1]]].map(|size| matrix(Role::Image, size));
        let d = Matrix {
            element: self.summed_like(),
            ..matrix(Role::Result, size)
        };
        let scalars = [self.alpha, self.beta].map(|it| Scalar::constant(it, a.element));
        Product {
            allows_tf32: self.allows_tf32,
            ..Product::new(scalars, [a, b, d], self.groups.size)
        }
    }

    /// The result's type, if a product would sum it as this does.
    fn summed_like(&self) -> Element {
        let result = self.operand(Role::Result).element;
        if result.working() == self.working() {
            result
        } else {
            self.working()
        }
        .plain()
    }

    /// The tiles that serve these types on the device, whatever the sizes.
    pub fn tiles(&self, device: &Abilities) -> Vec<Tile> {
        self.as_product(false).tiles(device)
    }

    pub fn plan(&self, device: &Abilities) -> Plan {
        let narrowest = self.place_count().min(self.features.size);
        let suits_tiles =
            narrowest >= NARROWEST || (self.groups.size == 1 && self.tap_count() >= MANY_TAPS);
        if suits_tiles && self.tap_count() > 0 && self.groups.size <= MOST_GROUPS {
            let is_by_features = self.runs_along_features();
            let (is_transposed, plan) = self.as_product(is_by_features).plan_tiles(device);
            if let product::Method::Tiled(tile) = plan.method {
                let rows = if is_by_features == is_transposed {
                    Role::Image
                } else {
                    Role::Filter
                };
                return Plan {
                    method: Method::Tiled(tile, rows),
                    splits: plan.splits,
                };
            }
        }
        const THREADS_OF_MULTIPROCESSOR: i64 = 1024;
        const SHORTEST_SPLIT: i64 = 64;
        const MOST_SPLITS: i64 = 256;
        let threads =
            parts(self.place_count(), direct::PLACES) * self.features.size * self.groups.size;
        let wanted = device.multiprocessors * THREADS_OF_MULTIPROCESSOR / threads;
        let splits = wanted
            .min(self.tap_count() / SHORTEST_SPLIT)
            .clamp(1, MOST_SPLITS);
        Plan {
            method: Method::Direct,
            splits: 1 << splits.ilog2(),
        }
    }
}
