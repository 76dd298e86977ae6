use crate::prelude::*;
use zluda_core::device::{MAX_BLOCK, MAX_GRID};
use zluda_core::diagnostics::{Subscription, Topic};
use zluda_core::memory::Location;
use zluda_core::pool::Pool;
use zluda_core::settings::SETTINGS;
use zluda_core::texture::{self, Format};

pub fn get(handle: Out<CUdevice>, device: &Device) -> Result {
    handle.set(device.ordinal)
}

pub fn get_count(count: Out<i32>) -> Result {
    count.set(zluda_core::driver::get()?.devices.len() as i32)
}

fn write(buffer: List<c_char>, capacity: i32, text: &str) -> Result<usize> {
    buffer.write_text(capacity.try_into().unwrap_or(0), text)
}

pub fn get_name(name: List<c_char>, capacity: i32, device: &Device) -> Result {
    write(name, capacity, &device.info().name).map(drop)
}

pub fn get_uuid_v2(uuid: Out<CUuuid>, device: &Device) -> Result {
    uuid.set(CUuuid {
        bytes: device.info().uuid.map(|byte| byte as c_char),
    })
}

/// The runtime on Windows does not start without an answer. Zeros match no adapter of Direct3D, with which
/// we share nothing.
pub fn get_luid(luid: List<c_char>, nodes: Out<u32>, _device: &Device) -> Result {
    luid.fill([0; 8])?;
    nodes.set(0)
}

pub fn total_mem_v2(bytes: Out<usize>, device: &Device) -> Result {
    bytes.set(device.info().total_memory as usize)
}

pub fn get_attribute(value: Out<i32>, attribute: CUdevice_attribute, device: &Device) -> Result {
    value.set(device.attribute(attribute)?)
}

pub fn compute_capability(major: Out<i32>, minor: Out<i32>, _: &Device) -> Result {
    major.set(SETTINGS.capability as i32 / 10)?;
    minor.set(SETTINGS.capability as i32 % 10)
}

pub fn get_properties(properties: Out<CUdevprop>, device: &Device) -> Result {
    use CUdevice_attribute as A;
    properties.set(CUdevprop {
        maxThreadsPerBlock: device.attribute(A::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        maxThreadsDim: MAX_BLOCK.map(|threads| threads as i32),
        maxGridSize: MAX_GRID.map(|blocks| blocks as i32),
        sharedMemPerBlock: device.attribute(A::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?,
        totalConstantMemory: device.attribute(A::CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?,
        SIMDWidth: device.attribute(A::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        memPitch: device.attribute(A::CU_DEVICE_ATTRIBUTE_MAX_PITCH)?,
        regsPerBlock: device.attribute(A::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
        clockRate: device.attribute(A::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
        textureAlign: device.attribute(A::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?,
    })
}

pub fn get_texture_1d_linear_max_width(
    width: Out<usize>,
    format: CUarray_format,
    channels: u32,
    _: &Device,
) -> Result {
    Format::new(format, channels)?;
    width.set(texture::MAX_BUFFER_TEXELS as usize)
}

pub fn get_pci_bus_id(text: List<c_char>, capacity: i32, device: &Device) -> Result {
    let id = device.pci_bus_id();
    valid(write(text, capacity, &id)? == id.len())
}

pub fn get_by_pci_bus_id(device: Out<CUdevice>, id: Text) -> Result {
    device.set(Device::with_pci_bus_id(&id.get())?.ordinal)
}

pub fn get_exec_affinity_support(
    supported: Out<i32>,
    kind: CUexecAffinityType,
    _: &Device,
) -> Result {
    valid(kind == CUexecAffinityType::CU_EXEC_AFFINITY_TYPE_SM_COUNT)?;
    supported.set(0)
}

/// The device's multiprocessors, which can't be split.
pub fn get_dev_resource(
    device: &Device,
    resource: Out<CUdevResource>,
    kind: CUdevResourceType,
) -> Result {
    ensure(
        kind == CUdevResourceType::CU_DEV_RESOURCE_TYPE_SM,
        Error::INVALID_RESOURCE_TYPE,
    )?;
    let all = device.info().multiprocessors;
    let mut value = CUdevResource {
        type_: kind,
        ..Default::default()
    };
    value.__bindgen_anon_1.sm = CUdevSmResource {
        smCount: all,
        minSmPartitionSize: all,
        smCoscheduledAlignment: all,
        ..Default::default()
    };
    resource.set(value)
}

pub fn can_access_peer(answer: Out<i32>, device: &Device, peer: &Device) -> Result {
    answer.set(device.can_access(peer).into())
}

pub fn get_p2p_attribute(
    value: Out<i32>,
    attribute: CUdevice_P2PAttribute,
    from: &Device,
    to: &Device,
) -> Result {
    use CUdevice_P2PAttribute as A;
    ensure(from != to, Error::INVALID_DEVICE)?;
    value.set(match attribute {
        A::CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED
        | A::CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED => from.can_access(to).into(),
        A::CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK
        | A::CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED
        | A::CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED => 0,
        _ => return Err(Error::INVALID_VALUE),
    })
}

/// Over a link, either every operation on 32 or 64 bits is atomic, or none is known to be.
fn atomic_capabilities(
    answers: List<u32>,
    operations: List<CUatomicOperation>,
    count: u32,
    native: bool,
) -> Result {
    use CUatomicOperationCapability as Can;
    let all = [
        Can::CU_ATOMIC_CAPABILITY_SIGNED,
        Can::CU_ATOMIC_CAPABILITY_UNSIGNED,
        Can::CU_ATOMIC_CAPABILITY_REDUCTION,
        Can::CU_ATOMIC_CAPABILITY_SCALAR_32,
        Can::CU_ATOMIC_CAPABILITY_SCALAR_64,
    ];
    let answer = if native {
        all.iter().map(|can| can.0).sum()
    } else {
        0
    };
    valid(count > 0)?;
    answers.fill(operations.map(count as usize, |operation| {
        valid(operation.0 < CUatomicOperation::CU_ATOMIC_OPERATION_MAX.0).map(|()| answer)
    })?)
}

pub fn get_host_atomic_capabilities(
    answers: List<u32>,
    operations: List<CUatomicOperation>,
    count: u32,
    device: &Device,
) -> Result {
    atomic_capabilities(answers, operations, count, device.shares_host_memory())
}

pub fn get_p2p_atomic_capabilities(
    answers: List<u32>,
    operations: List<CUatomicOperation>,
    count: u32,
    from: &Device,
    to: &Device,
) -> Result {
    ensure(from != to, Error::INVALID_DEVICE)?;
    atomic_capabilities(answers, operations, count, false)
}

pub fn get_default_mem_pool(pool: Out<CUmemoryPool>, device: &Device) -> Result {
    pool.give(&Pool::default_of(Location::Device(device.ordinal), false)?)
}

pub fn get_mem_pool(pool: Out<CUmemoryPool>, device: &Device) -> Result {
    pool.give(&Pool::current_of(Location::Device(device.ordinal), false)?)
}

pub fn set_mem_pool(device: &Device, pool: Arc<Pool>) -> Result {
    pool.make_current(Location::Device(device.ordinal), false)
}

pub fn get_graph_mem_attribute(
    device: &Device,
    attribute: CUgraphMem_attribute,
    value: Out<c_void>,
) -> Result {
    value.cast().set(device.graph_memory(attribute)?)
}

pub fn set_graph_mem_attribute(
    device: &Device,
    attribute: CUgraphMem_attribute,
    value: List<c_void>,
) -> Result {
    device.set_graph_memory(attribute, value.cast().get(0)?)
}

pub fn graph_mem_trim(device: &Device) -> Result {
    device.trim_graph_memory();
    Ok(())
}

pub fn register_async_notification(
    device: &Device,
    callback: CUasyncCallback,
    _: Address,
    handle: Out<CUasyncCallbackHandle>,
) -> Result {
    valid(callback.is_some())?;
    handle.give(&Subscription::start(Topic::Budget(device.ordinal))?)
}

pub fn unregister_async_notification(device: &Device, subscription: Arc<Subscription>) -> Result {
    valid(matches!(subscription.topic(), Topic::Budget(ordinal) if *ordinal == device.ordinal))?;
    subscription.end()
}
