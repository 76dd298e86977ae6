//! The runtime works in the thread's current context, and without one in a device's primary context.

use crate::prelude::*;
use std::cell::Cell;
use std::sync::LazyLock;

/// The driver's private table, which gives a primary context without starting it.
#[repr(C)]
struct Interface {
    others: [usize; 2],
    primary: unsafe extern "system" fn(*mut CUcontext, CUdevice) -> Result,
}

/// The one that keeps values with a context, until that is reset.
#[repr(C)]
struct Storage {
    store: unsafe extern "system" fn(CUcontext, usize, usize, usize) -> Result,
    forget: usize,
    fetch: unsafe extern "system" fn(*mut usize, CUcontext, usize) -> Result,
}

struct Session {
    driver: &'static Driver,
    storage: &'static Storage,
    primaries: Vec<CUcontext>,
}

static SESSION: LazyLock<Result<Session>> = LazyLock::new(|| {
    let Some(driver) = library_runtime::driver() else {
        // SAFETY: it takes only flags.
        let again = Driver::of_this_process().map(|driver| unsafe { driver.cuInit(0) });
        return Err(again
            .and_then(Result::err)
            .unwrap_or(code(cudaError::cudaErrorInsufficientDriver)));
    };
    // SAFETY: the ids are these tables', and each call writes one value.
    unsafe {
        let interface: &Interface =
            library_runtime::table(driver, cuda_private::RUNTIME).ok_or(CUerror::NOT_SUPPORTED)?;
        let storage = library_runtime::table(driver, cuda_private::CONTEXT_STORAGE)
            .ok_or(CUerror::NOT_SUPPORTED)?;
        let devices = 0..answer(|count| driver.cuDeviceGetCount(count))?;
        let primaries = devices.map(|device| answer(|found| (interface.primary)(found, device)));
        Ok(Session {
            driver,
            storage,
            primaries: primaries.collect::<Result<_>>()?,
        })
    }
});

thread_local! {
    /// The device of a thread that has no context.
    pub static DEFAULT_DEVICE: Cell<CUdevice> = const { Cell::new(0) };
}

fn session() -> Result<&'static Session> {
    SESSION.as_ref().map_err(|&error| error)
}

/// The driver, for a call that needs no context.
pub fn started() -> Result<&'static Driver> {
    Ok(session()?.driver)
}

/// The driver, with a live context on this thread.
#[inline]
pub fn ready() -> Result<&'static Driver> {
    let (session, key) = (session()?, (&raw const SESSION).addr());
    let (driver, here) = (session.driver, CUcontext::default());
    // SAFETY: the key is ours, and the value needs no destructor.
    unsafe {
        if (session.storage.fetch)(&mut 0, here, key).is_err() {
            let current = current()?;
            if current == here || session.primaries.contains(&current) {
                let context = answer(|found| driver.cuDevicePrimaryCtxRetain(found, device()?))?;
                driver.cuCtxSetCurrent(context)?;
            }
            (session.storage.store)(here, key, 1, 0)?;
        }
    }
    Ok(driver)
}

pub fn current() -> Result<CUcontext> {
    // SAFETY: it writes one handle.
    answer(|found| unsafe { started()?.cuCtxGetCurrent(found) })
}

pub fn device() -> Result<CUdevice> {
    let current = current()?;
    match session()?
        .primaries
        .iter()
        .position(|&primary| primary == current)
    {
        Some(ordinal) => Ok(ordinal as CUdevice),
        None if current.0.is_null() => Ok(DEFAULT_DEVICE.get()),
        // SAFETY: it writes one number.
        None => answer(|found| unsafe { started()?.cuCtxGetDevice(found) }),
    }
}

/// It may not be live.
pub fn primary(device: CUdevice) -> Result<CUcontext> {
    let found = session()?.primaries.get(device as usize);
    found.copied().ok_or(CUerror::INVALID_DEVICE)
}

pub fn live_primary(device: CUdevice) -> Result<CUcontext> {
    let (driver, context, before) = (started()?, primary(device)?, current()?);
    // SAFETY: the driver checks the handles.
    unsafe {
        driver.cuCtxSetCurrent(context)?;
        let result = ready();
        driver.cuCtxSetCurrent(before)?;
        result.map(|_| context)
    }
}
