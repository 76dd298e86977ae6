use super::attributes;
use crate::entry::{self, default_stream};
use crate::prelude::*;
use zluda_core::event::Event;
use zluda_core::module::{Arguments, Function, Geometry, Launch};
use zluda_core::operation::{HostCall, Operation};

type Pointers = List<*mut c_void>;

/// Packs arguments that come either one by one, or in a buffer that `extra` names.
#[inline]
pub fn pack(launch: &mut Launch, separate: &Pointers, extra: &Pointers) -> Result {
    launch.zero_arguments();
    let packed = &mut launch.arguments[..];
    if let Some((buffer, bytes)) = packed_by_program(extra)? {
        valid(separate.is_null())?;
        ensure(bytes <= packed.len(), Error::LAUNCH_OUT_OF_RESOURCES)?;
        packed[..bytes].copy_from_slice(buffer.bytes(bytes)?);
        return Ok(());
    }
    for (index, parameter) in launch.function.parameters().iter().enumerate() {
        let (to, from) = (
            &mut packed[parameter.offset as usize..],
            separate.follow(index)?,
        );
        // A size that is known here needs no call of `memcpy`.
        match parameter.size as usize {
            4 => to[..4].copy_from_slice(from.bytes(4)?),
            8 => to[..8].copy_from_slice(from.bytes(8)?),
            bytes => to[..bytes].copy_from_slice(from.bytes(bytes)?),
        }
    }
    Ok(())
}

#[inline]
fn packed_by_program(extra: &Pointers) -> Result<Option<(List<c_void>, usize)>> {
    let (mut buffer, mut bytes) = (None, 0);
    for index in (0..).step_by(2) {
        match extra.get(index).unwrap_or(CU_LAUNCH_PARAM_END).addr() as u32 {
            CU_LAUNCH_PARAM_END_AS_INT => break,
            CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT => buffer = Some(extra.follow(index + 1)?),
            CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT => bytes = extra.follow(index + 1)?.cast().get(0)?,
            _ => return Err(Error::INVALID_VALUE),
        }
    }
    Ok(buffer.map(|buffer| (buffer, bytes)))
}

/// A library's kernel means its function in the stream's context.
#[inline]
fn function_in(stream: &Stream, function: Handle) -> Result<Arc<Function>> {
    Function::resolve(function, || Ok(stream.context.clone()))
}

pub fn kernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    x: u32,
    y: u32,
    z: u32,
    dynamic_shared: u32,
    stream: Arc<Stream>,
    separate: Pointers,
    extra: Pointers,
) -> Result {
    let geometry = Geometry {
        grid: [grid_x, grid_y, grid_z],
        block: [x, y, z],
        dynamic_shared,
    };
    let mut launch = Launch::new(function_in(&stream, function)?, geometry, Arguments::new());
    pack(&mut launch, &separate, &extra)?;
    launch.submit(&stream)
}

pub fn cooperative_kernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    x: u32,
    y: u32,
    z: u32,
    dynamic_shared: u32,
    stream: Arc<Stream>,
    separate: Pointers,
) -> Result {
    let geometry = Geometry {
        grid: [grid_x, grid_y, grid_z],
        block: [x, y, z],
        dynamic_shared,
    };
    let mut launch = Launch::new(function_in(&stream, function)?, geometry, Arguments::new());
    pack(&mut launch, &separate, &List::NULL)?;
    launch.cooperative = true;
    launch.submit(&stream)
}

/// The geometry of any of CUDA's descriptions of a launch.
macro_rules! geometry_of {
    ($launch:expr) => {
        zluda_core::module::Geometry {
            grid: [$launch.gridDimX, $launch.gridDimY, $launch.gridDimZ],
            block: [$launch.blockDimX, $launch.blockDimY, $launch.blockDimZ],
            dynamic_shared: $launch.sharedMemBytes,
        }
    };
}
pub(crate) use geometry_of;

pub fn kernel_ex(
    In(config): In<CUlaunchConfig>,
    function: Handle,
    separate: Pointers,
    extra: Pointers,
) -> Result {
    use CUlaunchAttributeID as Id;
    let stream = entry::stream(config.hStream)?;
    let mut launch = Launch::new(
        function_in(&stream, function)?,
        geometry_of!(config),
        Arguments::new(),
    );
    pack(&mut launch, &separate, &extra)?;
    // SAFETY: the configuration holds as many attributes as it says.
    let given = unsafe { List::new(config.attrs) };
    let mut events = Vec::new();
    for index in 0..config.numAttrs as usize {
        let CUlaunchAttribute { id, value, .. } = given.get(index)?;
        // SAFETY: the union is a local, which outlives the list.
        let value = attributes::read(id, &unsafe { List::new(&value) })?;
        match id {
            Id::CU_LAUNCH_ATTRIBUTE_IGNORE => {}
            // CUDA may fire these before the kernel ends, but does not promise to.
            Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT
            | Id::CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => {
                valid(value[2] & CUevent_record_flags::CU_EVENT_RECORD_EXTERNAL.0 == 0)?;
                events.push(Event::find(Handle(
                    u64::from(value[1]) << 32 | u64::from(value[0]),
                ))?);
            }
            Id::CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE if value[0] != 0 => {
                launch.set_attribute(id, value)?;
                // SAFETY: this attribute is also where the program gets the node's handle.
                let place = unsafe { List::new(&raw mut (*config.attrs.add(index)).value) };
                attributes::write(id, &place, launch.attribute(id)?)?;
            }
            _ => launch.set_attribute(id, value)?,
        }
    }
    launch.submit(&stream)?;
    events.iter().try_for_each(|event| event.record(&stream))
}

pub fn host_call(function: CUhostFn, data: Address) -> Result<HostCall> {
    let call = function.ok_or(Error::INVALID_VALUE)?;
    // SAFETY: the program gave this function, to be called with this argument.
    let call = Arc::new(move || unsafe { call(data.pointer()) });
    Ok(HostCall {
        raw: (function, data.0 as usize),
        call,
    })
}

pub fn host_func(stream: Arc<Stream>, function: CUhostFn, data: Address) -> Result {
    Operation::Host(host_call(function, data)?).submit(&stream)
}

/// The mode is a hint about how the driver's thread waits.
pub fn host_func_v2(stream: Arc<Stream>, function: CUhostFn, data: Address, mode: u32) -> Result {
    valid(mode <= CUhostTaskSyncMode::CU_HOST_TASK_SPINWAIT.0)?;
    host_func(stream, function, data)
}

pub fn launch(function: Arc<Function>) -> Result {
    grid(function, 1, 1)
}

pub fn grid(function: Arc<Function>, width: i32, height: i32) -> Result {
    grid_async(function, width, height, default_stream()?)
}

pub fn grid_async(function: Arc<Function>, width: i32, height: i32, stream: Arc<Stream>) -> Result {
    function.launch_as_set(width, height).submit(&stream)
}
