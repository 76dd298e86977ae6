use crate::handle::{call, list, tagged, text};
use crate::sys::{ze_driver_extension_properties_t, ze_driver_handle_t, ze_init_flag_t};
use crate::{Device, Result};
use std::fmt;

/// One vendor's driver. It lasts as long as the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Driver(ze_driver_handle_t);

/// Of Level Zero or of SPIR-V.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16, pub u16);

impl From<u32> for Version {
    fn from(packed: u32) -> Self {
        Self((packed >> 16) as u16, packed as u16)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl Driver {
    /// Starts Level Zero, and lists the drivers of GPUs. With none, it fails with `UNINITIALIZED`.
    pub fn all() -> Result<Vec<Self>> {
        // SAFETY: `list` gives room for as many as it counts.
        let drivers = unsafe {
            call!(zeInit(ze_init_flag_t::ZE_INIT_FLAG_GPU_ONLY.0))?;
            list(Default::default(), |count, drivers| {
                call!(zeDriverGet(count, drivers))
            })?
        };
        Ok(drivers.into_iter().map(Self).collect())
    }

    pub fn devices(self) -> Result<Vec<Device>> {
        // SAFETY: `list` gives room for as many as it counts, and the handles are the driver's.
        unsafe {
            let devices = list(Default::default(), |count, devices| {
                call!(zeDeviceGet(self.0, count, devices))
            })?;
            Ok(Vec::from_iter(
                devices.into_iter().map(|raw| Device::from_ffi(raw)),
            ))
        }
    }

    pub fn api_version(self) -> Result<Version> {
        let mut version = crate::sys::ze_api_version_t(0);
        // SAFETY: the driver is live.
        unsafe { call!(zeDriverGetApiVersion(self.0, &mut version)) }?;
        Ok(version.0.into())
    }

    /// Intel's driver has its build number in the low 16 bits.
    pub fn version(self) -> Result<u32> {
        let mut properties = tagged!(ze_driver_properties_t, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
        // SAFETY: the driver is live, and the structure has its tag.
        unsafe { call!(zeDriverGetProperties(self.0, &mut properties)) }?;
        Ok(properties.driverVersion)
    }

    pub fn extensions(self) -> Result<Vec<String>> {
        let blank = ze_driver_extension_properties_t::default();
        // SAFETY: `list` gives room for as many as it counts.
        let found = list(blank, |count, found| unsafe {
            call!(zeDriverGetExtensionProperties(self.0, count, found))
        })?;
        Ok(found.iter().map(|each| text(&each.name)).collect())
    }

    pub fn as_ffi(self) -> ze_driver_handle_t {
        self.0
    }

    /// # Safety
    /// The handle came from `zeDriverGet`.
    pub unsafe fn from_ffi(raw: ze_driver_handle_t) -> Self {
        Self(raw)
    }
}
