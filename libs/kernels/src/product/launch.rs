//! Turns a product and its plan into launches.

use super::frame::{Arguments, Frame, PARTIAL_ROWS, ProductForm};
use super::{Method, Plan, Product, Tile, combine, tiled, vector};
use crate::builder::Builder;
use crate::matrix::{Matrix, Pointer};
use crate::scalar::Scalar;
use crate::view::{Form, Layout};
use crate::{Kernel, Launch, parts};
use std::ffi::CStr;

/// The largest grid's third axis.
const MOST_BATCHES: i64 = 0xffff;
/// Splits start at multiples of this, which keeps a vector's pieces aligned.
const VECTOR_GRAIN: i64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Body {
    Tiled(Tile),
    Vector { threads: i64 },
    Combine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProductKernel {
    body: Body,
    form: ProductForm,
}

impl Kernel for ProductKernel {
    type Arguments = Arguments;

    fn name(&self) -> &'static CStr {
        match self.body {
            Body::Tiled(_) => c"product",
            Body::Vector { .. } => c"product_with_vector",
            Body::Combine => c"sum_of_splits",
        }
    }

    fn block(&self) -> [u32; 2] {
        let threads = match self.body {
            Body::Tiled(tile) => tile.threads(),
            Body::Vector { threads } => threads,
            Body::Combine => combine::THREADS,
        };
        [threads as u32, 1]
    }

    fn write(&self, code: &Builder) {
        let frame = Frame {
            code,
            form: &self.form,
        };
        match &self.body {
            Body::Tiled(tile) => tiled::write(frame, tile),
            Body::Vector { threads } => vector::write(frame, *threads),
            Body::Combine => combine::write(frame),
        }
    }
}

impl Product {
    /// The scratch memory for sums that are split so many ways.
    pub fn partial_bytes(&self, splits: i64) -> i64 {
        let [rows, columns] = self.d.size;
        let of_column = parts(rows, PARTIAL_ROWS) * PARTIAL_ROWS * self.sum_element().bytes();
        [columns, self.batches, splits]
            .into_iter()
            .fold(of_column, i64::saturating_mul)
    }

    /// If the plan splits sums, `partials` is the address of that scratch memory, a multiple of 16.
    pub fn launches(
        &self,
        plan: Plan,
        partials: u64,
    ) -> impl Iterator<Item = Launch<ProductKernel>> {
        let firsts = (0..self.batches).step_by(MOST_BATCHES as usize);
        firsts.flat_map(move |first| {
            let part = self.of_batches(first, MOST_BATCHES.min(self.batches - first));
            part.launches_in_one_grid(plan, partials)
                .into_iter()
                .flatten()
        })
    }

    fn launches_in_one_grid(
        &self,
        plan: Plan,
        partials: u64,
    ) -> [Option<Launch<ProductKernel>>; 2] {
        let (form, mut arguments) = (ProductForm::of(self), Arguments::of(self));
        let ([rows, columns], depth) = (self.d.size, self.a.size[1].max(1));
        let (body, blocks, grain) = match plan.method {
            Method::Tiled(tile) => {
                let blocks = parts(rows, tile.size()[0]) * parts(columns, tile.size()[1]);
                (Body::Tiled(tile), blocks, tile.depth(self.a.element))
            }
            Method::Vector { threads, sharers } => {
                arguments.sharer_bits = sharers.ilog2() as i32;
                let of_block = vector::rows(form.factors[0]) * threads / sharers;
                (
                    Body::Vector { threads },
                    parts(rows, of_block),
                    VECTOR_GRAIN,
                )
            }
        };
        arguments.split_depth = parts(parts(depth, plan.splits), grain) * grain;
        let splits = parts(depth, arguments.split_depth);
        (arguments.splits, arguments.partials) = (splits as i32, partials);
        let first = self.launch(ProductKernel { body, form }, [blocks, splits], arguments);
        [
            Some(first),
            (splits > 1).then(|| self.combining(splits, partials)),
        ]
    }

    fn launch(
        &self,
        kernel: ProductKernel,
        [x, y]: [i64; 2],
        arguments: Arguments,
    ) -> Launch<ProductKernel> {
        // The driver refuses a grid that is too large.
        let grid = [x, y, self.batches].map(|size| size.try_into().unwrap_or(u32::MAX));
        Launch {
            kernel,
            grid,
            arguments,
        }
    }

    fn combining(&self, splits: i64, partials: u64) -> Launch<ProductKernel> {
        let (mut form, mut arguments) = (ProductForm::of(self), Arguments::of(self));
        // One kernel serves factors of all layouts.
        form.factors = form.factors.map(|it| Form {
            layout: Layout::Dense,
            ..it
        });
        (arguments.splits, arguments.partials) = (splits as i32, partials);
        let blocks = parts(self.d.size[0] * self.d.size[1], combine::THREADS);
        self.launch(
            ProductKernel {
                body: Body::Combine,
                form,
            },
            [blocks, 1],
            arguments,
        )
    }

    /// The same work in two steps: a plain product into `partial_bytes(1)` of scratch memory, and a launch that
    /// finishes it. The first reads A and B whatever alpha is.
    pub fn in_two_steps(&self, address: u64) -> Option<(Self, Launch<ProductKernel>)> {
        let (element, [rows, columns]) = (self.sum_element(), self.d.size);
        let leading = parts(rows, PARTIAL_ROWS) * PARTIAL_ROWS;
        let pointer = Pointer {
            address,
            element,
            indirect: false,
        };
        let sums =
            Matrix::new(pointer, self.d.size, [1, leading]).with_batch_step(leading * columns);
        let scalars = [1.0, 0.0].map(|value| Scalar::constant(value, element));
        let plain = Self::new(scalars, [self.a, self.b, sums], self.batches);
        let fits = self.batches <= MOST_BATCHES && self.partial_bytes(1) <= i32::MAX.into();
        fits.then(|| (plain, self.combining(1, address)))
    }
}
