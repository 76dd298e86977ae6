use crate::prelude::*;
use zluda_core::context::stack;
use zluda_core::event::Event;

/// The version of the `_v2` calls, which every context speaks.
const API_VERSION: u32 = 3020;

pub fn create_v2(context: Out<CUcontext>, flags: u32, device: &'static Device) -> Result {
    context.give(&Context::create(device, flags)?)
}

pub fn create_v3(
    context: Out<CUcontext>,
    _: List<CUexecAffinityParam>,
    affinities: i32,
    flags: u32,
    device: &'static Device,
) -> Result {
    ensure(affinities <= 0, Error::UNSUPPORTED_EXEC_AFFINITY)?;
    create_v2(context, flags, device)
}

pub fn create_v4(
    context: Out<CUcontext>,
    parameters: List<CUctxCreateParams>,
    flags: u32,
    device: &'static Device,
) -> Result {
    let parameters = parameters.get(0).unwrap_or_default();
    ensure(
        parameters.numExecAffinityParams <= 0,
        Error::UNSUPPORTED_EXEC_AFFINITY,
    )?;
    if !parameters.cigParams.is_null() {
        return Err(zluda_core::unsupported("contexts shared with graphics"));
    }
    create_v2(context, flags, device)
}

pub fn destroy_v2(context: Handle) -> Result {
    valid(!context.is_null())?;
    Context::find(context)?.destroy()
}

pub fn attach(handle: Out<CUcontext>, flags: u32) -> Result {
    valid(flags == 0)?;
    let context = Context::current()?;
    context.attach();
    handle.give(&context)
}

pub fn detach(context: Arc<Context>) -> Result {
    context.detach()
}

pub fn push_current_v2(context: Handle) -> Result {
    stack::push(context)
}

pub fn pop_current_v2(context: Maybe<CUcontext>) -> Result {
    context.set(CUcontext::new(stack::pop()?))
}

pub fn set_current(context: Handle) -> Result {
    stack::set(context)
}

pub fn get_current(context: Out<CUcontext>) -> Result {
    context.set(CUcontext::new(stack::top()))
}

pub fn get_device(device: Out<CUdevice>) -> Result {
    get_device_v2(device, Handle::NULL)
}

pub fn get_device_v2(device: Out<CUdevice>, context: Handle) -> Result {
    device.set(Context::device_of(context)?.ordinal)
}

pub fn get_flags(flags: Out<u32>) -> Result {
    flags.set(Context::named_or_current(Handle::NULL)?.flags())
}

pub fn set_flags(flags: u32) -> Result {
    Context::current()?.set_flags(flags)
}

pub fn get_id(context: Handle, id: Out<u64>) -> Result {
    id.set(Context::named_or_current(context)?.id)
}

pub fn get_api_version(context: Handle, version: Out<u32>) -> Result {
    Context::named_or_current(context)?;
    version.set(API_VERSION)
}

pub fn synchronize() -> Result {
    synchronize_v2(Handle::NULL)
}

pub fn synchronize_v2(context: Handle) -> Result {
    Context::named_or_current(context)?.synchronize()
}

pub fn get_limit(value: Out<usize>, limit: CUlimit) -> Result {
    value.set(Context::current()?.limit(limit)? as usize)
}

pub fn set_limit(limit: CUlimit, value: u64) -> Result {
    Context::current()?.set_limit(limit, value)
}

pub fn check_cache_config(config: CUfunc_cache) -> Result {
    valid(config.0 <= CUfunc_cache::CU_FUNC_CACHE_PREFER_EQUAL.0)
}

pub fn check_shared_config(config: CUsharedconfig) -> Result {
    valid(config.0 <= CUsharedconfig::CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE.0)
}

pub fn get_cache_config(config: Out<CUfunc_cache>) -> Result {
    config.set(*Context::current()?.cache_preference.lock())
}

pub fn set_cache_config(config: CUfunc_cache) -> Result {
    check_cache_config(config)?;
    *Context::current()?.cache_preference.lock() = config;
    Ok(())
}

/// The banks have a fixed size, as on every GPU since compute capability 5.0.
pub fn get_shared_mem_config(config: Out<CUsharedconfig>) -> Result {
    Context::current()?;
    config.set(CUsharedconfig::CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE)
}

pub fn set_shared_mem_config(config: CUsharedconfig) -> Result {
    Context::current()?;
    check_shared_config(config)
}

pub fn get_stream_priority_range(least: Maybe<i32>, greatest: Maybe<i32>) -> Result {
    let range = Context::current()?.device.priority_range();
    least.set(range.0)?;
    greatest.set(range.1)
}

/// No line of the cache ever persists.
pub fn reset_persisting_l2_cache() -> Result {
    Context::current().map(drop)
}

pub fn get_exec_affinity(affinity: Out<CUexecAffinityParam>, kind: CUexecAffinityType) -> Result {
    ensure(
        kind == CUexecAffinityType::CU_EXEC_AFFINITY_TYPE_SM_COUNT,
        Error::UNSUPPORTED_EXEC_AFFINITY,
    )?;
    let mut value = CUexecAffinityParam {
        type_: kind,
        ..Default::default()
    };
    value.param.smCount.val = Context::current()?.device.info().multiprocessors;
    affinity.set(value)
}

pub fn get_dev_resource(
    context: Arc<Context>,
    resource: Out<CUdevResource>,
    kind: CUdevResourceType,
) -> Result {
    super::device::get_dev_resource(context.device, resource, kind)
}

pub fn record_event(context: Handle, event: Arc<Event>) -> Result {
    Context::named_or_current(context)?.record_event(&event)
}

pub fn wait_event(context: Handle, event: Arc<Event>) -> Result {
    Context::named_or_current(context)?.wait_event(&event)
}

pub fn enable_peer_access(peer: Arc<Context>, flags: u32) -> Result {
    valid(flags == 0)?;
    Context::current()?.enable_peer(&peer)
}

pub fn disable_peer_access(peer: Arc<Context>) -> Result {
    Context::current()?.disable_peer(&peer)
}
