//! The driver's life: `cuInit`, `fork` and exit. Its state is never freed.

use crate::context::Context;
use crate::device::{self, Device};
use crate::{Error, Object, Result, activity, diagnostics, ensure, settings, thread};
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
    // The threads that a device's runtime starts must not take the program's signals either.
    let selection = backend_api::thread::without_signals(backend_select::select);
    let selection = selection.map_err(|error| {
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
    let count = visible.len();
    let devices = visible
        .into_iter()
        .zip(0..)
        .map(|(backend, ordinal)| Device::new(ordinal, backend, count));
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
    ensure(!thread::is_in_callback(), Error::NOT_PERMITTED)
}

/// This is a child, which has none of the back end's threads. Safe in a signal handler.
pub fn forked() {
    activity::stop();
    CLOSED.store(Error::NOT_INITIALIZED.0.get(), Relaxed);
}

/// The back end's own exit handlers are about to run, so it must get no more calls. They may wait for
/// its work, so kernels that poll are told to give up.
pub fn exiting() {
    activity::stop();
    // A forked child may find locks that nobody will release.
    if CLOSED.swap(Error::DEINITIALIZED.0.get(), Relaxed) == 0 {
        sanitizer::memory::report_leaks(0..u64::MAX);
        for context in Context::table().all() {
            context.lines.alarm.raise(backend_api::Error::Exiting);
        }
        backend_api::exit::close();
    }
}
