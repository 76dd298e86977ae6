//! The real driver and the trace's folder, opened at the first call.

use libloading::Library;
use std::env;
use std::ffi::c_void;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{LazyLock, Once};
use trace_folder::{DRIVER_SETTING, FOLDER_SETTING, Writer};

static DRIVER: LazyLock<Option<Library>> = LazyLock::new(|| open_driver().map_err(complain).ok());
static WRITER: LazyLock<Option<Writer>> = LazyLock::new(|| open_folder().map_err(complain).ok());

fn complain(message: impl Display) {
    let _ = writeln!(io::stderr(), "zluda trace: {message}");
}

fn open_driver() -> Result<Library, String> {
    let path = env::var_os(DRIVER_SETTING)
        .ok_or(format!("{DRIVER_SETTING} must name the driver to trace"))?;
    // SAFETY: the user asked for this library to be the program's driver.
    let driver = unsafe { Library::new(&path) }
        .map_err(|error| format!("cannot load the driver: {error}"))?;
    if find(&driver, "zluda_is_tracer").is_some() {
        return Err(format!(
            "{} is the tracer itself: give the real driver's full path",
            path.display()
        ));
    }
    Ok(driver)
}

/// Marks this library, so that it never forwards to itself or to a copy.
#[unsafe(no_mangle)]
pub extern "C" fn zluda_is_tracer() {}

fn open_folder() -> Result<Writer, String> {
    let folder = env::var_os(FOLDER_SETTING)
        .ok_or(format!("{FOLDER_SETTING} must name the trace's folder"))?;
    Writer::open(Path::new(&folder))
        .map_err(|error| format!("cannot write to {}: {error}", folder.display()))
}

fn find(driver: &Library, export: &str) -> Option<usize> {
    // SAFETY: only the address is taken.
    unsafe { driver.get::<*mut c_void>(export.as_bytes()) }
        .ok()
        .map(|symbol| *symbol as usize)
}

pub fn has_driver() -> bool {
    DRIVER.is_some()
}

/// The address of the real driver's export.
pub fn real_address(export: &str) -> Option<usize> {
    find(DRIVER.as_ref()?, export)
}

/// Writes to the trace. The program carries on if that fails, with one complaint.
pub fn write<T>(action: impl FnOnce(&Writer) -> io::Result<T>) -> Option<T> {
    static COMPLAINED: Once = Once::new();
    action(WRITER.as_ref()?)
        .map_err(|error| {
            COMPLAINED.call_once(|| complain(format_args!("the trace is incomplete: {error}")))
        })
        .ok()
}
