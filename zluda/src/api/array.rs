use crate::prelude::*;
use zluda_core::texture::{Array, Backing, Shape};

pub fn create_v2(array: Out<CUarray>, In(flat): In<CUDA_ARRAY_DESCRIPTOR>) -> Result {
    let CUDA_ARRAY_DESCRIPTOR {
        Width,
        Height,
        Format,
        NumChannels,
    } = flat;
    create_3d_v2(
        array,
        In(CUDA_ARRAY3D_DESCRIPTOR {
            Width,
            Height,
            Depth: 0,
            Format,
            NumChannels,
            Flags: 0,
        }),
    )
}

pub fn create_3d_v2(array: Out<CUarray>, In(shape): In<CUDA_ARRAY3D_DESCRIPTOR>) -> Result {
    array.give(&Array::create(Context::current()?, Shape(shape))?)
}

pub fn destroy(array: Arc<Array>) -> Result {
    array.destroy()
}

pub fn get_descriptor_v2(flat: Out<CUDA_ARRAY_DESCRIPTOR>, array: Arc<Array>) -> Result {
    let CUDA_ARRAY3D_DESCRIPTOR {
        Width,
        Height,
        Format,
        NumChannels,
        ..
    } = array.shape.0;
    flat.set(CUDA_ARRAY_DESCRIPTOR {
        Width,
        Height,
        Format,
        NumChannels,
    })
}

pub fn get_descriptor_3d_v2(shape: Out<CUDA_ARRAY3D_DESCRIPTOR>, array: Arc<Array>) -> Result {
    shape.set(array.shape.0)
}

pub fn get_plane(plane: Out<CUarray>, array: Arc<Array>, index: u32) -> Result {
    plane.give(array.plane(index)?)
}

pub fn give_requirements(out: Out<CUDA_ARRAY_MEMORY_REQUIREMENTS>, backing: &Backing) -> Result {
    let (size, alignment) = backing.requirements()?;
    out.set(CUDA_ARRAY_MEMORY_REQUIREMENTS {
        size: size as usize,
        alignment: alignment as usize,
        ..Default::default()
    })
}

pub fn get_memory_requirements(
    out: Out<CUDA_ARRAY_MEMORY_REQUIREMENTS>,
    Given(array): Given<Array>,
    _: &Device,
) -> Result {
    give_requirements(out, &array.backing)
}
