//! Turns a correlation into launches.

use super::correlation::{Correlation, Role};
use super::digits::Digits;
use super::direct;
use super::frame::{Arguments, Form};
use crate::builder::Builder;
use crate::{Kernel, Launch, parts};
use std::array::from_fn;
use std::ffi::CStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Body {
    Direct,
    Combine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConvolutionKernel {
    body: Body,
    form: Form,
}

impl Kernel for ConvolutionKernel {
    type Arguments = Arguments;

    fn name(&self) -> &'static CStr {
        match self.body {
            Body::Direct => c"direct_convolution",
            Body::Combine => c"convolution_sum_of_splits",
        }
    }

    fn block(&self) -> [u32; 2] {
        [direct::THREADS as u32, 1]
    }

    fn write(&self, code: &Builder) {
        match self.body {
            Body::Direct => direct::write(code, &self.form),
            Body::Combine => direct::write_combining(code, &self.form),
        }
    }
}

impl Correlation {
    /// It must [fit the kernels](Self::fits_kernels).
    pub fn launches(&self) -> Vec<Launch<ConvolutionKernel>> {
        let mut arguments = Arguments::of(self);
        let spacing = parts(self.place_count(), direct::PLACES);
        let sizes = [spacing, self.features.size, self.groups.size, 1];
        let steps = [self.places[0], self.features, self.groups, self.taps[0]]
            .map(|it| it.step(Role::Result).abs());
        let mut order = [0, 1, 2, 3];
        order.sort_by_key(|&at| steps[at]);
        arguments.threads =
            Digits::new(order.map(|at| (sizes[at], from_fn(|which| i64::from(which == at)))));
        arguments.spacing = spacing as i32;
        let _ = (Body::Combine, Form::finishing);
        vec![Launch {
            kernel: ConvolutionKernel {
                body: Body::Direct,
                form: Form::of(self),
            },
            grid: [parts(sizes.iter().product(), direct::THREADS) as u32, 1, 1],
            arguments,
        }]
    }
}
