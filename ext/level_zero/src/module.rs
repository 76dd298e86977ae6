use crate::handle::{call, list, output, owns, tagged, text};
use crate::sys::*;
use crate::{Context, Device, Error, Kernel, Result};
use std::ffi::{CStr, CString};
use std::marker::PhantomData;
use std::ptr::null_mut;

/// Kernels, compiled for one device.
#[derive(Debug)]
pub struct Module<'c> {
    raw: ze_module_handle_t,
    borrows: PhantomData<&'c Context>,
}
owns!(Module<'_>, ze_module_handle_t, zeModuleDestroy);

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Invalid("a name or an option holds a NUL"))
}

/// Reads and destroys a build log.
///
/// # Safety
/// The handle is null, or a live log that is the caller's.
unsafe fn take_log(log: ze_module_build_log_handle_t) -> Result<String> {
    if log.0.is_null() {
        return Ok(String::new());
    }
    // SAFETY: the caller's promise. The text gets as much room as the driver asks for.
    unsafe {
        let read = output(|size| call!(zeModuleBuildLogGetString(log, size, null_mut()))).and_then(
            |mut size| {
                let mut characters = vec![0; size + 1];
                call!(zeModuleBuildLogGetString(
                    log,
                    &mut size,
                    characters.as_mut_ptr()
                ))?;
                Ok(text(&characters).trim().to_owned())
            },
        );
        call!(zeModuleBuildLogDestroy(log)).and(read)
    }
}

impl<'c> Module<'c> {
    /// Compiles OpenCL-style SPIR-V. It gives the build log too, or has it in [`Error::Build`].
    pub fn from_spirv(
        context: &'c Context,
        device: Device,
        spirv: &[u8],
        options: &str,
    ) -> Result<(Self, String)> {
        let format = ze_module_format_t::ZE_MODULE_FORMAT_IL_SPIRV;
        Self::build(context, device, format, spirv, options)
    }

    /// Loads what [`native_code`](Self::native_code) or `ocloc` gave, with a log likewise.
    pub fn from_native(
        context: &'c Context,
        device: Device,
        code: &[u8],
    ) -> Result<(Self, String)> {
        let format = ze_module_format_t::ZE_MODULE_FORMAT_NATIVE;
        Self::build(context, device, format, code, "")
    }

    fn build(
        context: &'c Context,
        device: Device,
        format: ze_module_format_t,
        code: &[u8],
        options: &str,
    ) -> Result<(Self, String)> {
        let options = c_string(options)?;
        let description = tagged!(
            ze_module_desc_t,
            ZE_STRUCTURE_TYPE_MODULE_DESC,
            format: format,
            inputSize: code.len(),
            pInputModule: code.as_ptr(),
            pBuildFlags: options.as_ptr(),
        );
        let mut log = ze_module_build_log_handle_t::default();
        // SAFETY: the code and the options outlive the call, and both new handles are ours.
        let (module, log) = unsafe {
            let built = output(|raw| {
                call!(zeModuleCreate(
                    context.as_ffi(),
                    device.as_ffi(),
                    &description,
                    raw,
                    &mut log
                ))
            });
            (built.map(|raw| Self::from_ffi(raw)), take_log(log))
        };
        match (module, log?) {
            (Ok(module), log) => Ok((module, log)),
            (Err(error), log) if log.is_empty() => Err(error),
            (Err(_), log) => Err(Error::Build(log)),
        }
    }

    pub fn native_code(&self) -> Result<Vec<u8>> {
        // SAFETY: the module is live, and the code gets as much room as the driver asks for.
        unsafe {
            let mut size =
                output(|size| call!(zeModuleGetNativeBinary(self.raw, size, null_mut())))?;
            let mut code = vec![0; size];
            call!(zeModuleGetNativeBinary(
                self.raw,
                &mut size,
                code.as_mut_ptr()
            ))
            .map(|()| code)
        }
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        // SAFETY: `list` gives room for as many as it counts. The names last as long as the module.
        unsafe {
            let names = list(c"".as_ptr(), |count, names| {
                call!(zeModuleGetKernelNames(self.raw, count, names))
            })?;
            let owned = |name| CStr::from_ptr(name).to_string_lossy().into_owned();
            Ok(names.into_iter().map(owned).collect())
        }
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel<'_>> {
        let name = c_string(name)?;
        let description =
            tagged!(ze_kernel_desc_t, ZE_STRUCTURE_TYPE_KERNEL_DESC, pKernelName: name.as_ptr());
        // SAFETY: the name outlives the call, and the module outlives the new handle.
        unsafe {
            output(|raw| call!(zeKernelCreate(self.raw, &description, raw)))
                .map(|raw| Kernel::from_ffi(raw))
        }
    }
}
