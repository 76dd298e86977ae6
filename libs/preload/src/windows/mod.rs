//! Hooks, made with Detours: `children` get our libraries too, `loading` gives ours in place of NVIDIA's, and
//! `compilers` keep their PTX.

mod children;
mod compilers;
mod loading;

use detours_sys2::*;
use library_injection::Libraries;
use std::ffi::{CStr, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};

const PROCESS_ATTACH: u32 = 1;

static LIBRARIES: OnceLock<Libraries> = OnceLock::new();

/// It is also the one export that Detours needs to import this library by.
#[unsafe(no_mangle)]
extern "system" fn DllMain(module: *mut c_void, reason: u32, _: *mut c_void) -> i32 {
    if reason == PROCESS_ATTACH
        && let Some(libraries) = Libraries::of_this_process()
    {
        LIBRARIES.get_or_init(|| libraries);
        win32::module::pin(module);
        // SAFETY: it puts back the program's own list of imports. No other thread has started, and each
        // hook has its function's type.
        unsafe {
            DetourRestoreAfterWith();
            children::REAL.hook(
                c"kernelbase",
                c"CreateProcessInternalW",
                children::create as _,
            );
            loading::REAL.hook(c"ntdll", c"LdrLoadDll", loading::load as _);
        }
        compilers::watch();
    }
    1
}

/// The way to a system function that we have hooked.
struct Real(AtomicPtr<c_void>);

impl Real {
    const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    /// # Safety
    /// The hook has the function's type, and no thread is in the function.
    unsafe fn hook(&self, library: &CStr, name: &CStr, hook: *mut c_void) {
        // SAFETY: both names are strings, and the rest is the caller's promise.
        unsafe {
            let library = GetModuleHandleA(library.as_ptr().cast());
            if let Some(function) = GetProcAddress(library, name.as_ptr().cast()) {
                self.0.store(function as _, Relaxed);
                DetourTransactionBegin();
                DetourAttach(self.0.as_ptr(), hook);
                DetourTransactionCommit();
            }
        }
    }

    /// # Safety
    /// `F` is the function's type.
    unsafe fn get<F>(&self) -> F {
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute_copy(&self.0.load(Relaxed)) }
    }
}
