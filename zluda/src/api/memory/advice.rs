//! Managed memory.

use super::batch::{read_starts, setting_for};
use crate::prelude::*;
use zluda_core::memory::{self, Advice, Location};

pub fn advise(address: u64, bytes: u64, advice: CUmem_advise, device: CUdevice) -> Result {
    memory::advise(address, bytes, advice, Location::from_ordinal(device))
}

pub fn advise_v2(
    address: u64,
    bytes: u64,
    advice: CUmem_advise,
    location: CUmemLocation,
) -> Result {
    memory::advise(address, bytes, advice, Location::new(location))
}

pub fn prefetch_async(address: u64, bytes: u64, device: CUdevice, stream: Arc<Stream>) -> Result {
    memory::prefetch(address, bytes, Location::from_ordinal(device)?, &stream)
}

pub fn prefetch_async_v2(
    address: u64,
    bytes: u64,
    location: CUmemLocation,
    flags: u32,
    stream: Arc<Stream>,
) -> Result {
    valid(flags == 0)?;
    memory::prefetch(address, bytes, Location::new(location)?, &stream)
}

fn each_range(
    addresses: List<u64>,
    sizes: List<usize>,
    count: usize,
    flags: u64,
    stream: &Stream,
    action: impl Fn(usize, u64, u64) -> Result,
) -> Result {
    valid(count > 0 && flags == 0 && !stream.is_legacy())?;
    (0..count).try_for_each(|index| action(index, addresses.get(index)?, sizes.get(index)? as u64))
}

pub fn prefetch_batch_async(
    addresses: List<u64>,
    sizes: List<usize>,
    count: usize,
    locations: List<CUmemLocation>,
    starts: List<usize>,
    location_count: usize,
    flags: u64,
    stream: Arc<Stream>,
) -> Result {
    let starts = read_starts(&starts, location_count, count)?;
    let locations = locations.map(location_count, Location::new)?;
    each_range(
        addresses,
        sizes,
        count,
        flags,
        &stream,
        |index, address, bytes| {
            memory::prefetch(
                address,
                bytes,
                locations[setting_for(&starts, index)],
                &stream,
            )
        },
    )
}

pub fn discard_batch_async(
    addresses: List<u64>,
    sizes: List<usize>,
    count: usize,
    flags: u64,
    stream: Arc<Stream>,
) -> Result {
    each_range(
        addresses,
        sizes,
        count,
        flags,
        &stream,
        |_, address, bytes| memory::discard(address, bytes, &stream),
    )
}

fn write_attribute(
    data: &List<c_void>,
    bytes: usize,
    attribute: CUmem_range_attribute,
    advice: &Advice,
) -> Result {
    use CUmem_range_attribute as A;
    let words = data.cast::<i32>();
    if attribute == A::CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY {
        valid(bytes > 0 && bytes.is_multiple_of(4))?;
        return words.fill(
            advice
                .accessed_by
                .iter()
                .copied()
                .chain(std::iter::repeat(CU_DEVICE_INVALID))
                .take(bytes / 4),
        );
    }
    let ordinal = |at: Option<Location>| at.map_or(CU_DEVICE_INVALID, Location::ordinal);
    let kind = |at: Option<Location>| at.map_or(0, |at| at.to_cuda().type_.0 as i32);
    let id = |at: Option<Location>| {
        at.filter(|&at| at != Location::Host)
            .map_or(ordinal(at), |at| at.to_cuda().id)
    };
    valid(bytes == 4)?;
    words.set(
        0,
        match attribute {
            A::CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY => advice.read_mostly.into(),
            A::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION => ordinal(advice.preferred),
            A::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE => kind(advice.preferred),
            A::CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID => id(advice.preferred),
            A::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION => ordinal(advice.last_prefetch),
            A::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE => kind(advice.last_prefetch),
            A::CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID => id(advice.last_prefetch),
            _ => return Err(Error::INVALID_VALUE),
        },
    )
}

pub fn range_get_attribute(
    data: List<c_void>,
    size: usize,
    attribute: CUmem_range_attribute,
    address: u64,
    bytes: u64,
) -> Result {
    write_attribute(
        &data,
        size,
        attribute,
        &memory::range_advice(address, bytes)?,
    )
}

pub fn range_get_attributes(
    data: List<*mut c_void>,
    sizes: List<usize>,
    attributes: List<CUmem_range_attribute>,
    count: usize,
    address: u64,
    bytes: u64,
) -> Result {
    let advice = memory::range_advice(address, bytes)?;
    valid(count > 0)?;
    (0..count).try_for_each(|index| {
        write_attribute(
            &data.follow(index)?,
            sizes.get(index)?,
            attributes.get(index)?,
            &advice,
        )
    })
}
