//! Allocations, and the rules for addresses in commands.

use crate::device::{ALLOCATION_BYTES, MEMORY_BYTES};
use crate::handle::Handle;
use crate::{Error, Result, Status, require};
use level_zero_sys::*;
use parking_lot::RwLock;
use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const PAGE: usize = 4096;

/// By their start: their size, and their layout if the memory is from the allocator.
static RANGES: RwLock<BTreeMap<usize, (usize, Option<Layout>)>> = RwLock::new(BTreeMap::new());

/// Whether there has been an allocation that 32-bit offsets do not span.
static LARGE: AtomicBool = AtomicBool::new(false);

/// The start and end of the last allocation that overlaps these bytes.
fn overlapping(start: usize, bytes: usize) -> Option<(usize, usize)> {
    let ranges = RANGES.read();
    let (&found, &(size, _)) = ranges.range(..start + bytes.max(1)).next_back()?;
    (found + size > start).then_some((found, found + size))
}

/// For the addresses that a GPU must be able to reach by itself.
pub fn check_allocated(start: usize, bytes: usize) {
    let inside = overlapping(start, bytes)
        .is_some_and(|(first, end)| first <= start && start + bytes <= end);
    require(
        inside,
        "a command needs memory from the driver, within one allocation",
    );
}

/// A copy may also be of the program's own memory.
pub fn check_copied(start: usize, bytes: usize) {
    let ranges = RANGES.read();
    let starts_inside = ranges
        .range(..=start)
        .next_back()
        .is_some_and(|(first, (size, _))| start < first + size);
    drop(ranges);
    if starts_inside {
        check_allocated(start, bytes);
    }
}

pub fn has_large_allocation() -> bool {
    LARGE.load(Relaxed)
}

pub fn add(start: usize, bytes: usize, layout: Option<Layout>) {
    require(
        overlapping(start, bytes).is_none(),
        "memory was mapped twice",
    );
    LARGE.fetch_or(bytes > ALLOCATION_BYTES, Relaxed);
    RANGES.write().insert(start, (bytes, layout));
}

/// Gives its size and layout.
pub fn remove(start: usize) -> (usize, Option<Layout>) {
    let found = RANGES.write().remove(&start);
    require(
        found.is_some(),
        "what was freed or unmapped is not the start of an allocation",
    );
    found.unwrap_or_default()
}

/// The structure with this tag in a chain of extensions.
pub fn extension<T>(mut next: *const c_void, tag: ze_structure_type_t) -> Option<&'static T> {
    // SAFETY: the C caller passed a chain of tagged structures, which last for the call.
    unsafe {
        while let Some(base) = next.cast::<ze_base_desc_t>().as_ref() {
            if base.stype == tag {
                return next.cast::<T>().as_ref();
            }
            next = base.pNext;
        }
    }
    None
}

fn allocate(extensions: *const c_void, bytes: usize, align: usize) -> Result<usize> {
    let tag = ze_structure_type_t::ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC;
    if bytes > ALLOCATION_BYTES
        && extension::<ze_relaxed_allocation_limits_exp_desc_t>(extensions, tag).is_none()
    {
        return Err(Error::UNSUPPORTED_SIZE);
    }
    if !(1..=MEMORY_BYTES as usize).contains(&bytes) {
        return Err(Error::UNSUPPORTED_SIZE);
    }
    if let Some(start) = crate::sharing::allocate(extensions, bytes) {
        return start;
    }
    // Whole pages, so that none is shared with memory that the program may import.
    let layout = Layout::from_size_align(bytes.next_multiple_of(PAGE), align.max(PAGE));
    let layout = layout.or(Err(Error::UNSUPPORTED_ALIGNMENT))?;
    // SAFETY: the size is not zero.
    match unsafe { alloc::alloc(layout) } as usize {
        0 => Err(Error::OUT_OF_DEVICE_MEMORY),
        start => {
            add(start, bytes, Some(layout));
            Ok(start)
        }
    }
}

pub extern "system" fn on_device(
    _: Handle,
    description: &ze_device_mem_alloc_desc_t,
    bytes: usize,
    align: usize,
    device: Handle,
    out: &mut usize,
) -> Status {
    *out = allocate(description.pNext, bytes, align)?;
    crate::peers::add(*out..*out + bytes, device);
    Ok(())
}

pub extern "system" fn shared(
    _: Handle,
    description: &ze_device_mem_alloc_desc_t,
    _: usize,
    bytes: usize,
    align: usize,
    _: Handle,
    out: &mut usize,
) -> Status {
    allocate(description.pNext, bytes, align).map(|start| *out = start)
}

pub extern "system" fn on_host(
    _: Handle,
    description: &ze_host_mem_alloc_desc_t,
    bytes: usize,
    align: usize,
    out: &mut usize,
) -> Status {
    let tag = ze_structure_type_t::ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC;
    let Some(own) = extension::<ze_external_memmap_sysmem_ext_desc_t>(description.pNext, tag)
    else {
        return allocate(description.pNext, bytes, align).map(|start| *out = start);
    };
    *out = own.pSystemMemory as usize;
    require(
        (*out | own.size as usize).is_multiple_of(PAGE),
        "imported memory is not whole pages",
    );
    add(*out, own.size as usize, None);
    Ok(())
}

pub extern "system" fn free(_: Handle, start: usize) -> Status {
    crate::peers::remove(start);
    if let (_, Some(layout)) = remove(start) {
        // SAFETY: `allocate` got this address with this layout.
        unsafe { alloc::dealloc(start as _, layout) };
    }
    crate::sharing::free(start);
    Ok(())
}
