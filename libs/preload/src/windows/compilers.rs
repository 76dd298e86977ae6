//! Hooks NVRTC and nvJitLink as they are loaded, whether the program asks for them or another library imports them.

use super::loading::path_in;
use crate::hook::{self, Function};
use detours_sys2::*;
use std::ffi::{CStr, c_void};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};
use windows_sys::Win32::Foundation::UNICODE_STRING;

const LOADED: u32 = 1;

#[repr(C)]
struct Notice {
    flags: u32,
    path: *const UNICODE_STRING,
    name: *const UNICODE_STRING,
    module: usize,
}

type Listener = unsafe extern "system" fn(u32, &Notice, usize);

#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    fn LdrRegisterDllNotification(
        flags: u32,
        listener: Listener,
        context: usize,
        cookie: &mut usize,
    ) -> i32;
}

/// The modules that have no hooks yet. The loader allows next to nothing while it tells of one.
static NEW: Mutex<Vec<usize>> = Mutex::new(Vec::new());

fn with_new<T>(work: impl FnOnce(&mut Vec<usize>) -> T) -> T {
    work(&mut NEW.lock().unwrap_or_else(PoisonError::into_inner))
}

fn is_compiler(file: &Path) -> bool {
    let name = file
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    name.starts_with("nvrtc64_") || name.starts_with("nvjitlink_")
}

/// Hooks those that the program imports, and listens for more.
pub fn watch() {
    unsafe extern "system" fn listen(reason: u32, notice: &Notice, _: usize) {
        if reason != LOADED {
            with_new(|new| new.retain(|&module| module != notice.module));
        // SAFETY: the loader names the library.
        } else if is_compiler(&unsafe { path_in(&*notice.name) }) {
            with_new(|new| new.push(notice.module));
        }
    }
    // SAFETY: the listener has the right type, and this library is never unloaded.
    unsafe { LdrRegisterDllNotification(0, listen, 0, &mut 0) };
    // SAFETY: it only looks at the address space.
    let next = |&last: &*mut c_void| {
        Some(unsafe { DetourEnumerateModules(last) }).filter(|it| !it.is_null())
    };
    let modules = std::iter::successors(next(&null_mut()), next);
    let is_wanted =
        |&module: &*mut c_void| win32::module::file_at(module).is_some_and(|it| is_compiler(&it));
    modules.filter(is_wanted).for_each(hook_module);
}

pub fn hook_new_ones() {
    for module in with_new(std::mem::take) {
        hook_module(module as _);
    }
}

fn hook_module(module: *mut c_void) {
    unsafe extern "system" fn note(
        found: *mut c_void,
        _: u32,
        name: *const u8,
        code: *mut c_void,
    ) -> i32 {
        // SAFETY: Detours passes the list from below, and a string or null.
        unsafe {
            let found = &mut *found.cast::<Vec<*mut c_void>>();
            let name = (!name.is_null()).then(|| CStr::from_ptr(name.cast()).to_bytes());
            // nvJitLink's header names each function after the toolkit's version.
            let is_wanted = name.is_some_and(|name| {
                matches!(name, b"nvrtcCompileProgram" | b"nvJitLinkCreate")
                    || name.starts_with(b"__nvJitLinkCreate_")
            });
            if is_wanted && !found.contains(&code) {
                found.push(code);
            }
        }
        1
    }
    static CHANGING: Mutex<()> = Mutex::new(());
    win32::module::pin(module);
    let mut functions = Vec::<*mut c_void>::new();
    // SAFETY: the module stays loaded, and the list outlives the call.
    unsafe { DetourEnumerateExports(module, (&raw mut functions).cast(), Some(note)) };
    let _lock = CHANGING.lock();
    // SAFETY: they are functions of that type, in a library so new that nothing runs in it.
    functions
        .into_iter()
        .for_each(|function| unsafe { attach(function) });
}

/// # Safety
/// It is a [`Function`] that no thread is in.
unsafe fn attach(mut function: *mut c_void) {
    // SAFETY: the caller's promise. A trampoline has its function's type.
    hook::take_slot(|hook| unsafe {
        DetourTransactionBegin();
        DetourAttach(&raw mut function, hook as _);
        DetourTransactionCommit();
        std::mem::transmute::<*mut c_void, Function>(function)
    });
}
