//! Plans and runs a Fourier transform.

use crate::providers::fourier::processor;
#[cfg(target_os = "linux")]
use crate::providers::fourier::rocfft;
use crate::{Device, Error, Queue, Result};
use library_kernels::fourier::{Addresses, Domain, Fourier, Limits, Step};
use library_kernels::product::Abilities;
use library_runtime::host_work::{HostWork, Platform};

/// Set to `own`, this variable forces our own kernels.
const CHOICE: &str = "ZLUDA_FFT";

/// What runs a device's transforms.
pub struct FourierEngine {
    abilities: Abilities,
    /// The way to a provider.
    work: Option<HostWork>,
}

impl FourierEngine {
    /// Only our own kernels.
    pub fn kernels(abilities: Abilities) -> Self {
        Self {
            abilities,
            work: None,
        }
    }

    /// The best for the device of the thread's context.
    pub fn find(device: &Device) -> Result<Self> {
        let work = match std::env::var(CHOICE).as_deref() {
            Ok("own") => None,
            Ok("") | Err(_) => HostWork::find(device.driver),
            Ok(_) => {
                return Err(Error::NotInitialised(
                    "ZLUDA_FFT is neither `own` nor unset",
                ));
            }
        };
        Ok(Self {
            abilities: device.abilities,
            work,
        })
    }

    /// A plan holds nothing on the device.
    pub fn plan(self, fourier: &Fourier, is_in_place: bool) -> Result<FourierPlan> {
        let (sweeps, between) = fourier.sweeps(is_in_place);
        let (route, scratch_bytes) = match self.work {
            Some(work) if work.platform == Platform::Processor => {
                let (stages, bytes) = joined(
                    sweeps
                        .iter()
                        .map(|&it| processor::stages(it, between))
                        .collect(),
                );
                (Route::Processor(work, stages), bytes)
            }
            _ => {
                let limits = Limits::new(&self.abilities, fourier.real);
                let steps: Option<_> = sweeps.iter().map(|it| it.steps(limits, between)).collect();
                let (steps, bytes) =
                    joined(steps.ok_or(Error::Unsupported("a transform of so many numbers"))?);
                (Route::Kernels(steps), bytes)
            }
        };
        Ok(FourierPlan {
            domain: fourier.domain,
            route,
            #[cfg(target_os = "linux")]
            rocfft: self.work.and_then(|work| match work.platform {
                Platform::Hip { major, .. } => {
                    Some((work, rocfft::Transform::new(major, fourier)?))
                }
                _ => None,
            }),
            scratch_bytes: scratch_bytes as usize,
        })
    }
}

/// The work of all sweeps, and the most scratch memory that any of them needs.
fn joined<T>(sweeps: Vec<(Vec<T>, i64)>) -> (Vec<T>, i64) {
    let bytes = sweeps.iter().map(|it| it.1).max().unwrap_or(0);
    (sweeps.into_iter().flat_map(|it| it.0).collect(), bytes)
}

enum Route {
    Kernels(Vec<Step>),
    Processor(HostWork, Vec<processor::Stage>),
}

pub struct FourierPlan {
    domain: Domain,
    route: Route,
    /// It is asked first.
    #[cfg(target_os = "linux")]
    rocfft: Option<(HostWork, rocfft::Transform)>,
    /// What our own code takes from a call's queue.
    pub scratch_bytes: usize,
}

impl Queue {
    /// Both arrays are aligned to a complex number. A real transform has only one direction.
    pub fn fourier(
        &self,
        plan: &FourierPlan,
        [input, output]: [u64; 2],
        is_inverse: bool,
    ) -> Result {
        let is_inverse = match plan.domain {
            Domain::Complex => is_inverse,
            real => real == Domain::ToReal,
        };
        #[cfg(target_os = "linux")]
        if let Some((work, transform)) = &plan.rocfft
            && transform.submit(work, self, [input, output], is_inverse)?
        {
            return Ok(());
        }
        let scratch = (plan.scratch_bytes > 0)
            .then(|| self.scratch(plan.scratch_bytes))
            .transpose()?;
        let addresses = Addresses {
            input,
            output,
            scratch: scratch.as_ref().map_or(0, |it| it.address),
        };
        match &plan.route {
            Route::Kernels(steps) => {
                (steps.iter()).try_for_each(|step| self.launch(&step.launch(addresses, is_inverse)))
            }
            Route::Processor(work, stages) => stages.iter().try_for_each(|&stage| {
                let job =
                    processor::Job::new(stage, addresses, is_inverse, self.device.multiprocessors);
                Ok(work.submit(self.stream, &job, job.parts)?)
            }),
        }
    }
}
