//! The driver's life: `cuInit`, `fork` and exit. Its state is never freed.

use crate::device::{self, Device};
use crate::thread::THREAD;
use crate::{Error, Result, diagnostics, ensure, settings};
use ptx_service::Compiler;
use std::num::NonZeroU32;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub struct Driver {
    pub devices: Vec<Device>,
    pub(crate) compiler: Compiler,
    pub(crate) process: Process,
}

/// What only the C library can do.
#[derive(Clone, Copy)]
pub struct Process {
    /// Prints records of `ptx_abi::services`, in order with the program's own output.
    pub print: fn(&[u8]),
    /// Whether all of a range of host addresses is mapped.
    pub is_mapped: fn(u64, u64) -> bool,
    /// Arranges calls of [`forked`] and [`exiting`]. It runs after the back end has opened, so that
    /// the exit handler comes before the back end's own.
    pub watch: fn(),
}

static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
/// The error that every call gets from now on, or 0.
static CLOSED: AtomicU32 = AtomicU32::new(0);

pub fn init(process: Process) -> Result {
    check_open()?;
    DRIVER.get_or_init(|| open(process));
    get().map(drop)
}

fn open(process: Process) -> Result<Driver> {
    let selection = backend_select::select().map_err(|error| {
        diagnostics::report(error);
        Error::NO_DEVICE
    })?;
    (process.watch)();
    let visible = device::visible(
        selection.devices,
        settings::variable("CUDA_VISIBLE_DEVICES"),
    )?;
    if let Some(notice) = selection.notice {
        diagnostics::show(&notice);
    }
    let devices = visible
        .into_iter()
        .zip(0..)
        .map(|(backend, ordinal)| Device::new(ordinal, backend));
    Ok(Driver {
        devices: devices.collect::<Result<_>>()?,
        compiler: Compiler::new(),
        process,
    })
}

#[inline]
fn check_open() -> Result {
    NonZeroU32::new(CLOSED.load(Relaxed)).map_or(Ok(()), |code| Err(Error(code)))
}

#[inline]
pub fn get() -> Result<&'static Driver> {
    check_open()?;
    DRIVER
        .get()
        .ok_or(Error::NOT_INITIALIZED)?
        .as_ref()
        .map_err(|error| *error)
}

/// Whether the calling thread may use the driver.
#[inline]
pub fn check_caller() -> Result {
    get()?;
    ensure(
        !THREAD.with(|thread| thread.in_callback.get()),
        Error::NOT_PERMITTED,
    )
}

/// This is a child, which has none of the back end's threads. Safe in a signal handler.
pub fn forked() {
    CLOSED.store(Error::NOT_INITIALIZED.0.get(), Relaxed);
}

/// The back end's own exit handlers are about to run, so it must get no more calls.
pub fn exiting() {
    CLOSED.store(Error::DEINITIALIZED.0.get(), Relaxed);
}
