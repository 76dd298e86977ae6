//! The calls that work before `cuInit`.

use crate::prelude::*;
use std::ffi::CString;
use std::fs::File;
use std::sync::{LazyLock, Once};
use zluda_core::driver::{self, Process};
use zluda_core::settings::SETTINGS;

pub fn init(flags: u32) -> Result {
    static LOGGER: Once = Once::new();
    valid(flags == 0)?;
    LOGGER.call_once(start_log);
    driver::init(Process {
        print: crate::printf::print,
        is_mapped: crate::process::is_mapped,
        watch: crate::process::watch,
    })
}

fn start_log() {
    let filter = env_logger::Env::new().filter_or("ZLUDA_LOG", "warn");
    let mut logger = env_logger::Builder::from_env(filter);
    if let Some(path) = std::env::var_os("ZLUDA_LOG_FILE").filter(|path| !path.is_empty()) {
        match File::options().create(true).append(true).open(&path) {
            Ok(file) => _ = logger.target(env_logger::Target::Pipe(Box::new(file))),
            Err(error) => zluda_core::diagnostics::report(format_args!(
                "ZLUDA_LOG_FILE is ignored: cannot open {}: {error}",
                path.display()
            )),
        }
    }
    // Our copy of the `log` crate has no other user that could have set a logger.
    let _ = logger.try_init();
}

pub fn get_version(version: Out<i32>) -> Result {
    version.set(SETTINGS.driver_version)
}

pub fn get_error_name(result: CUresult, name: Out<*const c_char>) -> Result {
    let known = result.map_or_else(|error| error.name(), |()| Some(c"CUDA_SUCCESS"));
    name.set(known.map_or(std::ptr::null(), |name| name.as_ptr()))?;
    valid(known.is_some())
}

/// Programs search for some of these, above all "out of memory".
fn describe(error: Error) -> CString {
    let name = error.name().unwrap_or_default().to_string_lossy();
    let text = match error {
        Error::INVALID_VALUE => "invalid argument",
        Error::NOT_INITIALIZED => "cuInit has not been called, or the process has forked since",
        Error::DEINITIALIZED => "driver shutting down",
        Error::NO_DEVICE => "no usable device was found",
        Error::NO_BINARY_FOR_GPU => "the image holds no PTX for this device",
        Error::INVALID_PTX => "the PTX could not be compiled",
        Error::JIT_COMPILER_NOT_FOUND => "the kernel compiler was not found",
        Error::NOT_FOUND => "named symbol not found",
        Error::ILLEGAL_ADDRESS => "a kernel made an illegal memory access",
        Error::ASSERT => "a device-side assert failed",
        Error::LAUNCH_FAILED => "a kernel failed while it ran",
        _ => &name
            .trim_start_matches("CUDA_ERROR_")
            .replace('_', " ")
            .to_lowercase(),
    };
    CString::new(text).unwrap_or_default()
}

pub fn get_error_string(result: CUresult, text: Out<*const c_char>) -> Result {
    static TEXTS: LazyLock<Vec<(Error, CString)>> = LazyLock::new(|| {
        Error::ALL
            .iter()
            .map(|&error| (error, describe(error)))
            .collect()
    });
    let find = |error| {
        TEXTS
            .iter()
            .find(|entry| entry.0 == error)
            .map(|entry| entry.1.as_c_str())
    };
    let known = result.map_or_else(find, |()| Some(c"no error"));
    text.set(known.map_or(std::ptr::null(), |text| text.as_ptr()))?;
    valid(known.is_some())
}

type Status = CUdriverProcAddressQueryResult;

fn look_up(name: &Text, function: &Out<*mut c_void>, version: i32, flags: u64) -> Result<Status> {
    let per_thread =
        u64::from(CUdriverProcAddress_flags::CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM.0);
    valid(flags <= per_thread)?;
    let export = entry_points::resolve(&name.get(), version, flags == per_thread);
    let address = export.and_then(|export| {
        crate::exports::address_of(export).ok_or(Status::CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND)
    });
    function.set(address.unwrap_or_default())?;
    Ok(address.err().unwrap_or(Status::CU_GET_PROC_ADDRESS_SUCCESS))
}

pub fn get_proc_address(
    name: Text,
    function: Out<*mut c_void>,
    version: i32,
    flags: u64,
) -> Result {
    ensure(
        look_up(&name, &function, version, flags)? == Status::CU_GET_PROC_ADDRESS_SUCCESS,
        Error::NOT_FOUND,
    )
}

pub fn get_proc_address_v2(
    name: Text,
    function: Out<*mut c_void>,
    version: i32,
    flags: u64,
    status: Maybe<Status>,
) -> Result {
    status.set(look_up(&name, &function, version, flags)?)
}

pub fn get_export_table(table: Out<*const c_void>, In(id): In<CUuuid>) -> Result {
    let known = match id.bytes.map(|byte| byte as u8) {
        cuda_private::activity::ID => Some((&raw const crate::activity::TABLE).cast()),
        cuda_private::strengths::ID => Some((&raw const crate::strengths::TABLE).cast()),
        cuda_private::host_work::ID => Some((&raw const crate::host_work::TABLE).cast()),
        id => crate::runtime::table(id).or_else(|| {
            zluda_core::walls::explain_refused_table(id);
            None
        }),
    };
    table.set(known.unwrap_or_default())?;
    valid(known.is_some())
}
