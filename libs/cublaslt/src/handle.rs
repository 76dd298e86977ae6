//! Handles. A call's work goes to the thread's current context, so a handle is only a number, and is never
//! dereferenced. Any that we did not make is taken for one of cuBLAS, which may stand in for ours.

use crate::arguments::List;
use crate::types::cublasLtHandle_t;
use crate::{Error, Result};
use cuda_types::CUcontext;
use library_operations::Device;
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The context of each handle, for threads that have no current one.
static HANDLES: RwLock<BTreeMap<usize, CUcontext>> = RwLock::new(BTreeMap::new());

/// Our numbers have this bit, which no address has, and so no handle of cuBLAS.
const OURS: usize = 1 << (usize::BITS - 2);
const UNKNOWN: Error = Error::NotInitialised("the handle is null, or was destroyed");

pub fn create(handle: List<cublasLtHandle_t>) -> Result {
    static CREATED: AtomicUsize = AtomicUsize::new(0);
    let place = handle.item(0).non_null()?;
    let (context, _) = Device::current(None).map_err(|error| match error {
        Error::Driver(_) => Error::NotInitialised("there is no usable context"),
        other => other,
    })?;
    let number = OURS + 16 * CREATED.fetch_add(1, Relaxed);
    HANDLES.write().insert(number, context);
    place.set(cublasLtHandle_t(std::ptr::without_provenance_mut(number)))
}

/// It waits for the device, as cuBLASLt documents.
pub fn destroy(handle: cublasLtHandle_t) -> Result {
    let context = HANDLES.write().remove(&handle.0.addr()).ok_or(UNKNOWN)?;
    // The context may be gone, and its work with it.
    _ = library_runtime::wait_for(library_operations::driver()?, context);
    Ok(())
}

/// Checks a handle, and gives its context if it is one of ours.
pub fn check(handle: cublasLtHandle_t) -> Result<Option<CUcontext>> {
    match handle.0.addr() {
        number if number != 0 && number & OURS == 0 => Ok(None),
        number => HANDLES
            .read()
            .get(&number)
            .map(|&it| Some(it))
            .ok_or(UNKNOWN),
    }
}

pub fn device(handle: cublasLtHandle_t) -> Result<Arc<Device>> {
    Ok(Device::current(check(handle)?)?.1)
}
