//! Dense complex transforms by AMD's rocFFT. Real ones stay with our kernels, since rocFFT may overwrite their input.
//!
//! It compiles its kernels when it plans, which can fail and can be done only from host work. So the first
//! transform of each shape is planned on an idle stream of ours.

use crate::providers::rocm::{self, Owned, SUCCESS, functions};
use crate::{Queue, Result};
use cuda_types::CUdevice;
use library_kernels::element::Real;
use library_kernels::fourier::{Domain, Fourier};
use library_runtime::host_work::{HostWork, Job, Outcome};
use parking_lot::Mutex;
use std::sync::{Arc, OnceLock};

const OVERRIDE: &str = "ZLUDA_ROCFFT_LIBRARY";
/// Each holds tables in the device's memory.
const MOST_PLANS: usize = 64;

type Object = usize;
type Address = u64;

functions! {
    hipRuntimeGetVersion(*mut u32);
    rocfft_setup();
    rocfft_plan_create(*mut Object, u32, u32, u32, usize, *const usize, usize, Object);
    rocfft_plan_destroy(Object);
    rocfft_plan_get_work_buffer_size(Object, *mut usize);
    rocfft_execution_info_create(*mut Object);
    rocfft_execution_info_destroy(Object);
    rocfft_execution_info_set_stream(Object, usize);
    rocfft_execution_info_set_work_buffer(Object, Address, usize);
    rocfft_execute(Object, *mut Address, *mut Address, Object);
}

/// The library, if it is installed and built for this major version of HIP. Its name is the same for all.
fn serving(hip_version: u32) -> Option<&'static Api> {
    static API: OnceLock<Option<Api>> = OnceLock::new();
    let open = || {
        let (api, mut version) = (Api::load(rocm::open("librocfft.so.0", OVERRIDE)?)?, 0);
        // SAFETY: the first is the function of the HIP that it links, and writes one number.
        let is_ready = unsafe {
            (api.hipRuntimeGetVersion)(&raw mut version) == SUCCESS
                && version / 10_000_000 == hip_version
                && (api.rocfft_setup)() == SUCCESS
        };
        is_ready.then_some(api)
    };
    API.get_or_init(open).as_ref()
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    device: CUdevice,
    /// The innermost first.
    lengths: [usize; 3],
    rank: usize,
    batch: usize,
    is_double: bool,
    is_in_place: bool,
    is_inverse: bool,
}

struct Plan {
    object: Owned,
    work_bytes: usize,
}

/// What planning gave for each shape, with the most recently used last.
static PLANS: Mutex<Vec<(Shape, Option<Arc<Plan>>)>> = Mutex::new(Vec::new());

fn known(shape: Shape) -> Option<Option<Arc<Plan>>> {
    let mut plans = PLANS.lock();
    let at = plans.iter().position(|it| it.0 == shape)?;
    plans[at..].rotate_left(1);
    plans.last().map(|it| it.1.clone())
}

/// A transform that rocFFT may take. As host work, it only plans.
#[derive(Clone, Copy)]
pub struct Transform {
    api: &'static Api,
    shape: Shape,
}

impl Transform {
    pub fn new(hip_version: u32, fourier: &Fourier) -> Option<Self> {
        let (mut lengths, mut rank, mut step) = ([1; 3], 0, 1);
        for axis in fourier.axes.iter().rev().filter(|it| it.size > 1) {
            (axis.steps == [step; 2]).then_some(())?;
            (lengths[rank], rank, step) = (axis.size as usize, rank + 1, step * axis.size);
        }
        let is_dense = fourier.batch.size == 1 || fourier.batch.steps == [step; 2];
        let takes_type =
            fourier.domain == Domain::Complex && matches!(fourier.real, Real::F32 | Real::F64);
        (is_dense && takes_type && rank > 0).then_some(())?;
        let shape = Shape {
            device: 0,
            lengths,
            rank,
            batch: fourier.batch.size as usize,
            is_double: fourier.real == Real::F64,
            is_in_place: false,
            is_inverse: false,
        };
        serving(hip_version).map(|api| Self { api, shape })
    }

    /// Says whether the library took it.
    pub fn submit(
        mut self,
        work: &HostWork,
        queue: &Queue,
        arrays: [Address; 2],
        is_inverse: bool,
    ) -> Result<bool> {
        self.shape = Shape {
            device: queue.device.ordinal,
            is_in_place: arrays[0] == arrays[1],
            is_inverse,
            ..self.shape
        };
        if known(self.shape).is_none() {
            rocm::ask(work, queue, &self, || known(self.shape).is_some())?;
        }
        let Some(work_bytes) = known(self.shape).flatten().map(|it| it.work_bytes) else {
            return Ok(false);
        };
        // Our own kernels may need less.
        let Ok(scratch) = (work_bytes > 0)
            .then(|| queue.scratch(work_bytes))
            .transpose()
        else {
            return Ok(false);
        };
        let work_area = scratch.as_ref().map(|it| (it.address, work_bytes));
        work.submit(
            queue.stream,
            &Execution {
                transform: self,
                arrays,
                work_area,
            },
            1,
        )?;
        Ok(true)
    }

    fn create(self) -> Option<Plan> {
        let (Self { api, shape }, mut work_bytes) = (self, 0);
        // The header's enums count from 0: in place, forward and single precision come first.
        let [placement, direction, precision] =
            [!shape.is_in_place, shape.is_inverse, shape.is_double].map(u32::from);
        // SAFETY: each call gets the library's own object, or a place for its answer.
        unsafe {
            let (create, lengths) = (api.rocfft_plan_create, shape.lengths.as_ptr());
            let create = |out| {
                create(
                    out,
                    placement,
                    direction,
                    precision,
                    shape.rank,
                    lengths,
                    shape.batch,
                    0,
                )
            };
            let object = Owned::new(api.rocfft_plan_destroy, create)?;
            let status = (api.rocfft_plan_get_work_buffer_size)(object.0, &raw mut work_bytes);
            (status == SUCCESS).then_some(Plan { object, work_bytes })
        }
    }

    /// A graph may ask again for a plan that was dropped.
    fn plan(self) -> Option<Arc<Plan>> {
        known(self.shape).unwrap_or_else(|| {
            let (plan, mut plans) = (self.create().map(Arc::new), PLANS.lock());
            if plans.len() == MOST_PLANS {
                // Freeing its tables waits for the work that uses them.
                plans.remove(0);
            }
            plans.push((self.shape, plan.clone()));
            plan
        })
    }
}

impl Job for Transform {
    const NAME: &'static str = "zluda::rocfft_plan";

    unsafe fn run(&self, _stream: usize) -> Outcome {
        self.plan();
        Outcome::Done
    }
}

#[derive(Clone, Copy)]
struct Execution {
    transform: Transform,
    arrays: [Address; 2],
    work_area: Option<(Address, usize)>,
}

impl Job for Execution {
    const NAME: &'static str = "zluda::rocfft_transform";

    unsafe fn run(&self, stream: usize) -> Outcome {
        let (api, [mut input, mut output]) = (self.transform.api, self.arrays);
        // SAFETY: each call gets the library's own objects, and the program vouches for the arrays.
        let is_done = self.transform.plan().is_some_and(|plan| unsafe {
            let create = |out| (api.rocfft_execution_info_create)(out);
            Owned::new(api.rocfft_execution_info_destroy, create).is_some_and(|info| {
                let lend = |(area, bytes)| {
                    (api.rocfft_execution_info_set_work_buffer)(info.0, area, bytes) == SUCCESS
                };
                (api.rocfft_execution_info_set_stream)(info.0, stream) == SUCCESS
                    && self.work_area.is_none_or(lend)
                    && (api.rocfft_execute)(plan.object.0, &raw mut input, &raw mut output, info.0)
                        == SUCCESS
            })
        });
        if is_done {
            Outcome::Done
        } else {
            Outcome::Failed
        }
    }
}
