//! What we don't do: plans over several GPUs, and callbacks.

use crate::arguments::List;
use crate::plan;
use crate::status::{Failure, Result, Status, guard};
use crate::types::*;
use library_operations::Error;
use library_runtime::answer;
use std::ffi::{c_char, c_void};

const SEVERAL_GPUS: Error = Error::Unsupported("a plan over several GPUs");
/// NVIDIA's shared library has none of this kind either, and answers so.
const OLD_CALLBACK: Failure = Failure(Error::Unsupported("a callback"), Status::NOT_IMPLEMENTED);
const LINKED_CALLBACK: Error = Error::Unsupported("a callback in link-time IR");

fn refuse(handle: cufftHandle, failure: impl Into<Failure>) -> Result {
    plan::with(handle, |_| Err(failure.into()))
}

type Spread = List<cudaLibXtDesc>;

pub fn set_devices(handle: cufftHandle, count: i32, devices: List<i32>) -> Result {
    plan::with(handle, |_| {
        Status::INVALID_VALUE.unless(count > 1, "there are fewer than two GPUs")?;
        let driver = library_operations::driver()?;
        // SAFETY: it writes one number.
        let present = answer(|count| unsafe { driver.cuDeviceGetCount(count) })?;
        let exists = |device| {
            Status::INVALID_DEVICE.unless((0..present).contains(&device), "there is no such GPU")
        };
        devices.map(count as usize, exists)?;
        Err(SEVERAL_GPUS.into())
    })
}

pub fn allocate(handle: cufftHandle, _: List<*mut cudaLibXtDesc>, _: cufftXtSubFormat) -> Result {
    refuse(handle, SEVERAL_GPUS)
}

pub fn copy(
    handle: cufftHandle,
    _to: List<c_void>,
    _from: List<c_void>,
    _: cufftXtCopyType,
) -> Result {
    refuse(handle, SEVERAL_GPUS)
}

pub fn free(arrays: Spread) -> Result {
    arrays.is_null().then_some(()).ok_or(SEVERAL_GPUS.into())
}

pub fn execute(handle: cufftHandle, _input: Spread, _output: Spread, _direction: i32) -> Result {
    refuse(handle, SEVERAL_GPUS)
}

pub fn execute_real(handle: cufftHandle, _input: Spread, _output: Spread) -> Result {
    refuse(handle, SEVERAL_GPUS)
}

pub fn query(handle: cufftHandle, _answer: List<c_void>, _: cufftXtQueryType) -> Result {
    refuse(
        handle,
        Status::INVALID_PLAN.because("the plan is for one GPU"),
    )
}

pub fn set_callback(
    handle: cufftHandle,
    _routine: List<*mut c_void>,
    _: cufftXtCallbackType,
    _data: List<*mut c_void>,
) -> Result {
    refuse(handle, OLD_CALLBACK)
}

pub fn clear_callback(handle: cufftHandle, _: cufftXtCallbackType) -> Result {
    refuse(handle, OLD_CALLBACK)
}

pub fn set_callback_memory(handle: cufftHandle, _: cufftXtCallbackType, _bytes: usize) -> Result {
    refuse(
        handle,
        Status::INVALID_PLAN.because("the plan has no callback"),
    )
}

pub fn set_linked_callback(
    handle: cufftHandle,
    _name: List<c_char>,
    _image: List<c_void>,
    _bytes: usize,
    _: cufftXtCallbackType,
    _data: List<*mut c_void>,
) -> Result {
    refuse(handle, LINKED_CALLBACK)
}

/// What CUDA 12's header calls `cufftXtSetJITCallback`.
#[unsafe(no_mangle)]
extern "system" fn __cufftXtSetJITCallback_12_7() -> cufftResult {
    guard("cufftXtSetJITCallback", || Err(LINKED_CALLBACK.into()))
}

/// No header declares it. NVIDIA's cuFFTW imports it, and could not be loaded without.
#[unsafe(no_mangle)]
extern "system" fn cufftXtMakePlanGuru64() -> cufftResult {
    guard("cufftXtMakePlanGuru64", || {
        Err(Error::Unsupported("FFTW's guru interface").into())
    })
}
