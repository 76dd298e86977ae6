//! Plans, their handles and their settings. A handle is a small number, as it is in NVIDIA's library.

use crate::arguments::{Array, List};
use crate::request::Request;
use crate::status::{Failure, Result, Status};
use crate::types::{CUFFT_PLAN_NULL, cufftHandle, cufftProperty, cufftXtWorkAreaPolicy};
use cuda_types::{CUcontext, CUstream};
use library_operations::{Device, Error, FourierEngine, FourierPlan, Workspace};
use library_runtime::{answer, unobserved};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Arc;

type Plans = BTreeMap<cufftHandle, Arc<Mutex<Plan>>>;

/// The handle that was given last, and all plans.
static PLANS: Mutex<(cufftHandle, Plans)> = Mutex::new((0, BTreeMap::new()));

const UNKNOWN: Failure = Status::INVALID_PLAN.because("the handle is invalid, or was destroyed");
const UNMADE: Failure = Status::INVALID_PLAN.because("no plan was made with the handle");

pub struct Plan {
    pub stream: CUstream,
    allocates: bool,
    /// It only steers NVIDIA's search for kernels.
    is_patient: bool,
    work_area: WorkArea,
    made: Option<Made>,
}

pub struct Made {
    pub request: Request,
    /// It serves threads that have no context.
    pub context: CUcontext,
    apart: FourierPlan,
    /// Made when it is first needed.
    in_place: Option<FourierPlan>,
}

enum WorkArea {
    Lent(u64),
    Own(Allocation),
}

struct Allocation {
    /// It stands for one life of the context.
    device: Arc<Device>,
    context: CUcontext,
    address: u64,
}

impl Allocation {
    fn free(&self) -> library_operations::Result {
        let driver = self.device.driver;
        // SAFETY: the driver checks the handle and the address. It waits for the work that still uses the memory.
        unsafe {
            driver.cuCtxPushCurrent_v2(self.context)?;
            // After a reset the memory is gone, and its address may be another allocation's.
            let is_alive = Device::current(Some(self.context))
                .is_ok_and(|it| Arc::ptr_eq(&it.1, &self.device));
            let freed = is_alive.then(|| unobserved(driver, || driver.cuMemFree_v2(self.address)));
            answer(|context| driver.cuCtxPopCurrent_v2(context))?;
            Ok(freed.unwrap_or(Ok(()))?)
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // The context may be gone, and its memory with it.
        _ = self.free();
    }
}

fn prepare(device: &Device, request: &Request, is_in_place: bool) -> Result<FourierPlan> {
    Ok(FourierEngine::find(device)?.plan(&request.fourier(is_in_place), is_in_place)?)
}

impl Made {
    pub fn route(&mut self, device: &Device, is_in_place: bool) -> Result<&FourierPlan> {
        Ok(match &mut self.in_place {
            _ if !is_in_place => &self.apart,
            Some(plan) => plan,
            missing => missing.insert(prepare(device, &self.request, true)?),
        })
    }
}

impl Plan {
    pub fn made(&mut self) -> Result<&mut Made> {
        self.made.as_mut().ok_or(UNMADE)
    }

    /// A call that needs more than this takes it from a pool.
    pub fn workspace(&mut self) -> Result<Workspace> {
        let (WorkArea::Lent(address) | WorkArea::Own(Allocation { address, .. })) = self.work_area;
        Ok(Workspace::new(address, self.made()?.apart.scratch_bytes))
    }

    fn property(&mut self, name: cufftProperty) -> Result<&mut bool> {
        match name {
            cufftProperty::NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT => Ok(&mut self.is_patient),
            cufftProperty::NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS => {
                Err(Error::Unsupported("a limit on the host's threads").into())
            }
            _ => Err(Status::INVALID_VALUE.because("there is no such property")),
        }
    }
}

pub fn with<T>(handle: cufftHandle, body: impl FnOnce(&mut Plan) -> Result<T>) -> Result<T> {
    let plan = PLANS.lock().1.get(&handle).cloned().ok_or(UNKNOWN)?;
    body(&mut plan.lock())
}

pub fn create(handle: List<cufftHandle>) -> Result {
    let place = handle.item(0).non_null()?;
    Device::current(None)?;
    let plan = Plan {
        stream: CUstream::default(),
        allocates: true,
        is_patient: false,
        work_area: WorkArea::Lent(0),
        made: None,
    };
    let (last, plans) = &mut *PLANS.lock();
    // Numbers are used again as late as possible, so that a stale handle is noticed.
    *last = *last % cufftHandle::MAX + 1;
    while plans.contains_key(last) {
        *last = *last % cufftHandle::MAX + 1;
    }
    plans.insert(*last, Arc::new(Mutex::new(plan)));
    place.set(*last)
}

pub fn destroy(handle: cufftHandle) -> Result {
    if handle == CUFFT_PLAN_NULL {
        return Ok(());
    }
    let plan = PLANS.lock().1.remove(&handle);
    plan.map(drop).ok_or(UNKNOWN)
}

pub fn create_made(handle: List<cufftHandle>, request: impl FnOnce() -> Result<Request>) -> Result {
    let place = handle.item(0).non_null()?;
    create(handle)?;
    let handle = place.get()?;
    with(handle, |plan| plan.make(request()?))
        .map(drop)
        .or_else(|failure| {
            destroy(handle)?;
            place.set(0).and(Err(failure))
        })
}

impl Plan {
    /// Gives the size of the work area.
    fn make(&mut self, request: Request) -> Result<usize> {
        Status::INVALID_PLAN.unless(
            self.made.is_none(),
            "a plan was already made with the handle",
        )?;
        let (context, device) = Device::current(None)?;
        let apart = prepare(&device, &request, false)?;
        let (driver, bytes) = (device.driver, apart.scratch_bytes);
        if self.allocates && bytes > 0 {
            // SAFETY: it writes one address.
            let allocate = |address| unsafe { driver.cuMemAlloc_v2(address, bytes) };
            let address = unobserved(driver, || answer(allocate))?;
            self.work_area = WorkArea::Own(Allocation {
                device,
                context,
                address,
            });
        }
        self.made = Some(Made {
            request,
            context,
            apart,
            in_place: None,
        });
        Ok(bytes)
    }
}

pub fn make(
    handle: cufftHandle,
    bytes: List<usize>,
    request: impl FnOnce() -> Result<Request>,
) -> Result {
    with(handle, |plan| {
        let place = bytes.item(0).non_null()?;
        place.set(plan.make(request()?)?)
    })
}

pub fn estimate(bytes: List<usize>, request: impl FnOnce() -> Result<Request>) -> Result {
    let (place, request) = (bytes.item(0).non_null()?, request()?);
    place.set(prepare(&Device::current(None)?.1, &request, false)?.scratch_bytes)
}

pub fn work_size(handle: cufftHandle, bytes: List<usize>) -> Result {
    with(handle, |plan| {
        bytes.set(0, plan.made()?.apart.scratch_bytes)
    })
}

/// Ours always takes the least that it can.
pub fn set_work_area_policy(
    handle: cufftHandle,
    policy: cufftXtWorkAreaPolicy,
    bytes: List<usize>,
) -> Result {
    use cufftXtWorkAreaPolicy as Policy;
    let size = with(handle, |plan| Ok(plan.made()?.apart.scratch_bytes))?;
    let is_reserved = [
        Policy::CUFFT_WORKAREA_USER,
        Policy::CUFFT_WORKAREA_PERFORMANCE,
    ]
    .contains(&policy);
    Status::INVALID_PLAN.unless(!is_reserved, "only the minimal policy can be chosen")?;
    if bytes.is_null() {
        Ok(())
    } else {
        bytes.set(0, size)
    }
}

fn change(handle: cufftHandle, change: impl FnOnce(&mut Plan)) -> Result {
    with(handle, |plan| {
        change(plan);
        Ok(())
    })
}

pub fn set_stream(handle: cufftHandle, stream: CUstream) -> Result {
    change(handle, |plan| plan.stream = stream)
}

pub fn set_auto_allocation(handle: cufftHandle, allocates: i32) -> Result {
    change(handle, |plan| plan.allocates = allocates != 0)
}

pub fn set_work_area(handle: cufftHandle, Array(area): Array) -> Result {
    change(handle, |plan| plan.work_area = WorkArea::Lent(area))
}

/// There is one for each GPU.
pub fn set_work_areas(handle: cufftHandle, areas: List<*mut c_void>) -> Result {
    with(handle, |_| Ok(()))?;
    set_work_area(handle, Array(areas.get(0)? as u64))
}

pub fn set_property(handle: cufftHandle, name: cufftProperty, value: i64) -> Result {
    with(handle, |plan| {
        Status::NOT_SUPPORTED.unless(
            plan.made.is_none(),
            "a plan's properties are fixed once it is made",
        )?;
        plan.property(name).map(|place| *place = value != 0)
    })
}

pub fn reset_property(handle: cufftHandle, name: cufftProperty) -> Result {
    set_property(handle, name, 0)
}

pub fn property(handle: cufftHandle, name: cufftProperty, value: List<i64>) -> Result {
    with(handle, |plan| {
        value
            .item(0)
            .non_null()?
            .set((*plan.property(name)?).into())
    })
}
