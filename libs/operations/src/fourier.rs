//! Plans and runs a Fourier transform.

use crate::providers::fourier::processor;
use crate::{Device, Error, Queue, Result};
use library_kernels::fourier::{Addresses, Domain, Fourier, Limits, Step, Sweep};
use library_kernels::product::Abilities;
use library_runtime::host_work::{HostWork, Platform};

/// Set to `own`, this variable forces our own kernels.
const CHOICE: &str = "ZLUDA_FFT";

/// What runs a device's transforms.
pub enum FourierEngine {
    Kernels(Abilities),
    Processor(HostWork),
}

impl FourierEngine {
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
        Ok(match work {
            Some(work) if work.platform == Platform::Processor => Self::Processor(work),
            _ => Self::Kernels(device.abilities),
        })
    }

    /// A plan holds nothing on the device.
    pub fn plan(self, fourier: &Fourier, is_in_place: bool) -> Result<FourierPlan> {
        let (sweeps, between) = fourier.sweeps(is_in_place);
        let mut scratch_bytes = between;
        let route = match self {
            Self::Processor(work) => Route::Processor(work, sweeps),
            Self::Kernels(abilities) => {
                let mut all = Vec::new();
                for sweep in sweeps {
                    let steps = sweep.steps(Limits::new(&abilities, fourier.real), between);
                    let (steps, end) =
                        steps.ok_or(Error::Unsupported("a transform of so many numbers"))?;
                    all.extend(steps);
                    scratch_bytes = scratch_bytes.max(end);
                }
                Route::Kernels(all)
            }
        };
        Ok(FourierPlan {
            domain: fourier.domain,
            route,
            scratch_bytes: scratch_bytes as usize,
        })
    }
}

enum Route {
    Kernels(Vec<Step>),
    Processor(HostWork, Vec<Sweep>),
}

pub struct FourierPlan {
    domain: Domain,
    route: Route,
    /// What a call takes from its queue.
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
            Route::Processor(work, sweeps) => sweeps.iter().try_for_each(|&sweep| {
                let job =
                    processor::Job::new(sweep, addresses, is_inverse, self.device.multiprocessors);
                Ok(work.submit(self.stream, &job, job.parts)?)
            }),
        }
    }
}
