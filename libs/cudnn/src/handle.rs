//! Handles, and the queues that they give to calls.

use crate::arguments::{Address, Cudnn, Out};
use crate::types::*;
use crate::{Error, Result};
use c_edge::conversions;
use cuda_types::{CUcontext, CUstream};
use library_operations::{Device, Queue, Workspace, driver};
use library_runtime::Registry;
use parking_lot::Mutex;
use std::sync::Arc;

#[derive(Clone)]
pub struct Handle {
    /// For threads that have no current one.
    context: CUcontext,
    stream: Arc<Mutex<CUstream>>,
}

static HANDLES: Registry<Handle> = Registry::new();
const UNKNOWN: Error = Error::invalid("the handle is null, or was destroyed");

impl Handle {
    pub fn find(handle: cudnnHandle_t) -> Result<Self> {
        HANDLES.find(handle.0).ok_or(UNKNOWN)
    }

    /// For a call that is lent memory. What does not fit there comes from a pool, so no call needs any.
    pub fn queue(&self, workspace: Address, bytes: usize) -> Result<Queue> {
        let (_, device) = Device::current(Some(self.context))?;
        let workspace = Workspace::new(workspace.0, bytes);
        Ok(Queue::new(device, *self.stream.lock(), workspace))
    }
}

conversions! {
    for Cudnn;
    <> cudnnHandle_t => Handle: |handle| Handle::find(handle);
    <> cudnnHandle_t => Queue: |handle| Handle::find(handle)?.queue(Address(0), 0);
}

pub fn create(place: Out<cudnnHandle_t>) -> Result {
    let (context, _) = Device::current(None)
        .map_err(|error| Error::from(error).with(cudnnError_t::NOT_INITIALIZED))?;
    let stream = Arc::default();
    place.set(cudnnHandle_t(HANDLES.add(Handle { context, stream })))
}

/// It waits for the device, as cuDNN documents.
pub fn destroy(handle: cudnnHandle_t) -> Result {
    if !handle.0.is_null() {
        let context = HANDLES.remove(handle.0).ok_or(UNKNOWN)?.context;
        // The context may be gone, and its work with it.
        _ = library_runtime::wait_for(driver()?, context);
    }
    Ok(())
}

pub fn set_stream(handle: Handle, stream: CUstream) -> Result {
    *handle.stream.lock() = stream;
    Ok(())
}

pub fn stream(handle: Handle, place: Out<cudaStream_t>) -> Result {
    place.set(cudaStream_t(handle.stream.lock().0))
}
