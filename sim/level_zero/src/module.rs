//! Modules and their build logs.

use crate::handle::{Array, Handle};
use crate::opencl::Program;
use crate::spirv::{self, Needs};
use crate::{Error, Status, device};
use level_zero_sys::{ze_module_desc_t, ze_module_format_t};
use std::ffi::{CStr, CString, c_char};

/// Native code is this, the options, a NUL and the SPIR-V, which is built again.
const NATIVE_MAGIC: &[u8] = b"simulated native code 1\n";
/// What Intel's GPU compiler has built in.
const CYCLE_COUNTER: &CStr = c"ulong __attribute__((overloadable)) intel_get_cycle_counter(void) { return __builtin_readcyclecounter(); }";

pub struct Log(CString);

pub struct Module {
    pub program: Program,
    pub needs: Needs,
    pub takes_large_buffers: bool,
    pub device: Handle,
    names: Vec<CString>,
    native: Vec<u8>,
}

/// Gives the log with either outcome.
fn build(code: &[u8], options: &str, device: Handle) -> Result<(Module, String), String> {
    spirv::validate(code)?;
    let needs = Needs::of(code);
    if needs.doubles && !device::has_doubles() {
        return Err("the module uses doubles, which the device lacks".into());
    }
    let (mut translated, mut takes_large_buffers) = (c"", false);
    for option in options.split_whitespace() {
        match option {
            "-ze-fp32-correctly-rounded-divide-sqrt" => {
                translated = c"-cl-fp32-correctly-rounded-divide-sqrt"
            }
            "-ze-opt-greater-than-4GB-buffer-required" => takes_large_buffers = true,
            _ => return Err(format!("unknown option {option}")),
        }
    }
    let (program, log) = Program::build(
        &spirv::without_inlining(code),
        needs.cycle_counter.then_some(CYCLE_COUNTER),
        translated,
    )?;
    crate::fault::precede_exit_handlers();
    // Unvectorised, the runtime emulates sub-groups, and gets divergent control flow wrong.
    if needs.sub_groups && !log.contains("successfully vectorized (32)") {
        return Err(format!(
            "OpenCL's runtime did not vectorise a kernel with sub-group operations\n{log}"
        ));
    }
    let native = [NATIVE_MAGIC, options.as_bytes(), b"\0", code].concat();
    Ok((
        Module {
            names: program.kernel_names(),
            program,
            needs,
            takes_large_buffers,
            device,
            native,
        },
        log,
    ))
}

fn build_native(code: &[u8], device: Handle) -> Option<Result<(Module, String), String>> {
    let rest = code.strip_prefix(NATIVE_MAGIC)?;
    let options = CStr::from_bytes_until_nul(rest).ok()?.to_str().ok()?;
    Some(build(&rest[options.len() + 1..], options, device))
}

pub extern "system" fn create(
    _: Handle,
    device: Handle,
    description: &ze_module_desc_t,
    out: &mut Handle,
    log: Option<&mut Handle>,
) -> Status {
    // SAFETY: the C caller passed so many bytes, and options that are null or a string.
    let (code, options) = unsafe {
        let options = description
            .pBuildFlags
            .as_ref()
            .map(|text| CStr::from_ptr(text));
        (
            std::slice::from_raw_parts(description.pInputModule, description.inputSize),
            options.unwrap_or_default(),
        )
    };
    let built = match description.format {
        ze_module_format_t::ZE_MODULE_FORMAT_NATIVE => {
            build_native(code, device).ok_or(Error::INVALID_NATIVE_BINARY)?
        }
        _ => build(code, &options.to_string_lossy(), device),
    };
    if let Some(log) = log {
        let (Ok((_, text)) | Err(text)) = &built;
        *log = Handle::new(Log(CString::new(text.replace('\0', "")).unwrap_or_default()));
    }
    built
        .map(|(module, _)| *out = Handle::new(module))
        .or(Err(Error::MODULE_BUILD_FAILURE))
}

pub extern "system" fn native_code(module: Handle, size: &mut usize, out: Array<u8>) -> Status {
    out.answer(size, &module.get::<Module>().native)
}

pub extern "system" fn kernel_names(
    module: Handle,
    count: &mut u32,
    out: Array<*const c_char>,
) -> Status {
    out.answer(
        count,
        &Vec::from_iter(
            module
                .get::<Module>()
                .names
                .iter()
                .map(|name| name.as_ptr()),
        ),
    )
}

pub extern "system" fn log_text(log: Handle, size: &mut usize, out: Array<u8>) -> Status {
    out.answer(size, log.get::<Log>().0.as_bytes_with_nul())
}
