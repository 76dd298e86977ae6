use crate::query::{attributes, list, text};
use crate::{Region, Result};
use hsa_sys::{
    Functions, hsa_agent_info_t, hsa_agent_t, hsa_device_type_t, hsa_isa_info_t, hsa_isa_t,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    Cpu,
    Gpu,
    Other,
}

/// A processor.
#[derive(Clone, Copy)]
pub struct Agent<'a> {
    pub(crate) api: &'a Functions,
    pub(crate) handle: hsa_agent_t,
}

impl<'a> Agent<'a> {
    attributes! { hsa_agent_get_info(handle), hsa_agent_info_t:
        pub node = HSA_AGENT_INFO_NODE -> u32;
        pub wavefront_size = HSA_AGENT_INFO_WAVEFRONT_SIZE -> u32;
        pub max_queues = HSA_AGENT_INFO_QUEUES_MAX -> u32;
        pub min_queue_size = HSA_AGENT_INFO_QUEUE_MIN_SIZE -> u32;
        pub max_queue_size = HSA_AGENT_INFO_QUEUE_MAX_SIZE -> u32;
        /// In bytes, from level 1 on. Zero means unknown.
        pub cache_sizes = HSA_AGENT_INFO_CACHE_SIZE -> [u32; 4];
        pub(crate) profile = HSA_AGENT_INFO_PROFILE -> u32;
        device = HSA_AGENT_INFO_DEVICE -> u32;
    }

    /// For a GPU, a name such as `gfx1100`.
    pub fn name(&self) -> Result<String> {
        self.label(hsa_agent_info_t::HSA_AGENT_INFO_NAME)
    }

    pub fn vendor(&self) -> Result<String> {
        self.label(hsa_agent_info_t::HSA_AGENT_INFO_VENDOR_NAME)
    }

    fn label(&self, attribute: hsa_agent_info_t) -> Result<String> {
        text(64, |out| {
            // SAFETY: both names take 64 bytes.
            Ok(unsafe { self.api.hsa_agent_get_info?(self.handle, attribute, out) })
        })
    }

    pub fn kind(&self) -> Result<DeviceKind> {
        Ok(match hsa_device_type_t(self.device()?) {
            hsa_device_type_t::HSA_DEVICE_TYPE_CPU => DeviceKind::Cpu,
            hsa_device_type_t::HSA_DEVICE_TYPE_GPU => DeviceKind::Gpu,
            _ => DeviceKind::Other,
        })
    }

    /// The best comes first.
    pub fn isas(&self) -> Result<Vec<Isa<'a>>> {
        let (api, iterate) = (self.api, self.api.hsa_agent_iterate_isas?);
        // SAFETY: the callback and its data belong together.
        let handles = list(|callback, data| Ok(unsafe { iterate(self.handle, callback, data) }))?;
        Ok(handles
            .into_iter()
            .map(|handle| Isa { api, handle })
            .collect())
    }

    pub fn regions(&self) -> Result<Vec<Region<'a>>> {
        let (api, iterate) = (self.api, self.api.hsa_agent_iterate_regions?);
        // SAFETY: the callback and its data belong together.
        let handles = list(|callback, data| Ok(unsafe { iterate(self.handle, callback, data) }))?;
        Ok(handles
            .into_iter()
            .map(|handle| Region { api, handle })
            .collect())
    }
}

/// An instruction set.
#[derive(Clone, Copy)]
pub struct Isa<'a> {
    api: &'a Functions,
    handle: hsa_isa_t,
}

impl Isa<'_> {
    attributes! { hsa_isa_get_info_alt(handle), hsa_isa_info_t:
        pub max_workgroup_size = HSA_ISA_INFO_WORKGROUP_MAX_SIZE -> u32;
        pub max_workgroup_dimensions = HSA_ISA_INFO_WORKGROUP_MAX_DIM -> [u16; 3];
        pub max_grid_dimensions = HSA_ISA_INFO_GRID_MAX_DIM -> [u32; 3];
        pub has_fast_f16 = HSA_ISA_INFO_FAST_F16_OPERATION -> bool;
        name_length = HSA_ISA_INFO_NAME_LENGTH -> u32;
    }

    /// Such as `amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-`.
    pub fn name(&self) -> Result<String> {
        let (info, name) = (
            self.api.hsa_isa_get_info_alt?,
            hsa_isa_info_t::HSA_ISA_INFO_NAME,
        );
        text(self.name_length()? as usize, |out| {
            // SAFETY: there is room for the length that the runtime gave, and for a terminator.
            Ok(unsafe { info(self.handle, name, out) })
        })
    }
}
