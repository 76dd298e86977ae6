use crate::query::{attributes, list};
use crate::{Agent, Error, Result};
use hsa_sys::Functions;
use libloading::Library;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

const LIBRARY: &str = "libhsa-runtime64.so.1";

/// The initialised runtime.
pub struct System {
    pub(crate) api: Functions,
}

impl System {
    pub fn open() -> Result<Self> {
        let rocm = std::env::var_os("ROCM_PATH").map_or_else(|| "/opt/rocm".into(), PathBuf::from);
        // SAFETY: a library of this name is an HSA runtime. It is never unloaded, since its threads
        // may outlive us.
        unsafe {
            let library =
                Library::new(LIBRARY).or_else(|_| Library::new(rocm.join("lib").join(LIBRARY)));
            let api = Functions::find(&ManuallyDrop::new(library.map_err(Error::NoRuntime)?));
            api.hsa_init?()?;
            Ok(Self { api })
        }
    }

    attributes! { hsa_system_get_info(), hsa_system_info_t:
        pub version_major = HSA_SYSTEM_INFO_VERSION_MAJOR -> u16;
        pub version_minor = HSA_SYSTEM_INFO_VERSION_MINOR -> u16;
        /// In hertz.
        pub timestamp_frequency = HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY -> u64;
        endianness = HSA_SYSTEM_INFO_ENDIANNESS -> u32;
        machine_model = HSA_SYSTEM_INFO_MACHINE_MODEL -> u32;
    }

    pub fn is_little_endian(&self) -> Result<bool> {
        Ok(self.endianness()? == hsa_sys::hsa_endianness_t::HSA_ENDIANNESS_LITTLE.0)
    }

    pub fn address_bits(&self) -> Result<u32> {
        let large =
            self.machine_model()? == hsa_sys::hsa_machine_model_t::HSA_MACHINE_MODEL_LARGE.0;
        Ok(if large { 64 } else { 32 })
    }

    pub fn agents(&self) -> Result<Vec<Agent<'_>>> {
        let api = &self.api;
        // SAFETY: the callback and its data belong together.
        let handles =
            list(|callback, data| Ok(unsafe { api.hsa_iterate_agents?(callback, data) }))?;
        Ok(handles
            .into_iter()
            .map(|handle| Agent { api, handle })
            .collect())
    }
}

impl Drop for System {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the system any more.
        let _ = self
            .api
            .hsa_shut_down
            .map(|shut_down| unsafe { shut_down() });
    }
}
