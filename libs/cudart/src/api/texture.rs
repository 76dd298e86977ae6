use super::memory::free;
use crate::formats::{describe, for_driver, for_runtime};
use crate::prelude::*;

type Texel = cudaChannelFormatDesc;

#[unsafe(no_mangle)]
pub extern "system" fn cudaCreateChannelDesc(
    x: i32,
    y: i32,
    z: i32,
    w: i32,
    f: cudaChannelFormatKind,
) -> Texel {
    Texel { x, y, z, w, f }
}

fn array_of(texel: Texel, extent: cudaExtent, Flags: u32) -> Result<CUDA_ARRAY3D_DESCRIPTOR> {
    let (Format, NumChannels) = for_driver(texel)?;
    Ok(CUDA_ARRAY3D_DESCRIPTOR {
        Width: extent.width,
        Height: extent.height,
        Depth: extent.depth,
        Format,
        NumChannels,
        Flags,
    })
}

pub unsafe fn cudaMalloc3DArray(
    array: *mut CUarray,
    texel: *const Texel,
    extent: cudaExtent,
    flags: u32,
) -> Result {
    ready()?.cuArray3DCreate_v2(array, &array_of(read(texel)?, extent, flags)?)
}

pub unsafe fn cudaMallocArray(
    array: *mut CUarray,
    texel: *const Texel,
    width: usize,
    height: usize,
    flags: u32,
) -> Result {
    cudaMalloc3DArray(
        array,
        texel,
        cudaExtent {
            width,
            height,
            depth: 0,
        },
        flags,
    )
}

pub unsafe fn cudaMallocMipmappedArray(
    array: *mut CUmipmappedArray,
    texel: *const Texel,
    extent: cudaExtent,
    levels: u32,
    flags: u32,
) -> Result {
    ready()?.cuMipmappedArrayCreate(array, &array_of(read(texel)?, extent, flags)?, levels)
}

pub unsafe fn cudaExternalMemoryGetMappedMipmappedArray(
    array: *mut CUmipmappedArray,
    memory: CUexternalMemory,
    given: *const cudaExternalMemoryMipmappedArrayDesc,
) -> Result {
    let given = read(given)?;
    let wanted = CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC {
        offset: given.offset,
        arrayDesc: array_of(given.formatDesc, given.extent, given.flags)?,
        numLevels: given.numLevels,
        ..Default::default()
    };
    ready()?.cuExternalMemoryGetMappedMipmappedArray(array, memory, &wanted)
}

pub unsafe fn cudaFreeArray(array: CUarray) -> Result {
    free(array.0, |driver| driver.cuArrayDestroy(array))
}

pub unsafe fn cudaFreeMipmappedArray(array: CUmipmappedArray) -> Result {
    free(array.0, |driver| driver.cuMipmappedArrayDestroy(array))
}

/// Each place may be null.
pub unsafe fn cudaArrayGetInfo(
    texel: *mut Texel,
    extent: *mut cudaExtent,
    flags: *mut u32,
    array: CUarray,
) -> Result {
    let found = describe(array)?;
    let _ = Out::new(texel).set(for_runtime(found.Format, found.NumChannels)?);
    let _ = Out::new(extent).set(cudaExtent {
        width: found.Width,
        height: found.Height,
        depth: found.Depth,
    });
    let _ = Out::new(flags).set(found.Flags);
    Ok(())
}

pub unsafe fn cudaGetChannelDesc(texel: *mut Texel, array: CUarray) -> Result {
    valid(!texel.is_null())?;
    cudaArrayGetInfo(texel, null_mut(), null_mut(), array)
}

pub unsafe fn cudaDeviceGetTexture1DLinearMaxWidth(
    width: *mut usize,
    texel: *const Texel,
    device: i32,
) -> Result {
    let (format, channels) = for_driver(read(texel)?)?;
    started()?.cuDeviceGetTexture1DLinearMaxWidth(width, format, channels, device)
}

/// The driver's description of a resource, and its texels.
unsafe fn resource(given: *const cudaResourceDesc) -> Result<(CUDA_RESOURCE_DESC, Texel)> {
    let (given, mut made) = (read(given)?, CUDA_RESOURCE_DESC::default());
    (made.resType, made.flags) = (CUresourcetype(given.resType.0), given.flags);
    let of_array = |array| answer(|texel| cudaGetChannelDesc(texel, array));
    let texel = match made.resType {
        CUresourcetype::CU_RESOURCE_TYPE_ARRAY => {
            made.res.array.hArray = given.res.array.array;
            of_array(given.res.array.array)?
        }
        CUresourcetype::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => {
            let array = given.res.mipmap.mipmap;
            made.res.mipmap.hMipmappedArray = array;
            of_array(answer(|level| {
                ready()?.cuMipmappedArrayGetLevel(level, array, 0)
            })?)?
        }
        CUresourcetype::CU_RESOURCE_TYPE_LINEAR => {
            let (from, to) = (given.res.linear, &mut made.res.linear);
            (to.format, to.numChannels) = for_driver(from.desc)?;
            (to.devPtr, to.sizeInBytes) = (from.devPtr as _, from.sizeInBytes);
            from.desc
        }
        CUresourcetype::CU_RESOURCE_TYPE_PITCH2D => {
            let (from, to) = (given.res.pitch2D, &mut made.res.pitch2D);
            (to.format, to.numChannels) = for_driver(from.desc)?;
            (to.devPtr, to.pitchInBytes) = (from.devPtr as _, from.pitchInBytes);
            (to.width, to.height) = (from.width, from.height);
            from.desc
        }
        _ => return Err(CUerror::INVALID_VALUE),
    };
    Ok((made, texel))
}

/// The way back from [`resource`].
unsafe fn give_resource(place: *mut cudaResourceDesc, found: &CUDA_RESOURCE_DESC) -> Result {
    let mut made = cudaResourceDesc::default();
    (made.resType, made.flags) = (cudaResourceType(found.resType.0), found.flags);
    match found.resType {
        CUresourcetype::CU_RESOURCE_TYPE_ARRAY => made.res.array.array = found.res.array.hArray,
        CUresourcetype::CU_RESOURCE_TYPE_LINEAR => {
            let (from, to) = (found.res.linear, &mut made.res.linear);
            to.desc = for_runtime(from.format, from.numChannels)?;
            (to.devPtr, to.sizeInBytes) = (from.devPtr as _, from.sizeInBytes);
        }
        CUresourcetype::CU_RESOURCE_TYPE_PITCH2D => {
            let (from, to) = (found.res.pitch2D, &mut made.res.pitch2D);
            to.desc = for_runtime(from.format, from.numChannels)?;
            (to.devPtr, to.pitchInBytes) = (from.devPtr as _, from.pitchInBytes);
            (to.width, to.height) = (from.width, from.height);
        }
        _ => made.res.mipmap.mipmap = found.res.mipmap.hMipmappedArray,
    }
    Out::new(place).set(made)
}

pub unsafe fn cudaCreateTextureObject(
    texture: *mut u64,
    source: *const cudaResourceDesc,
    given: *const cudaTextureDesc,
    view: *const cudaResourceViewDesc,
) -> Result {
    let ((source, texel), given) = (resource(source)?, read(given)?);
    let is_integer = [
        cudaChannelFormatKind::cudaChannelFormatKindSigned,
        cudaChannelFormatKind::cudaChannelFormatKindUnsigned,
    ]
    .contains(&texel.f);
    let as_stored = given.readMode == cudaTextureReadMode::cudaReadModeElementType;
    if is_integer && as_stored && given.filterMode == cudaTextureFilterMode::cudaFilterModeLinear {
        return Err(code(cudaError::cudaErrorInvalidFilterSetting));
    } else if is_integer && !as_stored && texel.x == 32 {
        return Err(code(cudaError::cudaErrorInvalidNormSetting));
    }
    let flags = [
        (as_stored && is_integer, CU_TRSF_READ_AS_INTEGER),
        (given.normalizedCoords != 0, CU_TRSF_NORMALIZED_COORDINATES),
        (given.sRGB != 0, CU_TRSF_SRGB),
        (
            given.disableTrilinearOptimization != 0,
            CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION,
        ),
        (given.seamlessCubemap != 0, CU_TRSF_SEAMLESS_CUBEMAP),
    ];
    let sampler = CUDA_TEXTURE_DESC {
        addressMode: given.addressMode.map(|mode| CUaddress_mode(mode.0)),
        filterMode: CUfilter_mode(given.filterMode.0),
        flags: flags.iter().filter(|it| it.0).map(|it| it.1).sum(),
        maxAnisotropy: given.maxAnisotropy,
        mipmapFilterMode: CUfilter_mode(given.mipmapFilterMode.0),
        mipmapLevelBias: given.mipmapLevelBias,
        minMipmapLevelClamp: given.minMipmapLevelClamp,
        maxMipmapLevelClamp: given.maxMipmapLevelClamp,
        borderColor: given.borderColor,
        ..Default::default()
    };
    ready()?.cuTexObjectCreate(texture, &source, &sampler, view.cast())
}

pub unsafe fn cudaGetTextureObjectTextureDesc(place: *mut cudaTextureDesc, texture: u64) -> Result {
    let found: CUDA_TEXTURE_DESC = answer(|it| ready()?.cuTexObjectGetTextureDesc(it, texture))?;
    let (_, texel) = resource(&answer(|it| cudaGetTextureObjectResourceDesc(it, texture))?)?;
    let has = |flag| i32::from(found.flags & flag != 0);
    let as_stored = has(CU_TRSF_READ_AS_INTEGER) != 0
        || texel.f == cudaChannelFormatKind::cudaChannelFormatKindFloat;
    Out::new(place).set(cudaTextureDesc {
        addressMode: found.addressMode.map(|mode| cudaTextureAddressMode(mode.0)),
        filterMode: cudaTextureFilterMode(found.filterMode.0),
        readMode: cudaTextureReadMode((!as_stored).into()),
        sRGB: has(CU_TRSF_SRGB),
        borderColor: found.borderColor,
        normalizedCoords: has(CU_TRSF_NORMALIZED_COORDINATES),
        maxAnisotropy: found.maxAnisotropy,
        mipmapFilterMode: cudaTextureFilterMode(found.mipmapFilterMode.0),
        mipmapLevelBias: found.mipmapLevelBias,
        minMipmapLevelClamp: found.minMipmapLevelClamp,
        maxMipmapLevelClamp: found.maxMipmapLevelClamp,
        disableTrilinearOptimization: has(CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
        seamlessCubemap: has(CU_TRSF_SEAMLESS_CUBEMAP),
    })
}

pub unsafe fn cudaGetTextureObjectResourceDesc(
    place: *mut cudaResourceDesc,
    texture: u64,
) -> Result {
    give_resource(
        place,
        &answer(|it| ready()?.cuTexObjectGetResourceDesc(it, texture))?,
    )
}

pub unsafe fn cudaCreateSurfaceObject(
    surface: *mut u64,
    source: *const cudaResourceDesc,
) -> Result {
    ready()?.cuSurfObjectCreate(surface, &resource(source)?.0)
}

pub unsafe fn cudaGetSurfaceObjectResourceDesc(
    place: *mut cudaResourceDesc,
    surface: u64,
) -> Result {
    give_resource(
        place,
        &answer(|it| ready()?.cuSurfObjectGetResourceDesc(it, surface))?,
    )
}
