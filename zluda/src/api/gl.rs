//! The list of devices, and the calls from before CUDA 3.0, which know a buffer by its name.

use crate::entry::default_stream;
use crate::prelude::*;
use zluda_core::interop::{GraphicsResource, gl_device};

pub fn ctx_create_v2(context: Out<CUcontext>, flags: u32, device: &'static Device) -> Result {
    gl_device()?;
    super::context::create_v2(context, flags, device)
}

pub fn init() -> Result {
    Context::current()?;
    gl_device().map(drop)
}

pub fn get_devices_v2(
    count: Out<u32>,
    devices: List<CUdevice>,
    capacity: u32,
    which: CUGLDeviceList,
) -> Result {
    let lists =
        CUGLDeviceList::CU_GL_DEVICE_LIST_ALL.0..=CUGLDeviceList::CU_GL_DEVICE_LIST_NEXT_FRAME.0;
    valid(lists.contains(&which.0))?;
    let device = gl_device()?;
    if capacity > 0 {
        devices.set(0, device.ordinal)?;
    }
    count.set(1)
}

pub fn register_buffer_object(buffer: u32) -> Result {
    GraphicsResource::register_by_name(buffer)
}

pub fn unregister_buffer_object(buffer: u32) -> Result {
    GraphicsResource::named(buffer)?.unregister()
}

pub fn set_buffer_object_map_flags(buffer: u32, flags: u32) -> Result {
    GraphicsResource::named(buffer)?.set_map_flags(flags)
}

pub fn map_buffer_object_v2(address: Maybe<u64>, bytes: Maybe<usize>, buffer: u32) -> Result {
    map_buffer_object_async_v2(address, bytes, buffer, default_stream()?)
}

pub fn map_buffer_object_async_v2(
    address: Maybe<u64>,
    bytes: Maybe<usize>,
    buffer: u32,
    stream: Arc<Stream>,
) -> Result {
    let resource = GraphicsResource::named(buffer)?;
    GraphicsResource::map(std::slice::from_ref(&resource), &stream)?;
    super::graphics::resource_get_mapped_pointer_v2(address, bytes, resource)
}

pub fn unmap_buffer_object(buffer: u32) -> Result {
    unmap_buffer_object_async(buffer, default_stream()?)
}

pub fn unmap_buffer_object_async(buffer: u32, stream: Arc<Stream>) -> Result {
    GraphicsResource::unmap(&[GraphicsResource::named(buffer)?], &stream)
}
