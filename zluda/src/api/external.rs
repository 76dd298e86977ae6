use crate::prelude::*;
use zluda_core::interop::ExternalMemory;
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
    let descriptor = unsafe { what.handle.fd };
    let file = crate::process::copy_file(Address(descriptor as u64).pointer())?;
    memory.give(&ExternalMemory::import(file, what.size, what.flags != 0)?)?;
    // SAFETY: a descriptor that has been imported is the driver's, which has a copy of it.
    unsafe { libc::close(descriptor) };
    Ok(())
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
