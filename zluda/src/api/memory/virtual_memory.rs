use crate::api::memory_pool::{check_file_type, check_usage, is_shareable};
use crate::prelude::*;
use crate::process;
use zluda_core::memory::{self, Location, Physical};
use zluda_core::texture::{Array, MipmappedArray};

pub fn address_reserve(
    address: Out<u64>,
    bytes: u64,
    alignment: u64,
    hint: u64,
    flags: u64,
) -> Result {
    valid(flags == 0)?;
    address.set(memory::reserve_addresses(bytes, alignment, hint)?)
}

pub fn address_free(address: u64, bytes: u64) -> Result {
    memory::free_addresses(address, bytes)
}

fn location_of(properties: &CUmemAllocationProp) -> Result<Location> {
    valid(properties.type_ == CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED)?;
    Location::new(properties.location)
}

pub fn get_allocation_granularity(
    granularity: Out<usize>,
    In(properties): In<CUmemAllocationProp>,
    option: CUmemAllocationGranularity_flags,
) -> Result {
    valid(option.0 <= CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_RECOMMENDED.0)?;
    // Programs ask before they have filled in the properties, and CUDA answers.
    let device = Device::get(properties.location.id)?;
    granularity.set(memory::granularity(device)? as usize)
}

pub fn create(
    handle: Out<u64>,
    bytes: u64,
    In(properties): In<CUmemAllocationProp>,
    flags: u64,
) -> Result {
    valid(flags == 0)?;
    check_usage(properties.allocFlags.usage, CU_MEM_CREATE_USAGE_TILE_POOL)?;
    if properties.allocFlags.gpuDirectRDMACapable != 0 {
        return Err(zluda_core::unsupported("GPUDirect RDMA"));
    }
    let shareable = is_shareable(properties.requestedHandleTypes)?;
    handle.set(
        Physical::create(
            location_of(&properties)?,
            bytes,
            shareable,
            properties.allocFlags.usage,
        )?
        .handle()
        .0,
    )
}

pub fn get_allocation_properties_from_handle(
    out: Out<CUmemAllocationProp>,
    physical: Arc<Physical>,
) -> Result {
    let mut properties = CUmemAllocationProp {
        type_: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: CUmemAllocationHandleType(physical.shareable.into()),
        location: physical.location.to_cuda(),
        ..Default::default()
    };
    properties.allocFlags.usage = physical.usage;
    out.set(properties)
}

pub fn release(physical: Arc<Physical>) -> Result {
    physical.release()
}

pub fn retain_allocation_handle(handle: Out<u64>, address: Address) -> Result {
    handle.set(Physical::retain_at(address.0)?.handle().0)
}

pub fn map(address: u64, bytes: u64, offset: u64, physical: Arc<Physical>, flags: u64) -> Result {
    valid(flags == 0)?;
    physical.map(address, bytes, offset)
}

pub fn unmap(address: u64, bytes: u64) -> Result {
    memory::unmap(address, bytes)
}

pub fn set_access(
    address: u64,
    bytes: u64,
    descriptions: List<CUmemAccessDesc>,
    count: usize,
) -> Result {
    valid(count > 0)?;
    let grants = descriptions.map(count, crate::api::memory_pool::grant)?;
    grants
        .into_iter()
        .try_for_each(|(location, access)| memory::set_access(address, bytes, location, access))
}

pub fn get_access(flags: Out<u64>, In(location): In<CUmemLocation>, address: u64) -> Result {
    flags.set(
        memory::access_flags(memory::access(address, Location::new(location)?)?)
            .0
            .into(),
    )
}

pub fn export_to_shareable_handle(
    file: Out<c_void>,
    physical: Arc<Physical>,
    kind: CUmemAllocationHandleType,
    flags: u64,
) -> Result {
    check_file_type(kind, flags)?;
    file.cast().set(process::give_file(physical.export()?)?)
}

pub fn import_from_shareable_handle(
    handle: Out<u64>,
    file: *mut c_void,
    kind: CUmemAllocationHandleType,
) -> Result {
    check_file_type(kind, 0)?;
    handle.set(Physical::import(process::copy_file(file)?)?.handle().0)
}

/// Only arrays with deferred mapping can be mapped, and only whole.
pub fn map_array_async(requests: List<CUarrayMapInfo>, count: u32, stream: Arc<Stream>) -> Result {
    valid(count > 0)?;
    let requests = requests.map(count as usize, |request| {
        valid(request.flags == 0 && request.deviceBitMask == 1 << stream.context.device.ordinal)?;
        // SAFETY: each member of these unions is one handle.
        let (resource, physical) = unsafe {
            (
                request.resource.array.raw(),
                Handle(request.memHandle.memHandle),
            )
        };
        let backing = match request.resourceType {
            CUresourcetype::CU_RESOURCE_TYPE_ARRAY => Array::find(resource)?.backing.clone(),
            CUresourcetype::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => {
                MipmappedArray::find(resource)?.backing().clone()
            }
            _ => return Err(Error::INVALID_VALUE),
        };
        match request.memOperationType {
            CUmemOperationType::CU_MEM_OPERATION_TYPE_MAP => {
                Ok((backing, Some((Physical::find(physical)?, request.offset))))
            }
            CUmemOperationType::CU_MEM_OPERATION_TYPE_UNMAP => Ok((backing, None)),
            _ => Err(Error::INVALID_VALUE),
        }
    })?;
    requests
        .into_iter()
        .try_for_each(|(backing, place)| backing.map(place, &stream))
}
