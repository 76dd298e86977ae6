mod capture;
mod values;

pub use capture::*;
pub use values::*;

use super::attributes;
use crate::entry;
use crate::prelude::*;
use zluda_core::event::Event;

pub fn create(stream: Out<CUstream>, flags: u32) -> Result {
    create_with_priority(stream, flags, 0)
}

pub fn create_with_priority(stream: Out<CUstream>, flags: u32, priority: i32) -> Result {
    stream.give(&Stream::create(&Context::current()?, flags, priority)?)
}

pub fn destroy_v2(stream: Handle) -> Result {
    Stream::find(stream)?.destroy()
}

pub fn get_priority(stream: Arc<Stream>, priority: Out<i32>) -> Result {
    priority.set(stream.priority())
}

pub fn get_device(stream: Arc<Stream>, device: Out<CUdevice>) -> Result {
    device.set(stream.context.device.ordinal)
}

pub fn get_dev_resource(
    stream: Arc<Stream>,
    resource: Out<CUdevResource>,
    kind: CUdevResourceType,
) -> Result {
    super::device::get_dev_resource(stream.context.device, resource, kind)
}

pub fn get_flags(stream: Arc<Stream>, flags: Out<u32>) -> Result {
    flags.set(stream.flags())
}

pub fn get_id(stream: Arc<Stream>, id: Out<u64>) -> Result {
    id.set(stream.id)
}

pub fn get_ctx(stream: Arc<Stream>, context: Out<CUcontext>) -> Result {
    context.give(&stream.context)
}

pub fn get_ctx_v2(
    stream: Arc<Stream>,
    context: Maybe<CUcontext>,
    green: Maybe<CUgreenCtx>,
) -> Result {
    valid(context.wanted().is_some() || green.wanted().is_some())?;
    context.set(CUcontext::of(&*stream.context))?;
    green.set(CUgreenCtx::default())
}

/// No stream has one.
pub fn get_green_ctx(_: Arc<Stream>, green: Out<CUgreenCtx>) -> Result {
    green.set(CUgreenCtx::default())
}

pub fn wait_event(stream: Arc<Stream>, event: Arc<Event>, flags: u32) -> Result {
    valid(flags <= CUevent_wait_flags::CU_EVENT_WAIT_EXTERNAL.0)?;
    match flags {
        0 => event.hold_back(&stream),
        _ => event.capture_wait(&stream),
    }
}

pub fn add_callback(
    handle: CUstream,
    callback: CUstreamCallback,
    data: Address,
    flags: u32,
) -> Result {
    let (stream, callback) = (
        entry::stream(handle)?,
        callback.ok_or(Error::INVALID_VALUE)?,
    );
    valid(flags == 0)?;
    // SAFETY: the program gave this function, to be called with these arguments.
    stream.add_callback(move |status| unsafe { callback(handle, status, data.pointer()) })
}

pub fn attach_mem_async(stream: Arc<Stream>, address: u64, bytes: u64, flags: u32) -> Result {
    zluda_core::memory::attach(address, bytes, flags, &stream)
}

pub fn query(stream: Arc<Stream>) -> Result {
    stream.query()
}

pub fn synchronize(stream: Arc<Stream>) -> Result {
    stream.synchronize()
}

pub fn copy_attributes(to: Arc<Stream>, from: Arc<Stream>) -> Result {
    to.copy_attributes(&from)
}

pub fn get_attribute(
    stream: Arc<Stream>,
    id: CUstreamAttrID,
    value: List<CUstreamAttrValue>,
) -> Result {
    attributes::write(id, &value, stream.attribute(id)?)
}

pub fn set_attribute(
    stream: Arc<Stream>,
    id: CUstreamAttrID,
    value: List<CUstreamAttrValue>,
) -> Result {
    stream.set_attribute(id, attributes::read(id, &value)?)
}
