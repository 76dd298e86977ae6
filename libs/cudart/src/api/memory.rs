use crate::entry::{self, PER_THREAD};
use crate::prelude::*;
use crate::registry;

type Place = *mut *mut c_void;

/// The widest that the driver aligns a pitch for.
const PITCH_ELEMENT: u32 = 16;

/// No bytes give a null pointer.
unsafe fn allocate(place: Place, bytes: usize, with: impl FnOnce(&Driver) -> Result) -> Result {
    let driver = ready()?;
    Out::new(place).set(null_mut())?;
    if bytes == 0 { Ok(()) } else { with(driver) }
}

/// Freeing a null pointer only starts the context.
pub(super) fn free(pointer: *mut c_void, with: impl FnOnce(&Driver) -> Result) -> Result {
    let driver = ready()?;
    if pointer.is_null() {
        Ok(())
    } else {
        with(driver)
    }
}

pub unsafe fn cudaMalloc(place: Place, bytes: usize) -> Result {
    allocate(place, bytes, |driver| {
        driver.cuMemAlloc_v2(place.cast(), bytes)
    })
}

pub unsafe fn cudaMallocManaged(place: Place, bytes: usize, flags: u32) -> Result {
    allocate(place, bytes, |driver| {
        driver.cuMemAllocManaged(place.cast(), bytes, flags)
    })
}

pub unsafe fn cudaHostAlloc(place: Place, bytes: usize, flags: u32) -> Result {
    allocate(place, bytes, |driver| {
        driver.cuMemHostAlloc(place, bytes, flags)
    })
}

pub unsafe fn cudaMallocHost(place: Place, bytes: usize) -> Result {
    cudaHostAlloc(place, bytes, 0)
}

pub unsafe fn cudaMallocPitch(
    place: Place,
    pitch: *mut usize,
    width: usize,
    height: usize,
) -> Result {
    Out::new(pitch).set(0)?;
    allocate(place, width.min(height), |driver| {
        driver.cuMemAllocPitch_v2(place.cast(), pitch, width, height, PITCH_ELEMENT)
    })
}

pub unsafe fn cudaMalloc3D(place: *mut cudaPitchedPtr, extent: cudaExtent) -> Result {
    let (place, rows) = (
        Out::new(place).non_null()?,
        extent.height.saturating_mul(extent.depth),
    );
    let mut made = cudaPitchedPtr {
        xsize: extent.width,
        ysize: extent.height,
        ..Default::default()
    };
    cudaMallocPitch(&mut made.ptr, &mut made.pitch, extent.width, rows)?;
    place.set(made)
}

pub unsafe fn cudaFree(pointer: *mut c_void) -> Result {
    free(pointer, |driver| driver.cuMemFree_v2(pointer as _))
}

pub unsafe fn cudaFreeHost(pointer: *mut c_void) -> Result {
    free(pointer, |driver| driver.cuMemFreeHost(pointer))
}

pub unsafe fn cudaMemPoolExportToShareableHandle(
    handle: *mut c_void,
    pool: CUmemoryPool,
    kind: cudaMemAllocationHandleType,
    flags: u32,
) -> Result {
    ready()?.cuMemPoolExportToShareableHandle(
        handle,
        pool,
        CUmemAllocationHandleType(kind.0),
        flags.into(),
    )
}

pub unsafe fn cudaMemPoolImportFromShareableHandle(
    pool: *mut CUmemoryPool,
    handle: *mut c_void,
    kind: cudaMemAllocationHandleType,
    flags: u32,
) -> Result {
    ready()?.cuMemPoolImportFromShareableHandle(
        pool,
        handle,
        CUmemAllocationHandleType(kind.0),
        flags.into(),
    )
}

pub unsafe fn cudaGLMapBufferObject(place: Place, buffer: u32) -> Result {
    ready()?.cuGLMapBufferObject_v2(place.cast(), &mut 0, buffer)
}

pub unsafe fn cudaGLMapBufferObjectAsync(place: Place, buffer: u32, stream: CUstream) -> Result {
    ready()?.cuGLMapBufferObjectAsync_v2(place.cast(), &mut 0, buffer, stream)
}

pub unsafe fn cudaGetSymbolAddress(place: Place, symbol: *const c_void) -> Result {
    Out::new(place).set(registry::variable(symbol)?.0 as _)
}

pub unsafe fn cudaGetSymbolSize(bytes: *mut usize, symbol: *const c_void) -> Result {
    Out::new(bytes).set(registry::variable(symbol)?.1)
}

pub unsafe fn cudaPointerGetAttributes(
    place: *mut cudaPointerAttributes,
    pointer: *const c_void,
) -> Result {
    let (mut found, mut is_managed) = (cudaPointerAttributes::default(), 0_u32);
    let mut which = [
        CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CUpointer_attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER,
        CUpointer_attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED,
    ];
    let mut places = [
        (&raw mut found.type_).cast(),
        (&raw mut found.device).cast(),
        (&raw mut found.devicePointer).cast(),
        (&raw mut found.hostPointer).cast(),
        (&raw mut is_managed).cast(),
    ];
    ready()?.cuPointerGetAttributes(
        which.len() as u32,
        which.as_mut_ptr(),
        places.as_mut_ptr(),
        pointer as _,
    )?;
    if is_managed != 0 {
        found.type_ = cudaMemoryType::cudaMemoryTypeManaged;
    } else if found.type_ == cudaMemoryType::cudaMemoryTypeUnregistered {
        (found.device, found.hostPointer) = (CU_DEVICE_INVALID, pointer.cast_mut());
    }
    // The reserved words after these are shorter on Windows.
    Out::new(place).set_start(found, std::mem::offset_of!(cudaPointerAttributes, reserved))
}

/// In the stream, or with none as a call that takes no stream.
unsafe fn fill(
    start: *mut c_void,
    pitch: usize,
    value: i32,
    [width, height]: [usize; 2],
    stream: Option<CUstream>,
) -> Result {
    let (driver, start, byte) = (ready()?, start as CUdeviceptr, value as u8);
    match (stream.map(entry::stream), height, PER_THREAD.get()) {
        _ if width == 0 || height == 0 => Ok(()),
        (Some(stream), 1, _) => driver.cuMemsetD8Async(start, byte, width, stream),
        (Some(stream), ..) => driver.cuMemsetD2D8Async(start, pitch, byte, width, height, stream),
        (None, 1, false) => driver.cuMemsetD8_v2(start, byte, width),
        (None, 1, true) => driver.cuMemsetD8_v2_ptds(start, byte, width),
        (None, _, false) => driver.cuMemsetD2D8_v2(start, pitch, byte, width, height),
        (None, _, true) => driver.cuMemsetD2D8_v2_ptds(start, pitch, byte, width, height),
    }
}

unsafe fn fill_box(
    memory: cudaPitchedPtr,
    value: i32,
    extent: cudaExtent,
    stream: Option<CUstream>,
) -> Result {
    valid(extent.width <= memory.pitch && (extent.depth <= 1 || extent.height <= memory.ysize))?;
    let (slices, rows) = match extent.height == memory.ysize {
        true => (1, extent.height.saturating_mul(extent.depth)),
        false => (extent.depth, extent.height),
    };
    (0..slices).try_for_each(|slice| {
        let start = memory
            .ptr
            .wrapping_byte_add(slice.wrapping_mul(memory.pitch).wrapping_mul(memory.ysize));
        fill(start, memory.pitch, value, [extent.width, rows], stream)
    })
}

pub unsafe fn cudaMemset(start: *mut c_void, value: i32, bytes: usize) -> Result {
    fill(start, bytes, value, [bytes, 1], None)
}

pub unsafe fn cudaMemsetAsync(
    start: *mut c_void,
    value: i32,
    bytes: usize,
    stream: CUstream,
) -> Result {
    fill(start, bytes, value, [bytes, 1], Some(stream))
}

pub unsafe fn cudaMemset2D(
    start: *mut c_void,
    pitch: usize,
    value: i32,
    width: usize,
    height: usize,
) -> Result {
    fill(start, pitch, value, [width, height], None)
}

pub unsafe fn cudaMemset2DAsync(
    start: *mut c_void,
    pitch: usize,
    value: i32,
    width: usize,
    height: usize,
    stream: CUstream,
) -> Result {
    fill(start, pitch, value, [width, height], Some(stream))
}

pub unsafe fn cudaMemset3D(memory: cudaPitchedPtr, value: i32, extent: cudaExtent) -> Result {
    fill_box(memory, value, extent, None)
}

pub unsafe fn cudaMemset3DAsync(
    memory: cudaPitchedPtr,
    value: i32,
    extent: cudaExtent,
    stream: CUstream,
) -> Result {
    fill_box(memory, value, extent, Some(stream))
}
