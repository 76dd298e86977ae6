use crate::prelude::*;
use crate::process;
use CUmemAllocationHandleType as HandleType;
use backend_api::Access;
use zluda_core::memory::{self, Location};
use zluda_core::pool::{Pool, Properties};

pub fn is_managed(kind: CUmemAllocationType) -> Result<bool> {
    match kind {
        CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED => Ok(false),
        CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_MANAGED => Ok(true),
        _ => Err(Error::INVALID_VALUE),
    }
}

pub fn is_shareable(kinds: HandleType) -> Result<bool> {
    match kinds {
        HandleType::CU_MEM_HANDLE_TYPE_NONE => Ok(false),
        HandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR => Ok(true),
        _ => Err(Error::NOT_SUPPORTED),
    }
}

pub fn check_file_type(kind: HandleType, flags: u64) -> Result {
    valid(is_shareable(kind)? && flags == 0)
}

/// The `usage` of a pool or of physical memory, of which the caller accepts the bits in `known`.
pub fn check_usage(usage: u16, known: u32) -> Result {
    // Pools and physical memory have the same bit for it.
    if u32::from(usage) & CU_MEM_CREATE_USAGE_HW_DECOMPRESS != 0 {
        return Err(zluda_core::unsupported("hardware decompression"));
    }
    valid(u32::from(usage) & !known == 0)
}

pub fn grant(description: CUmemAccessDesc) -> Result<(Location, Access)> {
    Ok((
        Location::new(description.location)?,
        memory::access_from_flags(description.flags)?,
    ))
}

pub fn create(pool: Out<CUmemoryPool>, In(properties): In<CUmemPoolProps>) -> Result {
    check_usage(properties.usage, 0)?;
    let managed = is_managed(properties.allocType)?;
    let location = Location::of_pool(properties.location, managed)?;
    let (shareable, max_bytes) = (
        is_shareable(properties.handleTypes)?,
        properties.maxSize as u64,
    );
    pool.give(&Pool::create(Properties {
        location,
        managed,
        shareable,
        max_bytes,
    })?)
}

pub fn destroy(pool: Arc<Pool>) -> Result {
    pool.destroy()
}

pub fn trim_to(pool: Arc<Pool>, keep: u64) -> Result {
    pool.trim(keep);
    Ok(())
}

pub fn get_attribute(pool: Arc<Pool>, attribute: CUmemPool_attribute, out: Out<c_void>) -> Result {
    use CUmemAllocationType as Type;
    use CUmemPool_attribute as A;
    let made = pool.properties;
    let word = match attribute {
        A::CU_MEMPOOL_ATTR_MAX_POOL_SIZE => return out.cast().set(made.max_bytes),
        A::CU_MEMPOOL_ATTR_ALLOCATION_TYPE if made.managed => {
            Type::CU_MEM_ALLOCATION_TYPE_MANAGED.0
        }
        A::CU_MEMPOOL_ATTR_ALLOCATION_TYPE => Type::CU_MEM_ALLOCATION_TYPE_PINNED.0,
        A::CU_MEMPOOL_ATTR_EXPORT_HANDLE_TYPES if made.shareable => {
            HandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR.0
        }
        A::CU_MEMPOOL_ATTR_EXPORT_HANDLE_TYPES | A::CU_MEMPOOL_ATTR_HW_DECOMPRESS_ENABLED => 0,
        A::CU_MEMPOOL_ATTR_LOCATION_ID => made.location.to_cuda().id as u32,
        A::CU_MEMPOOL_ATTR_LOCATION_TYPE => made.location.to_cuda().type_.0,
        _ => return get_setting(&pool, attribute, out),
    };
    out.cast().set(word)
}

fn get_setting(pool: &Pool, attribute: CUmemPool_attribute, out: Out<c_void>) -> Result {
    let value = pool.attribute(attribute)?;
    if Pool::is_switch(attribute) {
        out.cast().set(value as i32)
    } else {
        out.cast().set(value)
    }
}

pub fn set_attribute(
    pool: Arc<Pool>,
    attribute: CUmemPool_attribute,
    value: List<c_void>,
) -> Result {
    pool.attribute(attribute)?;
    let value = if Pool::is_switch(attribute) {
        value.cast::<u32>().get(0)?.into()
    } else {
        value.cast().get(0)?
    };
    pool.set_attribute(attribute, value)
}

pub fn get_access(
    flags: Out<CUmemAccess_flags>,
    pool: Arc<Pool>,
    In(location): In<CUmemLocation>,
) -> Result {
    flags.set(memory::access_flags(pool.access(Location::new(location)?)))
}

pub fn set_access(pool: Arc<Pool>, descriptions: List<CUmemAccessDesc>, count: usize) -> Result {
    descriptions
        .map(count, grant)?
        .into_iter()
        .try_for_each(|(location, access)| pool.set_access(location, access))
}

pub fn export_to_shareable_handle(
    file: Out<c_void>,
    pool: Arc<Pool>,
    kind: HandleType,
    flags: u64,
) -> Result {
    check_file_type(kind, flags)?;
    file.cast().set(process::give_file(pool.export()?)?)
}

pub fn import_from_shareable_handle(
    pool: Out<CUmemoryPool>,
    file: *mut c_void,
    kind: HandleType,
    flags: u64,
) -> Result {
    check_file_type(kind, flags)?;
    pool.give(&Pool::import(process::copy_file(file)?)?)
}

pub fn export_pointer(data: Out<CUmemPoolPtrExportData>, address: u64) -> Result {
    data.set(CUmemPoolPtrExportData {
        reserved: Pool::export_pointer(address)?,
    })
}

pub fn import_pointer(
    address: Out<u64>,
    pool: Arc<Pool>,
    In(data): In<CUmemPoolPtrExportData>,
) -> Result {
    address.set(pool.import_pointer(&data.reserved)?)
}
