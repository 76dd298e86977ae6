//! Where memory is, and who may use it, in CUDA's terms.

use crate::device::Device;
use crate::{Error, Result, valid};
use backend_api::Access;
use cuda_types::{CUmemAccess_flags as Flags, CUmemLocation, CUmemLocationType as Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Device(i32),
    Host,
    /// We tell no NUMA nodes apart: all of the host is node 0.
    HostNode,
}

impl Location {
    pub fn new(location: CUmemLocation) -> Result<Self> {
        match location.type_ {
            Type::CU_MEM_LOCATION_TYPE_DEVICE => {
                Device::get(location.id).map(|device| Self::Device(device.ordinal))
            }
            Type::CU_MEM_LOCATION_TYPE_HOST => Ok(Self::Host),
            Type::CU_MEM_LOCATION_TYPE_HOST_NUMA => {
                valid(location.id == 0).map(|()| Self::HostNode)
            }
            Type::CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT => Ok(Self::HostNode),
            _ => Err(Error::INVALID_VALUE),
        }
    }

    /// A pool of managed memory need not have a location, and then counts as the host's.
    pub fn of_pool(location: CUmemLocation, managed: bool) -> Result<Self> {
        if managed && location.type_ == Type::CU_MEM_LOCATION_TYPE_NONE {
            Ok(Self::Host)
        } else {
            Self::new(location)
        }
    }

    /// From the older calls, which name the host by `CU_DEVICE_CPU`.
    pub fn from_ordinal(ordinal: i32) -> Result<Self> {
        if ordinal == cuda_types::CU_DEVICE_CPU {
            Ok(Self::Host)
        } else {
            Device::get(ordinal).map(|_| Self::Device(ordinal))
        }
    }

    pub fn ordinal(self) -> i32 {
        match self {
            Self::Device(ordinal) => ordinal,
            Self::Host | Self::HostNode => cuda_types::CU_DEVICE_CPU,
        }
    }

    pub fn to_cuda(self) -> CUmemLocation {
        let (type_, id) = match self {
            Self::Device(ordinal) => (Type::CU_MEM_LOCATION_TYPE_DEVICE, ordinal),
            Self::Host => (Type::CU_MEM_LOCATION_TYPE_HOST, 0),
            Self::HostNode => (Type::CU_MEM_LOCATION_TYPE_HOST_NUMA, 0),
        };
        CUmemLocation { type_, id }
    }

    /// The device that provides virtual memory at this location.
    pub fn device(self) -> Result<&'static Device> {
        match self {
            Self::Device(ordinal) => Device::get(ordinal),
            Self::Host | Self::HostNode => {
                let device = Device::get(0)?;
                match device.virtual_memory() {
                    Some(mapping) if mapping.has_host_memory() => Ok(device),
                    _ => Err(crate::error::unsupported(
                        "the host as the location of virtual memory, with this GPU's driver",
                    )),
                }
            }
        }
    }
}

pub fn access_from_flags(flags: Flags) -> Result<Access> {
    match flags {
        Flags::CU_MEM_ACCESS_FLAGS_PROT_NONE => Ok(Access::None),
        Flags::CU_MEM_ACCESS_FLAGS_PROT_READ => Ok(Access::Read),
        Flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE => Ok(Access::ReadWrite),
        _ => Err(Error::INVALID_VALUE),
    }
}

pub fn access_flags(access: Access) -> Flags {
    match access {
        Access::None => Flags::CU_MEM_ACCESS_FLAGS_PROT_NONE,
        Access::Read => Flags::CU_MEM_ACCESS_FLAGS_PROT_READ,
        Access::ReadWrite => Flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    }
}
