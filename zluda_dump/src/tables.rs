//! The private tables of `cuGetExportTable`. The program gets a copy of the real table, in which each
//! slot of known signature logs its call and forwards it. Other slots and tables are left as they are.

use crate::call::{Call, trace};
use crate::format::Text;
use crate::{handshake, modules, peek};
use cuda_private::*;
use cuda_types::{CUcontext, CUdevice, CUmodule, CUresult};
use parking_lot::Mutex;
use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use trace_folder::Outcome;

/// More than any table has. It bounds what a wrong size could make us read.
const MOST_SLOTS: usize = 1024;
const WORD: usize = size_of::<usize>();

struct Slot {
    table: TableId,
    index: usize,
    real: &'static AtomicUsize,
    traced: usize,
}

type Opaque = *mut c_void;

/// A slot's table, index and signature, then what to do before the call is logged.
macro_rules! slot {
    ($table:ident[$index:literal], $name:literal, ($($argument:ident: $type:ty),*) $(, $hook:expr)?) => {{
        static REAL: AtomicUsize = AtomicUsize::new(0);
        unsafe extern "system" fn traced($($argument: $type),*) -> CUresult {
            type Function = unsafe extern "system" fn($($type),*) -> CUresult;
            // SAFETY: it is what the real table has in this slot, called with the program's arguments.
            let forward = || unsafe { std::mem::transmute::<usize, Function>(REAL.load(Relaxed))($($argument),*) };
            let arguments = |text: &mut Text| text.fields("", &[$((stringify!($argument), false, &$argument)),*]);
            trace(concat!("private::", $name), &arguments, forward, |_call| {
                $(($hook)(_call);)?
            })
        }
        Slot { table: $table, index: $index, real: &REAL, traced: traced as *const () as usize }
    }};
}

fn slots() -> Vec<Slot> {
    fn may_fail(call: &mut Call) {
        call.outcome = Outcome::Normal;
    }
    vec![
        slot!(RUNTIME[1], "load_module", (module: *mut CUmodule, wrapper: Opaque), |call| modules::save(call, wrapper.addr())),
        slot!(RUNTIME[2], "primary_context", (context: *mut CUcontext, device: CUdevice)),
        slot!(RUNTIME[6], "load_module", (module: *mut CUmodule, wrapper: Opaque, options: Opaque, values: Opaque, count: u32),
            |call| modules::save(call, wrapper.addr())),
        slot!(RUNTIME[8], "load_fatbin", (fatbin: Opaque, module: *mut CUmodule, options: Opaque, values: Opaque, count: u32),
            |call| modules::save(call, fatbin.addr())),
        slot!(TOOL_THREAD_STATE[2], "current_context", (context: *mut CUcontext)),
        slot!(CONTEXT_STORAGE[0], "context_store", (context: CUcontext, key: Opaque, value: Opaque, destructor: Opaque)),
        slot!(CONTEXT_STORAGE[1], "context_remove", (context: CUcontext, key: Opaque), may_fail),
        slot!(CONTEXT_STORAGE[2], "context_fetch", (value: *mut Opaque, context: CUcontext, key: Opaque), may_fail),
        slot!(CONTEXT_CHECKS[2], "context_check", (context: CUcontext, answer: *mut u32, unused: Opaque)),
        slot!(HANDSHAKE[1], "handshake", (version: u32, seconds: u64, answer: *mut [u8; 16]),
            |call| handshake::sign_again(call, version, seconds, answer)),
        slot!(CONTEXT_QUERIES[4], "context_id", (context: CUcontext, id: *mut u64)),
    ]
}

/// The copies that have been handed out. They last as long as the process.
static COPIES: Mutex<Vec<(TableId, &'static [usize])>> = Mutex::new(Vec::new());

pub fn copy_of(id: TableId) -> Option<&'static [usize]> {
    COPIES
        .lock()
        .iter()
        .find(|(known, _)| *known == id)
        .map(|(_, copy)| *copy)
}

/// The address to hand out in place of the real table's, if the table has slots that we know.
pub fn traced(id: TableId, real: usize) -> Option<usize> {
    static MAKING: Mutex<()> = Mutex::new(());
    let _making = MAKING.lock();
    let copy = copy_of(id).or_else(|| {
        let copy = &*make_copy(id, real)?.leak();
        COPIES.lock().push((id, copy));
        Some(copy)
    });
    copy.map(|copy| copy.as_ptr() as usize)
}

fn make_copy(id: TableId, real: usize) -> Option<Vec<usize>> {
    let mut known = slots()
        .into_iter()
        .filter(|slot| slot.table == id)
        .peekable();
    known.peek()?;
    // The runtime may call past the size in slot 0, and the storage table has no size at all.
    let length = if id == CONTEXT_STORAGE {
        3
    } else {
        peek::word(real)? / WORD
    };
    let mut copy: Vec<_> = (0..MOST_SLOTS)
        .map_while(|index| peek::word(real + index * WORD))
        .collect();
    for slot in known.filter(|slot| slot.index < length) {
        if let Some(function) = copy.get_mut(slot.index).filter(|function| **function != 0) {
            slot.real.store(*function, Relaxed);
            *function = slot.traced;
        }
    }
    Some(copy)
}
