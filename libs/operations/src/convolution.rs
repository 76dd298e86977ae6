//! Runs a convolution.

use crate::{Error, Queue, Result, require};
use library_kernels::convolution::{Convolution, Correlation, Plan};
use library_kernels::product::Activation;
use library_kernels::tensor::Tensor;

impl Queue {
    pub fn convolve(&self, convolution: &Convolution) -> Result {
        convolution.check()?;
        if !convolution.is_supported() {
            return Err(Error::Unsupported(
                "a convolution with these types or this activation",
            ));
        }
        let [image, filter, result] = convolution.tensors();
        if result.is_empty() {
            return Ok(());
        }
        let factor = |it| (convolution.alpha != 0.0).then_some(it);
        let addend = convolution.addend.filter(|_| convolution.beta != 0.0);
        let used = [
            factor(image),
            factor(filter),
            Some(result),
            addend,
            convolution.bias,
        ];
        for tensor in used.iter().flatten().filter(|it| !it.is_empty()) {
            require(tensor.address != 0, "a pointer to a tensor is null")?;
            let is_aligned = tensor.address.is_multiple_of(tensor.element.bytes() as u64);
            require(
                is_aligned,
                "a pointer to a tensor is not aligned for its type",
            )?;
        }
        let mut rest = *convolution;
        if rest.alpha != 0.0
            && rest.beta == 0.0
            && self.device.providers.sum_convolution(self, convolution)?
        {
            if rest.alpha == 1.0 && rest.bias.is_none() && rest.activation == Activation::None {
                return Ok(());
            }
            (rest.alpha, rest.beta, rest.addend) = (0.0, rest.alpha, None);
        }
        rest.correlations()
            .try_for_each(|it| self.correlate(&it, &image))
    }

    fn correlate(&self, correlation: &Correlation, image: &Tensor) -> Result {
        if !correlation.fits_kernels() {
            return correlation
                .halves()
                .iter()
                .try_for_each(|half| self.correlate(half, image));
        }
        if self.device.providers.correlate(self, correlation, image)? {
            return Ok(());
        }
        self.correlate_as(correlation, correlation.plan(&self.device.abilities))
    }

    /// Runs a correlation that fits our own kernels, with no checks.
    pub fn correlate_as(&self, correlation: &Correlation, mut plan: Plan) -> Result {
        // Scratch memory only saves time, so a device whose memory is full does without.
        let room = |bytes: i64| {
            (bytes > 0)
                .then(|| self.scratch(bytes as usize).ok())
                .flatten()
        };
        let (filter, partials) = (
            room(correlation.packed_filter_bytes(plan)),
            room(correlation.partial_bytes(plan)),
        );
        if partials.is_none() {
            plan.splits = 1;
        }
        let [of_filter, of_partials] =
            [&filter, &partials].map(|it| it.as_ref().map(|it| it.address));
        let launches = correlation.launches(plan, of_filter, of_partials.unwrap_or(0));
        launches.iter().try_for_each(|launch| self.launch(launch))
    }
}
