//! Kernels, and what a launch takes from them.

use crate::device::{ARGUMENT_BYTES, SHARED_BYTES, group_threads};
use crate::handle::{Array, Handle};
use crate::list::Work;
use crate::module::Module;
use crate::opencl::{self, Argument};
use crate::{Error, Result, Status, fault, memory, require};
use level_zero_sys::{ze_kernel_desc_t, ze_kernel_properties_t};
use parking_lot::Mutex;
use std::ffi::CStr;
use std::sync::Arc;

pub const COOPERATIVE_GROUPS: u32 = 1;
/// The flags for host, device and shared memory.
const ALL_INDIRECT_ACCESS: u32 = 7;

#[derive(Clone, Default)]
struct Settings {
    arguments: Vec<Option<Argument>>,
    group: [usize; 3],
    indirect_access: u32,
}

pub struct Kernel {
    entry: opencl::Kernel,
    module: Arc<Module>,
    settings: Mutex<Settings>,
}

impl Kernel {
    pub fn launch(self: Arc<Self>, groups: [usize; 3]) -> Result<Work> {
        let Settings {
            arguments,
            group,
            indirect_access,
        } = self.settings.lock().clone();
        let arguments: Option<Vec<Argument>> = arguments.into_iter().collect();
        require(
            arguments.is_some() && group[0] > 0,
            "a kernel was launched without an argument or a group size",
        );
        let arguments = arguments.unwrap_or_default();
        let (mut local, mut passed) = (0, 0);
        for argument in &arguments {
            match argument {
                Argument::Local(bytes) => local += bytes,
                Argument::Value(bytes) => {
                    crate::peers::check_pointers(bytes, self.module.device);
                    passed += bytes.len();
                }
                Argument::Pointer(_) => passed += 8,
            }
        }
        require(
            passed <= ARGUMENT_BYTES,
            "a kernel's arguments are too large",
        );
        require(
            !self.module.needs.indirect_access || indirect_access == ALL_INDIRECT_ACCESS,
            "a kernel makes pointers from numbers, but zeKernelSetIndirectAccess has not allowed it",
        );
        require(
            self.module.takes_large_buffers || !memory::has_large_allocation(),
            "there is an allocation above 4 GiB, but the kernel was not built for one",
        );
        if local > SHARED_BYTES {
            return Err(Error::OUT_OF_DEVICE_MEMORY);
        }
        Ok(Box::new(move |queue| {
            fault::watch(|| queue.run(&self.entry, &arguments, groups, group))
        }))
    }
}

pub extern "system" fn create(
    module: Handle,
    description: &ze_kernel_desc_t,
    out: &mut Handle,
) -> Status {
    let module = module.get::<Module>();
    // SAFETY: the C caller passed a string.
    let name = unsafe { CStr::from_ptr(description.pKernelName) };
    let entry = module
        .program
        .kernel(name)
        .ok_or(Error::INVALID_KERNEL_NAME)?;
    let settings = Settings {
        arguments: vec![None; entry.takes_pointer.len()],
        ..Settings::default()
    };
    *out = Handle::new(Kernel {
        entry,
        module,
        settings: settings.into(),
    });
    Ok(())
}

pub extern "system" fn set_group_size(kernel: Handle, x: u32, y: u32, z: u32) -> Status {
    let group = [x, y, z].map(|size| size as usize);
    if !(1..=group_threads() as usize).contains(&group.iter().product()) {
        return Err(Error::INVALID_GROUP_SIZE_DIMENSION);
    }
    kernel.get::<Kernel>().settings.lock().group = group;
    Ok(())
}

pub extern "system" fn set_argument(
    kernel: Handle,
    index: u32,
    size: usize,
    value: Array<u8>,
) -> Status {
    let (kernel, index) = (kernel.get::<Kernel>(), index as usize);
    let argument = match kernel
        .entry
        .takes_pointer
        .get(index)
        .ok_or(Error::INVALID_KERNEL_ARGUMENT_INDEX)?
    {
        _ if value.is_null() => Argument::Local(size),
        false => Argument::Value(value.read(size)),
        true => {
            let bytes = value
                .read(size)
                .try_into()
                .or(Err(Error::INVALID_KERNEL_ARGUMENT_SIZE))?;
            let address = usize::from_le_bytes(bytes);
            memory::check_allocated(address, 1);
            Argument::Pointer(address)
        }
    };
    kernel.settings.lock().arguments[index] = Some(argument);
    Ok(())
}

pub extern "system" fn set_indirect_access(kernel: Handle, flags: u32) -> Status {
    kernel.get::<Kernel>().settings.lock().indirect_access = flags;
    Ok(())
}

pub extern "system" fn properties(kernel: Handle, out: &mut ze_kernel_properties_t) -> Status {
    out.numKernelArgs = kernel.get::<Kernel>().entry.takes_pointer.len() as u32;
    (out.maxSubgroupSize, out.maxNumSubgroups) = (32, group_threads() / 32);
    Ok(())
}

pub extern "system" fn cooperative_groups(_: Handle, out: &mut u32) -> Status {
    *out = COOPERATIVE_GROUPS;
    Ok(())
}
