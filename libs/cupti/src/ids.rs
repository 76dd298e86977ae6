//! The numbers by which records name devices, contexts, streams and threads.

use crate::api::Out;
use crate::session::{connection, hidden};
use crate::types::{CUcontext, CUpti_ActivityThreadIdType as ThreadKind, CUstream};
use crate::{Error, Result, status};
use cuda_client::{Driver, answer};
use cuda_private::activity::system_thread;
use cuda_types::{CU_STREAM_PER_THREAD, CUfunction, CUkernel, CUresult};
use std::ffi::c_char;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static THREAD_KIND: AtomicU32 = AtomicU32::new(ThreadKind::CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT.0);

fn ask<T: Default>(error: Error, call: impl FnOnce(&Driver, *mut T) -> CUresult) -> Result<T> {
    let driver = &connection()?.driver;
    hidden(|| answer(|place| call(driver, place))).map_err(|_| error)
}

fn context_id(context: CUcontext) -> Result<u32> {
    let context = cuda_types::CUcontext(context.0);
    // SAFETY: it writes one number, and the driver checks the handle.
    let id = ask(Error::INVALID_CONTEXT, |driver, id| unsafe {
        driver.cuCtxGetId(context, id)
    });
    id.map(|id| id as u32)
}

pub fn current_context() -> Result<(CUcontext, u32)> {
    // SAFETY: it writes one handle.
    let found = ask(Error::INVALID_CONTEXT, |driver, it| unsafe {
        driver.cuCtxGetCurrent(it)
    })?;
    Ok((
        CUcontext(found.0),
        context_id(CUcontext(found.0)).unwrap_or(0),
    ))
}

pub fn context(context: CUcontext, id: Out<u32>) -> Result {
    if context.0.is_null() {
        return Err(Error::INVALID_CONTEXT);
    }
    id.set(context_id(context)?)
}

pub fn device(context: CUcontext, id: Out<u32>) -> Result {
    let context = cuda_types::CUcontext(context.0);
    // SAFETY: it writes one number, and the driver checks the handle.
    let call = |driver: &Driver, device| unsafe { driver.cuCtxGetDevice_v2(device, context) };
    id.set(ask(Error::INVALID_CONTEXT, call)?.cast_unsigned())
}

pub fn stream(context: CUcontext, stream: CUstream, id: Out<u32>) -> Result {
    stream_of_thread(context, stream, 0, id)
}

/// A null stream is the context's default one, or with `per_thread` the thread's own.
pub fn stream_of_thread(
    context: CUcontext,
    stream: CUstream,
    per_thread: u8,
    id: Out<u32>,
) -> Result {
    let stream = match stream.0.is_null() && per_thread != 0 {
        true => CU_STREAM_PER_THREAD,
        false => cuda_types::CUstream(stream.0),
    };
    // SAFETY: each call writes one value, and the driver checks the handles.
    let found = ask(Error::INVALID_STREAM, |driver, id| unsafe {
        if context.0.is_null() {
            return driver.cuStreamGetId(stream, id);
        }
        driver.cuCtxPushCurrent_v2(cuda_types::CUcontext(context.0))?;
        let result = driver.cuStreamGetId(stream, id);
        driver
            .cuCtxPopCurrent_v2(&mut Default::default())
            .and(result)
    });
    id.set(found? as u32)
}

/// Null for a bad handle. A launch takes either kind.
pub fn kernel_name(kernel: CUfunction) -> *const c_char {
    // SAFETY: each writes one pointer, and the driver checks the handle.
    let name = ask(Error::INVALID_HANDLE, |driver, name| unsafe {
        (driver.cuFuncGetName(name, kernel))
            .or_else(|_| driver.cuKernelGetName(name, CUkernel(kernel.0)))
    });
    name.unwrap_or_default()
}

pub fn set_thread_kind(kind: ThreadKind) -> Result {
    status::require(kind.0 < ThreadKind::CUPTI_ACTIVITY_THREAD_ID_TYPE_SIZE.0)?;
    THREAD_KIND.store(kind.0, Relaxed);
    Ok(())
}

pub fn thread_kind(kind: Out<ThreadKind>) -> Result {
    kind.set(ThreadKind(THREAD_KIND.load(Relaxed)))
}

pub fn thread() -> u32 {
    match ThreadKind(THREAD_KIND.load(Relaxed)) {
        ThreadKind::CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM => system_thread(),
        _ => cuda_private::thread_id(),
    }
}
