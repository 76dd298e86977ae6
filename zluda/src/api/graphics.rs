use crate::prelude::*;
use zluda_core::interop::GraphicsResource;

pub fn gl_register_buffer(resource: Out<CUgraphicsResource>, buffer: u32, flags: u32) -> Result {
    resource.give(&GraphicsResource::register_buffer(buffer, flags)?)
}

pub fn gl_register_image(
    resource: Out<CUgraphicsResource>,
    image: u32,
    target: u32,
    flags: u32,
) -> Result {
    resource.give(&GraphicsResource::register_image(image, target, flags)?)
}

pub fn unregister_resource(resource: Arc<GraphicsResource>) -> Result {
    resource.unregister()
}

pub fn resource_set_map_flags_v2(resource: Arc<GraphicsResource>, flags: u32) -> Result {
    resource.set_map_flags(flags)
}

fn find_all(count: u32, resources: List<CUgraphicsResource>) -> Result<Vec<Arc<GraphicsResource>>> {
    resources.map(count as usize, |handle| {
        GraphicsResource::find(handle.raw())
    })
}

pub fn map_resources(
    count: u32,
    resources: List<CUgraphicsResource>,
    stream: Arc<Stream>,
) -> Result {
    GraphicsResource::map(&find_all(count, resources)?, &stream)
}

pub fn unmap_resources(
    count: u32,
    resources: List<CUgraphicsResource>,
    stream: Arc<Stream>,
) -> Result {
    GraphicsResource::unmap(&find_all(count, resources)?, &stream)
}

pub fn resource_get_mapped_pointer_v2(
    address: Maybe<u64>,
    bytes: Maybe<usize>,
    resource: Arc<GraphicsResource>,
) -> Result {
    let mapped = resource.pointer()?;
    address.set(mapped.0)?;
    bytes.set(mapped.1 as usize)
}

pub fn resource_get_mapped_mipmapped_array(
    mipmap: Out<CUmipmappedArray>,
    resource: Arc<GraphicsResource>,
) -> Result {
    mipmap.give(&resource.mipmap()?)
}

pub fn sub_resource_get_mapped_array(
    array: Out<CUarray>,
    resource: Arc<GraphicsResource>,
    index: u32,
    level: u32,
) -> Result {
    array.give(&resource.array(index, level)?)
}
