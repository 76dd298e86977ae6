//! Handles and their settings. A handle is a number that is looked up, so a stale one is an error.

use crate::arguments::{Cublas, Out, Untyped};
use crate::error::require;
use crate::types::*;
use crate::{Error, Result};
use c_edge::conversions;
use cuda_types::{CUcontext, CUstream};
use library_operations::{Device, Workspace, driver};
use library_runtime::Registry;
use parking_lot::Mutex;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Settings {
    /// The context to use on threads that have no current one.
    pub context: CUcontext,
    pub stream: CUstream,
    pub pointer_mode: cublasPointerMode_t,
    pub workspace: Workspace,
    /// Whether a call has the workspace. Threads that share the handle then do without.
    pub workspace_is_taken: bool,
    math_mode: cublasMath_t,
    // These only permit optimisations that we never make, so they are stored just for the getters.
    atomics_mode: cublasAtomicsMode_t,
    multiprocessor_target: i32,
    /// Private. cuSOLVER sets it on the handles that it makes.
    environment_mode: i32,
    emulation_strategy: cublasEmulationStrategy_t,
    special_values: cudaEmulationSpecialValuesSupport,
    mantissa_control: cudaEmulationMantissaControl,
    most_mantissa_bits: i32,
    mantissa_offset: i32,
    /// Where an emulated product would say how many bits it used.
    mantissa_report: usize,
}

impl Settings {
    pub fn allows_tf32(&self) -> bool {
        // The bits above the fourth are flags.
        self.math_mode.0 % 16 == cublasMath_t::CUBLAS_TF32_TENSOR_OP_MATH.0
    }
}

#[derive(Clone)]
pub struct Handle(pub Arc<Mutex<Settings>>);

pub const UNKNOWN: Error = Error::NotInitialised("the handle is null, or was destroyed");

static HANDLES: Registry<Handle> = Registry::new();

impl Handle {
    pub fn create() -> Result<cublasHandle_t> {
        let (context, _) = Device::current(None).map_err(|error| match error {
            Error::Driver(_) => Error::NotInitialised("there is no usable context"),
            other => other,
        })?;
        let settings = Settings {
            context,
            stream: CUstream::default(),
            pointer_mode: cublasPointerMode_t::CUBLAS_POINTER_MODE_HOST,
            workspace: Workspace::default(),
            workspace_is_taken: false,
            math_mode: cublasMath_t::CUBLAS_DEFAULT_MATH,
            atomics_mode: cublasAtomicsMode_t::CUBLAS_ATOMICS_NOT_ALLOWED,
            multiprocessor_target: 0,
            environment_mode: 0,
            emulation_strategy: cublasEmulationStrategy_t::CUBLAS_EMULATION_STRATEGY_DEFAULT,
            special_values:
                cudaEmulationSpecialValuesSupport::CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_DEFAULT,
            mantissa_control: cudaEmulationMantissaControl::CUDA_EMULATION_MANTISSA_CONTROL_DYNAMIC,
            most_mantissa_bits: 0,
            mantissa_offset: 0,
            mantissa_report: 0,
        };
        Ok(cublasHandle_t(HANDLES.add(Self(Arc::new(settings.into())))))
    }

    pub fn find(handle: cublasHandle_t) -> Result<Self> {
        HANDLES.find(handle.0).ok_or(UNKNOWN)
    }
}

conversions! {
    for Cublas;
    <> cublasHandle_t => Handle: |handle| Handle::find(handle);
    <> cudaStream_t => CUstream: |stream| Ok(CUstream(stream.0));
}

pub fn create(handle: Out<cublasHandle_t>) -> Result {
    handle.set(Handle::create()?)
}

/// It waits for the device, as cuBLAS documents.
pub fn destroy(handle: cublasHandle_t) -> Result {
    let context = HANDLES.remove(handle.0).ok_or(UNKNOWN)?.0.lock().context;
    // The context may be gone, and its work with it.
    _ = library_runtime::wait_for(driver()?, context);
    Ok(())
}

/// Also resets the user's workspace, as cuBLAS documents.
pub fn set_stream(handle: Handle, stream: CUstream) -> Result {
    let mut settings = handle.0.lock();
    (settings.stream, settings.workspace) = (stream, Workspace::default());
    Ok(())
}

pub fn stream(handle: Handle, stream: Out<cudaStream_t>) -> Result {
    stream.set(cudaStream_t(handle.0.lock().stream.0))
}

pub fn set_workspace(handle: Handle, workspace: Untyped, bytes: usize) -> Result {
    handle.0.lock().workspace = Workspace::new(workspace.address, bytes);
    Ok(())
}

pub fn undocumented() -> Result {
    Err(Error::Unsupported("this undocumented function"))
}

pub fn mantissa_report(handle: Handle, place: Out<*mut i32>) -> Result {
    place.set(handle.0.lock().mantissa_report as *mut i32)
}

pub fn set_mantissa_report(handle: Handle, place: *mut i32) -> Result {
    handle.0.lock().mantissa_report = place as usize;
    Ok(())
}

/// Defines the getter, which has the field's name, and the setter.
macro_rules! settings {
    ($($field:ident, $setter:ident: $type:ty, if |$value:ident| $valid:expr;)*) => {$(
        pub fn $field(handle: Handle, answer: Out<$type>) -> Result {
            answer.set(handle.0.lock().$field)
        }

        pub fn $setter(handle: Handle, $value: $type) -> Result {
            require($valid, "there is no such setting")?;
            handle.0.lock().$field = $value;
            Ok(())
        }
    )*};
}

settings! {
    pointer_mode, set_pointer_mode: cublasPointerMode_t, if |mode| mode.0 < 2;
    atomics_mode, set_atomics_mode: cublasAtomicsMode_t, if |mode| mode.0 < 2;
    emulation_strategy, set_emulation_strategy: cublasEmulationStrategy_t, if |strategy| strategy.0 < 3;
    multiprocessor_target, set_multiprocessor_target: i32, if |count| count >= 0;
    environment_mode, set_environment_mode: i32, if |mode| matches!(mode, 0 | 1);
    special_values, set_special_values: cudaEmulationSpecialValuesSupport, if |mask| mask.0 <= 0xffff;
    mantissa_control, set_mantissa_control: cudaEmulationMantissaControl, if |control| control.0 < 2;
    most_mantissa_bits, set_most_mantissa_bits: i32, if |count| count >= 0;
    mantissa_offset, set_mantissa_offset: i32, if |offset| true;
    math_mode, set_math_mode: cublasMath_t, if |mode| mode.0 < 32;
}
