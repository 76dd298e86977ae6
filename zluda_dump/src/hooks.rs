//! What the tracer does after some calls, beyond showing their arguments. A function here replaces the
//! empty one of the same name.
#![allow(non_snake_case)]

pub use crate::exports::no_hooks::*;

use crate::call::Call;
use crate::exports::{arguments, traced_address};
use crate::{kernels, modules, peek, tables, tracer, work};
use cuda_types::*;
use std::ffi::c_void;
use trace_folder::Outcome;

pub fn cuInit(call: &mut Call, _: arguments::cuInit) {
    if call.result.is_ok() {
        work::start();
        crate::reasons::start();
    }
}

pub fn cuGetProcAddress(
    call: &mut Call,
    (name, function, version, flags): arguments::cuGetProcAddress,
) {
    let name = peek::text(name.addr(), 256).unwrap_or_default();
    let name = String::from_utf8_lossy(&name);
    let Some(real) = peek::word(function.addr()).filter(|&real| real != 0 && call.result.is_ok())
    else {
        // The runtime starts by asking for the empty name.
        call.outcome = if name.is_empty() {
            Outcome::Normal
        } else {
            Outcome::Missing
        };
        call.subject = Some(name.escape_debug().to_string());
        return;
    };
    let per_thread = CUdriverProcAddress_flags::CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    let export = entry_points::resolve(&name, version, flags & u64::from(per_thread.0) != 0).ok();
    let is_same = export
        .and_then(tracer::real_address)
        .map(|exported| exported == real);
    // Past the version of our headers, the driver may mean a signature that we do not know.
    let is_known = is_same.is_some_and(|is_same| is_same || version <= CUDA_VERSION as i32);
    match export
        .filter(|_| is_known)
        .zip(export.and_then(traced_address))
    {
        Some((export, traced)) => {
            // SAFETY: the driver has just written there.
            unsafe { function.write_unaligned(traced as *mut c_void) };
            let verb = if is_same == Some(true) {
                "it is"
            } else {
                "taken for"
            };
            call.note(format_args!("{verb} {export}"));
        }
        None => call.note("its calls are not traced"),
    }
}

pub fn cuGetProcAddress_v2(
    call: &mut Call,
    (name, function, version, flags, _): arguments::cuGetProcAddress_v2,
) {
    cuGetProcAddress(call, (name, function, version, flags));
}

pub fn cuGetExportTable(call: &mut Call, (table, id): arguments::cuGetExportTable) {
    // SAFETY: any bytes make an array of bytes.
    let Some(id) = (unsafe { peek::value(id.cast::<[u8; 16]>()) }) else {
        return;
    };
    if call.result.is_err() {
        call.outcome = Outcome::Missing;
        call.subject = Some(format!("{:032x}", u128::from_be_bytes(id)));
    } else if let Some(traced) = peek::word(table.addr()).and_then(|real| tables::traced(id, real))
    {
        // SAFETY: the driver has just written there.
        unsafe { table.write_unaligned(traced as *const c_void) };
    } else {
        call.note("its calls are not traced");
    }
}

pub fn cuModuleLoad(call: &mut Call, (_, path): arguments::cuModuleLoad) {
    modules::save_file(call, path);
}

pub fn cuModuleLoadData(call: &mut Call, (_, image): arguments::cuModuleLoadData) {
    modules::save(call, image.addr());
}

pub use cuModuleLoadData as cuModuleLoadFatBinary;

pub fn cuModuleLoadDataEx(call: &mut Call, (_, image, ..): arguments::cuModuleLoadDataEx) {
    modules::save(call, image.addr());
}

pub fn cuLibraryLoadData(call: &mut Call, (_, image, ..): arguments::cuLibraryLoadData) {
    modules::save(call, image.addr());
}

pub fn cuLibraryLoadFromFile(call: &mut Call, (_, path, ..): arguments::cuLibraryLoadFromFile) {
    modules::save_file(call, path);
}

pub fn cuLinkAddData(call: &mut Call, (linker, _, data, bytes, ..): arguments::cuLinkAddData) {
    modules::link(call, linker, |call| {
        modules::save_sized(call, data.addr(), bytes)
    });
}

pub use cuLinkAddData as cuLinkAddData_v2;

pub fn cuLinkAddFile(call: &mut Call, (linker, _, path, ..): arguments::cuLinkAddFile) {
    modules::link(call, linker, |call| modules::save_file(call, path));
}

pub use cuLinkAddFile as cuLinkAddFile_v2;

pub fn cuLinkDestroy(_: &mut Call, (linker,): arguments::cuLinkDestroy) {
    modules::forget(linker);
}

pub fn cuModuleGetFunction(call: &mut Call, (function, _, name): arguments::cuModuleGetFunction) {
    kernels::found(call, function.addr(), name);
}

pub fn cuLibraryGetKernel(call: &mut Call, (function, _, name): arguments::cuLibraryGetKernel) {
    kernels::found(call, function.addr(), name);
}

pub fn cuKernelGetFunction(call: &mut Call, (function, kernel): arguments::cuKernelGetFunction) {
    kernels::resolved(call, function.addr(), kernel);
}

pub fn cuLaunchKernel(call: &mut Call, (function, .., parameters, _): arguments::cuLaunchKernel) {
    kernels::launched(call, function, parameters.addr());
}

pub use cuLaunchKernel as cuLaunchKernel_ptsz;

pub fn cuLaunchKernelEx(
    call: &mut Call,
    (_, function, parameters, _): arguments::cuLaunchKernelEx,
) {
    kernels::launched(call, function, parameters.addr());
}

pub use cuLaunchKernelEx as cuLaunchKernelEx_ptsz;

pub fn cuLaunchCooperativeKernel(
    call: &mut Call,
    (function, .., parameters): arguments::cuLaunchCooperativeKernel,
) {
    kernels::launched(call, function, parameters.addr());
}

pub use cuLaunchCooperativeKernel as cuLaunchCooperativeKernel_ptsz;
