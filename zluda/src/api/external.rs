use crate::prelude::*;
use backend_api::SemaphoreKind;
use std::fs::File;
use zluda_core::interop::{ExternalMemory, ExternalSemaphore};
use zluda_core::texture::Shape;
use zluda_core::unsupported;

pub fn import_memory(
    memory: Out<CUexternalMemory>,
    In(what): In<CUDA_EXTERNAL_MEMORY_HANDLE_DESC>,
) -> Result {
    use CUexternalMemoryHandleType as Type;
    let types = Type::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD.0
        ..=Type::CU_EXTERNAL_MEMORY_HANDLE_TYPE_DMABUF_FD.0;
    valid(types.contains(&what.type_.0) && what.flags <= CUDA_EXTERNAL_MEMORY_DEDICATED)?;
    if what.type_ != Type::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD {
        return Err(unsupported(
            "external memory other than an opaque file descriptor",
        ));
    }
    // SAFETY: the type says that the union holds a descriptor.
    take(unsafe { what.handle.fd }, |file| {
        memory.give(&ExternalMemory::import(file, what.size, what.flags != 0)?)
    })
}

pub fn destroy_memory(memory: Arc<ExternalMemory>) -> Result {
    memory.destroy()
}

pub fn get_mapped_buffer(
    address: Out<u64>,
    memory: Arc<ExternalMemory>,
    In(range): In<CUDA_EXTERNAL_MEMORY_BUFFER_DESC>,
) -> Result {
    valid(range.flags == 0)?;
    address.set(memory.buffer(range.offset, range.size)?)
}

pub fn get_mapped_mipmapped_array(
    mipmap: Out<CUmipmappedArray>,
    memory: Arc<ExternalMemory>,
    In(image): In<CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC>,
) -> Result {
    mipmap.give(&memory.mipmap(image.offset, Shape(image.arrayDesc), image.numLevels)?)
}

pub fn import_semaphore(
    semaphore: Out<CUexternalSemaphore>,
    In(what): In<CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC>,
) -> Result {
    use CUexternalSemaphoreHandleType as Type;
    let types = Type::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD.0
        ..=Type::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_WIN32.0;
    valid(types.contains(&what.type_.0) && what.flags == 0)?;
    let kind = match what.type_ {
        Type::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD => SemaphoreKind::Binary,
        Type::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD => SemaphoreKind::Timeline,
        _ => {
            return Err(unsupported(
                "external semaphores other than file descriptors",
            ));
        }
    };
    // SAFETY: the type says that the union holds a descriptor.
    take(unsafe { what.handle.fd }, |file| {
        semaphore.give(&ExternalSemaphore::import(&file, kind)?)
    })
}

pub fn destroy_semaphore(semaphore: Arc<ExternalSemaphore>) -> Result {
    semaphore.destroy()
}

pub fn signal_semaphores_async(
    semaphores: List<CUexternalSemaphore>,
    parameters: List<CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS>,
    count: u32,
    stream: Arc<Stream>,
) -> Result {
    let values = parameters.map(count as usize, |it| {
        valid(it.flags == 0).map(|()| it.params.fence.value)
    })?;
    with_each(semaphores, values, |semaphore, value| {
        semaphore.signal(value, &stream)
    })
}

pub fn wait_semaphores_async(
    semaphores: List<CUexternalSemaphore>,
    parameters: List<CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS>,
    count: u32,
    stream: Arc<Stream>,
) -> Result {
    let values = parameters.map(count as usize, |it| {
        valid(it.flags == 0).map(|()| it.params.fence.value)
    })?;
    with_each(semaphores, values, |semaphore, value| {
        semaphore.wait(value, &stream)
    })
}

/// Uses none unless all handles are good.
fn with_each(
    semaphores: List<CUexternalSemaphore>,
    values: Vec<u64>,
    work: impl Fn(Arc<ExternalSemaphore>, u64) -> Result,
) -> Result {
    valid(!values.is_empty())?;
    let semaphores = semaphores.map(values.len(), |it| ExternalSemaphore::find(it.raw()))?;
    (semaphores.into_iter().zip(values)).try_for_each(|(semaphore, value)| work(semaphore, value))
}

/// Imports a copy of the program's descriptor, and closes the original if that works.
fn take(descriptor: i32, import: impl FnOnce(File) -> Result) -> Result {
    import(crate::process::copy_file(
        Address(descriptor as u64).pointer(),
    )?)?;
    // SAFETY: a descriptor that has been imported is the driver's.
    unsafe { libc::close(descriptor) };
    Ok(())
}
