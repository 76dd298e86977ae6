//! Products and convolutions by a tuned library, where the device has one.

pub mod fourier;
#[cfg(target_os = "linux")]
mod hipblaslt;
#[cfg(target_os = "linux")]
mod miopen;
mod processor;
#[cfg(target_os = "linux")]
mod rocblas;
#[cfg(target_os = "linux")]
mod rocm;
#[cfg(target_os = "linux")]
mod search;

use crate::{Error, Queue, Result};
use cuda_types::CUdevice;
use library_kernels::convolution::{Convolution, Correlation};
use library_kernels::product::Product;
use library_kernels::tensor::Tensor;
use library_runtime::Driver;
use library_runtime::host_work::{self, Declined, HostWork, Outcome, Platform};

/// Set to `own`, this variable forces our own kernels.
const CHOICE: &str = "ZLUDA_BLAS";

/// How many parts each C is cut into, down and across.
type Parts = [i64; 2];

struct Provider {
    /// It is also told the device's number of multiprocessors.
    plan: fn(&Product, i64) -> std::result::Result<Parts, Declined>,
    run: unsafe fn(&Job, usize) -> Outcome,
}

#[derive(Clone, Copy)]
struct Job {
    provider: &'static Provider,
    product: Product,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    device: CUdevice,
    parts: Parts,
}

impl host_work::Job for Job {
    const NAME: &'static str = "zluda::matrix_product";

    unsafe fn run(&self, place: usize) -> Outcome {
        // SAFETY: the caller's promise, and the provider was chosen for this platform.
        unsafe { (self.provider.run)(self, place) }
    }
}

/// The device's providers, in the order in which they are asked.
#[derive(Default)]
pub struct Providers(Option<(HostWork, Vec<&'static Provider>)>);

impl Providers {
    /// For the thread's context.
    pub fn find(driver: &Driver) -> Result<Self> {
        match std::env::var(CHOICE).as_deref() {
            Ok("own") => return Ok(Self::default()),
            Ok("") | Err(_) => {}
            Ok(_) => {
                return Err(Error::NotInitialised(
                    "ZLUDA_BLAS is neither `own` nor unset",
                ));
            }
        }
        Ok(Self(HostWork::find(driver).map(|work| {
            let providers = match work.platform {
                Platform::Processor => vec![&processor::PROVIDER],
                #[cfg(target_os = "linux")]
                Platform::Hip { major, gpu } => {
                    Vec::from_iter(rocblas::serving(major, gpu.as_str()))
                }
                _ => Vec::new(),
            };
            (work, providers)
        })))
    }

    pub fn are_for_processor(&self) -> bool {
        self.0
            .as_ref()
            .is_some_and(|(work, _)| work.platform == Platform::Processor)
    }

    /// Whether their gain is worth a further pass over D. A processor's own code is far faster than kernels.
    /// A GPU's library gains little, so its sums must be long.
    pub fn repay_a_second_step(&self, product: &Product) -> bool {
        const LONG_SUM: i64 = 1024;
        let Product { a, d, scalars, .. } = product;
        let has_library = self.0.as_ref().is_some_and(|(_, list)| !list.is_empty());
        let suits_it = !a.indirect && !d.size.contains(&1) && scalars[0].address == 0;
        self.are_for_processor() || (has_library && suits_it && a.size[1] >= LONG_SUM)
    }

    /// Says whether a provider stored the convolution's sums in its result. It leaves the epilogue undone.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn sum_convolution(&self, queue: &Queue, convolution: &Convolution) -> Result<bool> {
        // MIOpen is built on rocBLAS, so that must serve the GPU too.
        #[cfg(target_os = "linux")]
        if let Some((work, providers)) = &self.0
            && matches!(work.platform, Platform::Hip { major: 7, .. })
            && !providers.is_empty()
        {
            return miopen::convolve(work, queue, convolution);
        }
        Ok(false)
    }

    /// Says whether a provider took the correlation, whose image is a part of this one.
    pub fn correlate(
        &self,
        queue: &Queue,
        correlation: &Correlation,
        image: &Tensor,
    ) -> Result<bool> {
        let Some((work, _)) = self.0.as_ref().filter(|_| self.are_for_processor()) else {
            return Ok(false);
        };
        let Ok(job) =
            processor::convolution::Job::plan(correlation, image, queue.device.multiprocessors)
        else {
            return Ok(false);
        };
        work.submit(queue.stream, &job, job.parts())?;
        Ok(true)
    }

    /// Says whether a provider took the product. Only products of dense matrices are offered, and on a GPU no
    /// products with a vector.
    pub fn multiply(&self, queue: &Queue, product: &Product) -> Result<bool> {
        if product.d.size.contains(&1) && !self.are_for_processor() {
            return Ok(false);
        }
        let operands = [&product.a, &product.b, &product.c, &product.d];
        let (Some((work, providers)), true) = (&self.0, operands.iter().all(|it| it.is_dense()))
        else {
            return Ok(false);
        };
        for &provider in providers {
            if let Ok(parts) = (provider.plan)(product, queue.device.multiprocessors)
                && let Ok(count) =
                    i32::try_from(product.batches.saturating_mul(parts[0] * parts[1]))
            {
                let job = Job {
                    provider,
                    product: *product,
                    device: queue.device.ordinal,
                    parts,
                };
                work.submit(queue.stream, &job, count.cast_unsigned())?;
                return Ok(true);
            }
        }
        #[cfg(target_os = "linux")]
        if let Platform::Hip { major, gpu } = &work.platform {
            return hipblaslt::multiply(work, *major, gpu.as_str(), queue, product);
        }
        Ok(false)
    }
}
