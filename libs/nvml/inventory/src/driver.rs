use crate::{Device, Inventory};
use cuda_types::{CUcontext, CUdevice, CUdevice_attribute as Attribute, CUerror, CUresult, CUuuid};
use libloading::Library;
use std::ffi::CStr;

type Result<T> = std::result::Result<T, CUerror>;

/// A CUDA driver.
pub struct Driver(pub(crate) Library);

/// Calls an export, whose signature is given with the arguments.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr => $type:ty),*)) => {
        // SAFETY: each use gives the signature of CUDA's header, and pointers to its own variables.
        unsafe {
            let function = $driver.0.get::<unsafe extern "system" fn($($type),*) -> CUresult>(stringify!($name).as_bytes());
            function.map_or(Err(CUerror::NOT_FOUND), |function| function($($argument),*))
        }
    };
}

impl Driver {
    /// The driver that the program has loaded, if any.
    pub fn of_this_process() -> Option<Self> {
        #[cfg(unix)]
        let library = {
            use libloading::os::unix::{Library, RTLD_LAZY};
            const RTLD_NOLOAD: i32 = 4;
            // SAFETY: it loads nothing, so no initialiser runs.
            unsafe { Library::open(Some("libcuda.so.1"), RTLD_LAZY | RTLD_NOLOAD) }
        };
        #[cfg(windows)]
        let library = libloading::os::windows::Library::open_already_loaded("nvcuda.dll");
        Some(Self(library.ok()?.into()))
    }

    /// The UUID and the free memory of the device of the thread's context. It starts nothing.
    pub fn current_free_memory(&self) -> Result<([u8; 16], u64)> {
        let (mut device, mut free, mut total) = (0, 0, 0);
        call!(self, cuCtxGetDevice(&mut device => *mut CUdevice))?;
        call!(self, cuMemGetInfo_v2(&mut free => *mut usize, &mut total => *mut usize))?;
        Ok((self.uuid(device)?, free as u64))
    }

    pub(crate) fn inventory(&self, free_memory: bool) -> Result<Inventory> {
        let (mut cuda_version, mut count) = (0, 0);
        call!(self, cuInit(0 => u32))?;
        call!(self, cuDriverGetVersion(&mut cuda_version => *mut i32))?;
        call!(self, cuDeviceGetCount(&mut count => *mut i32))?;
        let devices = (0..count).map(|device| self.device(device, count, free_memory));
        Ok(Inventory {
            cuda_version,
            devices: devices.collect::<Result<_>>()?,
        })
    }

    fn device(&self, device: CUdevice, count: i32, free_memory: bool) -> Result<Device> {
        let (mut name, mut total) = ([0; 256], 0);
        call!(self, cuDeviceGetName(name.as_mut_ptr() => *mut u8, name.len() as i32 => i32, device => CUdevice))?;
        call!(self, cuDeviceTotalMem_v2(&mut total => *mut usize, device => CUdevice))?;
        let attribute = |attribute| {
            let mut value = 0;
            call!(self, cuDeviceGetAttribute(&mut value => *mut u32, attribute => Attribute, device => CUdevice))?;
            Ok(value)
        };
        let reaches = |peer| {
            let mut can = 0;
            call!(self, cuDeviceCanAccessPeer(&mut can => *mut i32, device => CUdevice, peer => CUdevice)).is_ok() && can != 0
        };
        Ok(Device {
            name: CStr::from_bytes_until_nul(&name)
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            uuid: self.uuid(device)?,
            pci: [
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
            ],
            capability: [
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ],
            total_memory: total as u64,
            free_memory: free_memory.then(|| self.free_memory(device)).transpose()?,
            clock_khz: attribute(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
            memory_clock_khz: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?,
            memory_bus_bits: attribute(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?,
            peers: (0..count).map(reaches).collect(),
        })
    }

    fn uuid(&self, device: CUdevice) -> Result<[u8; 16]> {
        let mut uuid = CUuuid::default();
        call!(self, cuDeviceGetUuid(&mut uuid => *mut CUuuid, device => CUdevice))?;
        Ok(uuid.bytes.map(|byte| byte as u8))
    }

    fn free_memory(&self, device: CUdevice) -> Result<u64> {
        let mut context = CUcontext::default();
        call!(self, cuDevicePrimaryCtxRetain(&mut context => *mut CUcontext, device => CUdevice))?;
        call!(self, cuCtxSetCurrent(context => CUcontext))?;
        Ok(self.current_free_memory()?.1)
    }
}
