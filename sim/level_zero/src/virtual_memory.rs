//! Physical memory is a file in memory, which can be mapped anywhere.

use crate::handle::{self, Handle};
use crate::{Error, Result, Status, memory, require};
use level_zero_sys::{
    ze_memory_access_attribute_t as Access, ze_physical_mem_desc_t, ze_physical_mem_flag_t as Flag,
    ze_physical_mem_properties_t, ze_structure_type_t as Tag,
};
use libc::{
    MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED, PROT_NONE, PROT_READ,
    PROT_WRITE, c_int,
};
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd};

const PAGE: usize = 64 << 10;
const NOTHING: c_int = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

/// The file of each mapping, by its start.
static MAPPED: Mutex<BTreeMap<usize, c_int>> = Mutex::new(BTreeMap::new());

/// The files that stand for the host's memory.
static ON_HOST: Mutex<BTreeSet<c_int>> = Mutex::new(BTreeSet::new());

/// For both export and import.
#[repr(C)]
pub struct FileExtension {
    tag: Tag,
    next: usize,
    kinds: u32,
    pub file: c_int,
}

fn check_pages(numbers: usize) {
    require(
        numbers.is_multiple_of(PAGE),
        "an address or a size is not a multiple of the page size",
    );
}

fn protection(access: Access) -> c_int {
    match access {
        Access::ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE => PROT_READ | PROT_WRITE,
        Access::ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY => PROT_READ,
        _ => PROT_NONE,
    }
}

/// # Safety
/// With `MAP_FIXED`, the addresses are part of a reservation.
pub unsafe fn mmap(
    start: usize,
    bytes: usize,
    protection: c_int,
    flags: c_int,
    file: c_int,
    offset: usize,
) -> Result<usize> {
    // SAFETY: the caller's promise.
    match unsafe { libc::mmap(start as _, bytes, protection, flags, file, offset as _) } {
        libc::MAP_FAILED => Err(Error::OUT_OF_HOST_MEMORY),
        found => Ok(found as usize),
    }
}

pub extern "system" fn page_size(_: Handle, _: Handle, _: usize, out: &mut usize) -> Status {
    *out = PAGE;
    Ok(())
}

pub extern "system" fn create(
    _: Handle,
    _: Handle,
    description: &ze_physical_mem_desc_t,
    out: &mut Handle,
) -> Status {
    check_pages(description.size);
    let tag = Tag::ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD;
    if let Some(imported) = memory::extension::<FileExtension>(description.pNext, tag) {
        // SAFETY: the C caller passed an open file.
        let file = unsafe { BorrowedFd::borrow_raw(imported.file) }.try_clone_to_owned();
        *out = Handle::new(File::from(file.or(Err(Error::INVALID_ARGUMENT))?));
        return Ok(());
    }
    let file = memory_file(description.size)?;
    if description.flags & Flag::ZE_PHYSICAL_MEM_FLAG_ALLOCATE_ON_HOST.0 != 0 {
        ON_HOST.lock().insert(file.as_raw_fd());
    }
    *out = Handle::new(file);
    Ok(())
}

pub fn memory_file(bytes: usize) -> Result<File> {
    // SAFETY: the name is a string, and a new descriptor is ours.
    let file = unsafe {
        match libc::memfd_create(c"physical".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => return Err(Error::OUT_OF_HOST_MEMORY),
            descriptor => File::from_raw_fd(descriptor),
        }
    };
    file.set_len(bytes as u64)
        .or(Err(Error::OUT_OF_DEVICE_MEMORY))?;
    Ok(file)
}

pub extern "system" fn properties(
    _: Handle,
    memory: Handle,
    out: &mut ze_physical_mem_properties_t,
) -> Status {
    let file = memory.get::<File>();
    out.size = file.metadata().or(Err(Error::UNKNOWN))?.len();
    // SAFETY: the C caller passed a chain of tagged structures, and only one with this tag is written.
    unsafe {
        let next = out.pNext.cast::<FileExtension>();
        if !next.is_null() && (*next).tag == Tag::ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD {
            (*next).file = file.as_raw_fd();
        }
    }
    Ok(())
}

pub extern "system" fn destroy(_: Handle, memory: Handle) -> Status {
    ON_HOST.lock().remove(&memory.get::<File>().as_raw_fd());
    handle::destroy::<File>(memory)
}

pub extern "system" fn reserve(_: Handle, hint: usize, bytes: usize, out: &mut usize) -> Status {
    check_pages(bytes);
    let padded = bytes.checked_add(PAGE).ok_or(Error::UNSUPPORTED_SIZE)?;
    // SAFETY: the mapping is new, and only its margins are given back.
    unsafe {
        let start = mmap(hint, padded, PROT_NONE, NOTHING, -1, 0)?;
        *out = start.next_multiple_of(PAGE);
        libc::munmap(start as _, *out - start);
        libc::munmap((*out + bytes) as _, start + PAGE - *out);
    }
    Ok(())
}

pub extern "system" fn release(_: Handle, start: usize, bytes: usize) -> Status {
    // SAFETY: the C caller passed a reservation.
    unsafe { libc::munmap(start as _, bytes) };
    Ok(())
}

pub extern "system" fn map(
    _: Handle,
    start: usize,
    bytes: usize,
    memory: Handle,
    offset: usize,
    access: Access,
) -> Status {
    check_pages(start | bytes | offset);
    let (file, mut mapped) = (memory.get::<File>(), MAPPED.lock());
    // As Intel's driver does.
    let is_on_host = ON_HOST.lock().contains(&file.as_raw_fd());
    if !is_on_host && mapped.values().any(|&other| other == file.as_raw_fd()) {
        return Err(Error::INVALID_ARGUMENT);
    }
    mapped.insert(start, file.as_raw_fd());
    memory::add(start, bytes, None);
    // SAFETY: the C caller passed part of a reservation.
    unsafe {
        mmap(
            start,
            bytes,
            protection(access),
            MAP_SHARED | MAP_FIXED,
            file.as_raw_fd(),
            offset,
        )
    }
    .map(drop)
}

pub extern "system" fn unmap(_: Handle, start: usize, bytes: usize) -> Status {
    require(
        memory::remove(start).0 == bytes,
        "what was unmapped is not one whole mapping",
    );
    MAPPED.lock().remove(&start);
    // SAFETY: it was a mapping in a reservation.
    unsafe { mmap(start, bytes, PROT_NONE, NOTHING | MAP_FIXED, -1, 0) }.map(drop)
}

pub extern "system" fn set_access(_: Handle, start: usize, bytes: usize, access: Access) -> Status {
    memory::check_allocated(start, bytes);
    let is_on_host = (MAPPED.lock().get(&start)).is_some_and(|file| ON_HOST.lock().contains(file));
    require(
        !is_on_host,
        "Intel's driver loses a mapping of the host's memory when its access changes",
    );
    // SAFETY: the C caller passed a mapping.
    match unsafe { libc::mprotect(start as _, bytes, protection(access)) } {
        0 => Ok(()),
        _ => Err(Error::INVALID_ARGUMENT),
    }
}
