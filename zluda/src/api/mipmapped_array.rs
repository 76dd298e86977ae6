use crate::prelude::*;
use zluda_core::texture::{MipmappedArray, Shape};

pub fn create(
    mipmap: Out<CUmipmappedArray>,
    In(shape): In<CUDA_ARRAY3D_DESCRIPTOR>,
    levels: u32,
) -> Result {
    mipmap.give(&MipmappedArray::create(
        Context::current()?,
        Shape(shape),
        levels,
    )?)
}

pub fn destroy(mipmap: Arc<MipmappedArray>) -> Result {
    mipmap.destroy()
}

pub fn get_level(array: Out<CUarray>, mipmap: Arc<MipmappedArray>, level: u32) -> Result {
    array.give(mipmap.level(level)?)
}

pub fn get_memory_requirements(
    out: Out<CUDA_ARRAY_MEMORY_REQUIREMENTS>,
    Given(mipmap): Given<MipmappedArray>,
    _: &Device,
) -> Result {
    super::array::give_requirements(out, mipmap.backing())
}
