//! The private tables that NVIDIA's runtime and libraries fetch with `cuGetExportTable`.
//!
//! A table is an array of pointers at a fixed address. In most, the first slot holds the table's
//! size in bytes.

use crate::entry::{guard, slots};
use crate::prelude::*;
use crate::{api, image};
use cuda_private::{Handshake, HandshakeDevice, TableId};
use std::sync::atomic::AtomicU32;
use zluda_core::driver;
use zluda_core::module::Module;
use zluda_core::settings::SETTINGS;

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Slot(*const c_void);

// SAFETY: a slot holds a number or the address of a function.
unsafe impl Sync for Slot {}

/// `table![length; slot => function, ...]`. Other slots refuse, except that the first holds the size.
macro_rules! table {
    ($length:literal; $($slot:literal => $function:expr),*) => {{
        let mut slots = [Slot(refuse as *const c_void); $length];
        slots[0] = Slot(std::ptr::without_provenance(size_of::<[Slot; $length]>()));
        $(slots[$slot] = Slot($function as *const c_void);)*
        slots
    }};
}

static INTERFACE: [Slot; 13] = table![13;
    1 => load_wrapper, 2 => primary_context, 6 => load_wrapper, 7 => succeed, 8 => load_fatbin, 12 => succeed];
static TOOL_HOOKS: [Slot; 7] = table![7; 2 => runtime_hooks, 6 => driver_hooks];
static TOOL_STATE: [Slot; 4] = table![4; 2 => crate::exports::cuCtxGetCurrent];
static STORAGE: [Slot; 4] = table![4; 0 => store, 1 => forget, 2 => fetch];
static CONTEXT_CHECKS: [Slot; 4] = table![4; 2 => check_context, 3 => succeed];
static HANDSHAKE: [Slot; 3] = table![3; 1 => handshake];
static CONTEXT_QUERIES: [Slot; 64] = table![64; 4 => crate::exports::cuCtxGetId];
static CONTEXT_CREATION: [Slot; 2] = table![2; 1 => crate::exports::cuCtxCreate_v2];

const CONTEXT_CREATION_ID: TableId = 0x0ca50b8c_1004929a_89a7d0df_10e77286_u128.to_be_bytes();

pub fn table(id: TableId) -> Option<*const c_void> {
    let table: &[Slot] = match id {
        cuda_private::RUNTIME => &INTERFACE,
        cuda_private::TOOL_HOOKS => &TOOL_HOOKS,
        cuda_private::TOOL_THREAD_STATE => &TOOL_STATE,
        cuda_private::CONTEXT_STORAGE => &STORAGE,
        cuda_private::CONTEXT_CHECKS => &CONTEXT_CHECKS,
        cuda_private::HANDSHAKE => &HANDSHAKE,
        cuda_private::CONTEXT_QUERIES => &CONTEXT_QUERIES,
        CONTEXT_CREATION_ID => &CONTEXT_CREATION,
        #[cfg(windows)]
        crate::hybrid::ID => return Some((&raw const crate::hybrid::TABLE).cast()),
        _ => return None,
    };
    Some(table.as_ptr().cast())
}

type Destructor = Option<unsafe extern "system" fn(CUcontext, usize, usize)>;

slots! {
    /// Neither retains the context nor makes it active.
    fn primary_context(context: *mut CUcontext => Out<CUcontext>, device: CUdevice => &Device) {
        context.set(CUcontext::new(device.primary_handle()))
    }

    fn load_wrapper(module: *mut CUmodule => Out<CUmodule>, wrapper: *const c_void => List<c_void>) {
        load(&module, &wrapper)
    }

    fn load_fatbin(fatbin: *const c_void => List<c_void>, module: *mut CUmodule => Out<CUmodule>) {
        load(&module, &fatbin)
    }

    fn store(context: CUcontext => Handle, key: usize => usize, value: usize => usize, destructor: Destructor => Destructor) {
        let context = Context::named_or_current(context)?;
        let handle = CUcontext::of(&*context);
        // SAFETY: the runtime gave this function, to be called with these arguments.
        let call = move || destructor.map_or((), |destroy| unsafe { destroy(handle, key, value) });
        context.store(key, value, Box::new(call));
        Ok(())
    }

    fn forget(context: CUcontext => Handle, key: usize => usize) {
        Context::named_or_current(context).map(|context| context.forget(key))
    }

    fn fetch(value: *mut usize => Out<usize>, context: CUcontext => Handle, key: usize => usize) {
        value.set(Context::named_or_current(context)?.stored(key).ok_or(Error::INVALID_HANDLE)?)
    }

    fn handshake(version: u32 => u32, seconds: u64 => u64, answer: *mut [u8; 16] => Out<[u8; 16]>) {
        let devices: Vec<_> = driver::get()?.devices.iter().map(identity).collect();
        let handshake = Handshake {
            driver_version: SETTINGS.driver_version as u32,
            runtime_table: INTERFACE.as_ptr().addr(),
            handshake_table: HANDSHAKE.as_ptr().addr(),
            handshake_function: HANDSHAKE[1].0.addr(),
            devices: &devices,
        };
        answer.set(handshake.answer(version, seconds))
    }

    fn check_context(_context: CUcontext => Handle, answer: *mut u32 => Out<u32>) {
        answer.set(0)
    }
}

fn identity(device: &Device) -> HandshakeDevice {
    let backend_api::DeviceInfo { uuid, pci, .. } = *device.info();
    HandshakeDevice {
        uuid,
        pci: [pci.domain, pci.bus, pci.device],
    }
}

/// Older runtimes load every image at start, so one without PTX fails only when it is used.
fn load(module: &Out<CUmodule>, image: &List<c_void>) -> Result {
    module.give(&Module::load(
        Context::current()?,
        image::code(image, &api::module::NO_LOG)?,
    )?)
}

extern "system" fn succeed() -> CUresult {
    Ok(())
}

extern "system" fn refuse() -> CUresult {
    guard("a private function", || {
        log::info!("the program called a private function of NVIDIA's driver that is not known");
        Err(Error::NOT_SUPPORTED)
    })
}

/// A word for each call that a profiler could hook, all 0.
unsafe fn lend_hooks(hooks: &'static [AtomicU32], start: *mut *const AtomicU32, count: *mut usize) {
    // SAFETY: the runtime passes places for both results.
    unsafe {
        start.write(hooks.as_ptr());
        count.write(hooks.len());
    }
}

unsafe extern "system" fn runtime_hooks(start: *mut *const AtomicU32, count: *mut usize) {
    static HOOKS: [AtomicU32; 1024] = [const { AtomicU32::new(0) }; _];
    // SAFETY: the pointers are the runtime's.
    unsafe { lend_hooks(&HOOKS, start, count) }
}

unsafe extern "system" fn driver_hooks(start: *mut *const AtomicU32, count: *mut usize) {
    static HOOKS: [AtomicU32; 64] = [const { AtomicU32::new(0) }; _];
    // SAFETY: the pointers are the runtime's.
    unsafe { lend_hooks(&HOOKS, start, count) }
}
