use crate::prelude::*;
use zluda_core::event::Event;
use zluda_core::memory;

pub fn get_event_handle(handle: Out<CUipcEventHandle>, Given(event): Given<Event>) -> Result {
    handle.set(CUipcEventHandle {
        reserved: event.export()?.map(|byte| byte as c_char),
    })
}

pub fn open_event_handle(event: Out<CUevent>, handle: CUipcEventHandle) -> Result {
    event.give(&Event::import(
        Context::current()?,
        &handle.reserved.map(|byte| byte as u8),
    )?)
}

pub fn get_mem_handle(handle: Out<CUipcMemHandle>, address: u64) -> Result {
    handle.set(CUipcMemHandle {
        reserved: memory::export(address)?.map(|byte| byte as c_char),
    })
}

pub fn open_mem_handle_v2(address: Out<u64>, handle: CUipcMemHandle, flags: u32) -> Result {
    valid(flags <= CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS.0)?;
    address.set(memory::import(handle.reserved.map(|byte| byte as u8))?)
}

pub fn close_mem_handle(address: u64) -> Result {
    memory::close_import(address)
}
