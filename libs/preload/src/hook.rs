//! Calls a real function with one more option.

use crate::options::{KEEP_PTX, would_lose_ptx};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

pub type Options = *const *const c_char;
/// `nvrtcCompileProgram`, `nvPTXCompilerCompile` and `nvJitLinkCreate`: an object, and a counted list of options.
pub type Function = unsafe extern "C" fn(*mut c_void, c_int, Options) -> c_int;

/// # Safety
/// The arguments are valid for `real`.
pub unsafe fn call(real: Function, object: *mut c_void, count: c_int, options: Options) -> c_int {
    let given = match usize::try_from(count) {
        // SAFETY: the caller's promise.
        Ok(count) if !options.is_null() => unsafe { std::slice::from_raw_parts(options, count) },
        _ => &[],
    };
    let present = given.iter().filter(|option| !option.is_null());
    // SAFETY: the caller's promise.
    let texts = Vec::from_iter(present.map(|&option| unsafe { CStr::from_ptr(option) }));
    if !would_lose_ptx(&texts) {
        // SAFETY: the caller's promise.
        return unsafe { real(object, count, options) };
    }
    let extended = [given, &[KEEP_PTX.as_ptr()]].concat();
    // SAFETY: the caller's promise, and the list has one more string.
    unsafe { real(object, count + 1, extended.as_ptr()) }
}

/// A process may hold several versions of each library, so each real function has its own hook.
static REAL: [OnceLock<Function>; HOOKS.len()] = [const { OnceLock::new() }; HOOKS.len()];

macro_rules! hooks {
    ($($slot:literal)*) => { [$(hook::<$slot>),*] };
}
const HOOKS: [Function; 32] =
    hooks!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

unsafe extern "C" fn hook<const SLOT: usize>(
    object: *mut c_void,
    count: c_int,
    options: Options,
) -> c_int {
    // SAFETY: the program calls this as it would the real function.
    unsafe { call(*REAL[SLOT].wait(), object, count, options) }
}

/// Gives a free hook to `attach`, which says what it is to forward to.
#[cfg(windows)]
pub fn take_slot(attach: impl FnOnce(Function) -> Function) {
    if let Some(slot) = REAL.iter().position(|slot| slot.get().is_none()) {
        REAL[slot].get_or_init(|| attach(HOOKS[slot]));
    }
}

/// The hook that forwards to `real`, or `real` itself if all hooks are taken.
#[cfg(unix)]
pub fn wrap(real: Function) -> Function {
    let is_for_real = |slot: &OnceLock<_>| std::ptr::fn_addr_eq(*slot.get_or_init(|| real), real);
    let slot = REAL.iter().position(is_for_real);
    slot.map_or(real, |slot| HOOKS[slot])
}
