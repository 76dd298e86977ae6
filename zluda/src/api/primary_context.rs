use crate::prelude::*;

pub fn retain(context: Out<CUcontext>, device: &'static Device) -> Result {
    context.set(CUcontext::new(device.retain_primary()))
}

/// Unlike the newer call, it succeeds when nobody holds the context.
pub fn release(device: &Device) -> Result {
    device.release_primary().or(Ok(()))
}

/// Unlike the newer call, it releases the context too.
pub fn reset(device: &Device) -> Result {
    device.reset_primary()?;
    release(device)
}

pub fn release_v2(device: &Device) -> Result {
    device.release_primary()
}

pub fn reset_v2(device: &Device) -> Result {
    device.reset_primary()
}

/// Unlike the newer call, it refuses to change an active context.
pub fn set_flags(device: &Device, flags: u32) -> Result {
    ensure(!device.primary_state().1, Error::PRIMARY_CONTEXT_ACTIVE)?;
    set_flags_v2(device, flags)
}

pub fn set_flags_v2(device: &Device, flags: u32) -> Result {
    device.set_primary_flags(flags)
}

pub fn get_state(device: &Device, flags: Out<u32>, active: Out<i32>) -> Result {
    let state = device.primary_state();
    flags.set(state.0)?;
    active.set(state.1.into())
}
