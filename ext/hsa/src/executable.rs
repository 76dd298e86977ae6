use crate::query::{attributes, value};
use crate::{Agent, Error, Result};
use hsa_sys::{
    Functions, hsa_code_object_reader_t, hsa_default_float_rounding_mode_t,
    hsa_executable_symbol_t, hsa_executable_t, hsa_profile_t,
};
use std::ffi::CString;
use std::ptr::{null, null_mut};

/// The runtime wants a reader and its bytes to outlive what was loaded from them.
struct Reader<'a> {
    api: &'a Functions,
    handle: hsa_code_object_reader_t,
    _bytes: Vec<u8>,
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        // SAFETY: the reader is ours to destroy.
        let _ = self
            .api
            .hsa_code_object_reader_destroy
            .map(|destroy| unsafe { destroy(self.handle) });
    }
}

/// A code object, loaded for one agent.
pub struct Executable<'a> {
    agent: Agent<'a>,
    handle: hsa_executable_t,
    reader: Reader<'a>,
}

impl<'a> Executable<'a> {
    pub fn load(agent: Agent<'a>, code_object: Vec<u8>) -> Result<Self> {
        let (api, profile) = (agent.api, hsa_profile_t(agent.profile()?));
        let rounding = hsa_default_float_rounding_mode_t::HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;
        let (bytes, size) = (code_object.as_ptr().cast(), code_object.len());
        // SAFETY: the reader keeps the bytes, the handles are alive, and the options are optional.
        unsafe {
            let handle = value(|out| {
                Ok(api.hsa_code_object_reader_create_from_memory?(
                    bytes, size, out,
                ))
            })?;
            let reader = Reader {
                api,
                handle,
                _bytes: code_object,
            };
            let handle = value(|out| {
                Ok(api.hsa_executable_create_alt?(
                    profile,
                    rounding,
                    null(),
                    out,
                ))
            })?;
            let executable = Self {
                agent,
                handle,
                reader,
            };
            api.hsa_executable_load_agent_code_object?(
                handle,
                agent.handle,
                executable.reader.handle,
                null(),
                null_mut(),
            )?;
            api.hsa_executable_freeze?(handle, null())?;
            Ok(executable)
        }
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel<'_>> {
        let Agent { api, handle: agent } = self.agent;
        let name = CString::new(format!("{name}.kd"))
            .map_err(|_| Error::Unsuitable("a name holds a NUL"))?;
        let find = api.hsa_executable_get_symbol_by_name?;
        // SAFETY: the name is terminated, and the handles are alive.
        let handle = value(|out| Ok(unsafe { find(self.handle, name.as_ptr(), &agent, out) }))?;
        Ok(Kernel { api, handle })
    }
}

impl Drop for Executable<'_> {
    fn drop(&mut self) {
        // SAFETY: no kernel borrows the executable any more.
        let _ = self
            .agent
            .api
            .hsa_executable_destroy
            .map(|destroy| unsafe { destroy(self.handle) });
    }
}

#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    api: &'a Functions,
    handle: hsa_executable_symbol_t,
}

impl Kernel<'_> {
    attributes! { hsa_executable_symbol_get_info(handle), hsa_executable_symbol_info_t:
        /// With the hidden arguments.
        pub argument_bytes = HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE -> u32;
        pub group_bytes = HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE -> u32;
        pub private_bytes = HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE -> u32;
        pub(crate) object = HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT -> u64;
    }
}
