//! Exportable allocations. Each moves into a file in memory when its descriptor is asked for.

use crate::handle::Handle;
use crate::virtual_memory::{FileExtension, memory_file, mmap};
use crate::{Error, Result, Status, memory, require};
use level_zero_sys::*;
use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_PRIVATE, MAP_SHARED, PROT_READ, PROT_WRITE};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;

const KIND: u32 = ze_external_memory_type_flag_t::ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF.0;
const ACCESS: i32 = PROT_READ | PROT_WRITE;

/// By their start: their size, and their file once they have one.
static MAPPED: Mutex<BTreeMap<usize, (usize, Option<File>)>> = Mutex::new(BTreeMap::new());

pub extern "system" fn abilities(
    _: Handle,
    out: &mut ze_device_external_memory_properties_t,
) -> Status {
    (
        out.memoryAllocationImportTypes,
        out.memoryAllocationExportTypes,
    ) = (KIND, KIND);
    Ok(())
}

/// `None` if the extensions ask for neither export nor import.
pub fn allocate(extensions: *const c_void, bytes: usize) -> Option<Result<usize>> {
    use ze_structure_type_t as Tag;
    let import = memory::extension::<FileExtension>(
        extensions,
        Tag::ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD,
    );
    // SAFETY: the C caller passed an open file, which Intel's driver closes too. The mappings are new.
    let start = unsafe {
        match import.map(|it| File::from_raw_fd(it.file)) {
            Some(file) => mmap(0, bytes, ACCESS, MAP_SHARED, file.as_raw_fd(), 0),
            None => {
                memory::extension::<ze_base_desc_t>(
                    extensions,
                    Tag::ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC,
                )?;
                mmap(0, bytes, ACCESS, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
            }
        }
    };
    Some(start.inspect(|&start| {
        memory::add(start, bytes, None);
        MAPPED.lock().insert(start, (bytes, None));
    }))
}

pub fn free(start: usize) {
    if let Some((bytes, _)) = MAPPED.lock().remove(&start) {
        // SAFETY: `allocate` mapped these pages.
        unsafe { libc::munmap(start as _, bytes) };
    }
}

pub extern "system" fn properties(
    _: Handle,
    start: usize,
    out: &mut ze_memory_allocation_properties_t,
    _: usize,
) -> Status {
    let mut mapped = MAPPED.lock();
    require(
        mapped.contains_key(&start),
        "memory is exported that was not allocated for that",
    );
    let (bytes, slot) = mapped.get_mut(&start).ok_or(Error::INVALID_ARGUMENT)?;
    // SAFETY: the pages are an allocation that no command is using, and the C caller passed this extension.
    unsafe {
        if slot.is_none() {
            let file = slot.insert(memory_file(*bytes)?);
            let contents = std::slice::from_raw_parts(start as *const u8, *bytes);
            file.write_all_at(contents, 0)
                .or(Err(Error::OUT_OF_HOST_MEMORY))?;
            mmap(
                start,
                *bytes,
                ACCESS,
                MAP_SHARED | MAP_FIXED,
                file.as_raw_fd(),
                0,
            )?;
        }
        let export = out.pNext.cast::<FileExtension>().as_mut();
        export.ok_or(Error::UNSUPPORTED_FEATURE)?.file = slot.as_ref().map_or(-1, File::as_raw_fd);
    }
    Ok(())
}
