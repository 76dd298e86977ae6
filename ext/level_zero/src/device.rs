use crate::handle::{Extension, call, list, output, tagged, text};
use crate::sys::*;
use crate::{Error, Result};

/// A GPU. It lasts as long as the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device(ze_device_handle_t);

macro_rules! queries {
    ($($(#[$doc:meta])* $method:ident: $function:ident, $structure:ident, $tag:ident;)*) => {$(
        $(#[$doc])*
        pub fn $method(self) -> Result<$structure> {
            let mut properties = tagged!($structure, $tag);
            // SAFETY: the device is live, and the structure has its tag.
            unsafe { call!($function(self.0, &mut properties)) }.map(|()| properties)
        }
    )*};
}

macro_rules! lists {
    ($($method:ident: $function:ident, $structure:ident, $tag:ident;)*) => {$(
        pub fn $method(self) -> Result<Vec<$structure>> {
            // SAFETY: `list` gives room for as many as it counts, each with its tag.
            list(tagged!($structure, $tag), |count, items| unsafe {
                call!($function(self.0, count, items))
            })
        }
    )*};
}

impl Device {
    queries! {
        /// `timerResolution` is in ticks a second.
        properties: zeDeviceGetProperties, ze_device_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
        compute_properties: zeDeviceGetComputeProperties, ze_device_compute_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES;
        module_properties: zeDeviceGetModuleProperties, ze_device_module_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES;
        memory_access: zeDeviceGetMemoryAccessProperties, ze_device_memory_access_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES;
        pci_properties: zeDevicePciGetPropertiesExt, ze_pci_ext_properties_t,
            ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES;
    }

    lists! {
        memories: zeDeviceGetMemoryProperties, ze_device_memory_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES;
        caches: zeDeviceGetCacheProperties, ze_device_cache_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES;
        queue_groups: zeDeviceGetCommandQueueGroupProperties, ze_command_queue_group_properties_t,
            ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;
    }

    /// How many vector engines work, or 0 if the driver doesn't tell. The counts of slices and sub-slices
    /// include some that are switched off.
    pub fn engine_count(self) -> Result<u32> {
        let mut count = Extension::new(ze_structure_type_t::ZE_STRUCTURE_TYPE_EU_COUNT_EXT, 0_u32);
        let mut properties = tagged!(
            ze_device_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
            pNext: (&raw mut count).cast(),
        );
        // SAFETY: the device is live, and both structures have their tags.
        unsafe { call!(zeDeviceGetProperties(self.0, &mut properties)) }.map(|()| count.fields)
    }

    pub fn can_access(self, peer: Self) -> Result<bool> {
        // SAFETY: both devices are live.
        output(|can| unsafe { call!(zeDeviceCanAccessPeer(self.0, peer.0, can)) })
            .map(|it: u8| it != 0)
    }

    /// Fails if the device has been lost.
    pub fn status(self) -> Result<()> {
        // SAFETY: the device is live.
        unsafe { call!(zeDeviceGetStatus(self.0)) }
    }

    pub fn name(self) -> Result<String> {
        Ok(text(&self.properties()?.name))
    }

    /// The group of engines that this crate's queues and lists use: the first that runs kernels.
    pub fn compute_group(self) -> Result<(u32, ze_command_queue_group_properties_t)> {
        let compute =
            ze_command_queue_group_property_flag_t::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
        let mut groups = (0..).zip(self.queue_groups()?);
        groups
            .find(|(_, group)| group.flags & compute.0 != 0)
            .ok_or(Error::Invalid("the device runs no kernels"))
    }

    pub fn as_ffi(self) -> ze_device_handle_t {
        self.0
    }

    /// # Safety
    /// The handle came from `zeDeviceGet` or `zeDeviceGetSubDevices`.
    pub unsafe fn from_ffi(raw: ze_device_handle_t) -> Self {
        Self(raw)
    }
}
