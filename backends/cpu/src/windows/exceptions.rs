//! A vectored handler sees a kernel's crash before Windows looks for tables to unwind with, which kernels lack.

use super::{ESCAPE, processor};
use backend_api::Result;
use ptx_abi::services::Fault;
use std::sync::Once;
use windows_sys::Win32::Foundation::{
    EXCEPTION_ACCESS_VIOLATION, EXCEPTION_GUARD_PAGE, EXCEPTION_IN_PAGE_ERROR,
    EXCEPTION_STACK_OVERFLOW,
};
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_CONTINUE_EXECUTION, EXCEPTION_CONTINUE_SEARCH,
    EXCEPTION_POINTERS,
};
use windows_sys::Win32::System::Threading::SetThreadStackGuarantee;

/// A program's handler may run in this room too.
const HANDLER_BYTES: u32 = 64 << 10;

unsafe extern "C" {
    fn _resetstkoflw() -> i32;
}

/// The end of this thread's stack, where handlers run after an overflow.
pub struct Stack;

impl Stack {
    pub fn new() -> Result<Self> {
        let mut bytes = HANDLER_BYTES;
        // SAFETY: it reads and writes one number.
        unsafe { SetThreadStackGuarantee(&raw mut bytes) };
        Ok(Self)
    }

    /// An overflow uses up the guard page, without which the next would end the process.
    pub fn recover(&self) {
        // SAFETY: the kernel's frames are gone.
        unsafe { _resetstkoflw() };
    }
}

/// Installs our handler, if it isn't.
pub fn watch_signals() {
    static WATCHING: Once = Once::new();
    // SAFETY: the handler has the right type, and the library is never unloaded.
    WATCHING.call_once(|| unsafe {
        AddVectoredExceptionHandler(1, Some(handle));
    });
}

unsafe extern "system" fn handle(exception: *mut EXCEPTION_POINTERS) -> i32 {
    // SAFETY: the system passes valid pointers.
    let (record, context) = unsafe {
        (
            &*(*exception).ExceptionRecord,
            &mut *(*exception).ContextRecord,
        )
    };
    let fault = match record.ExceptionCode {
        EXCEPTION_STACK_OVERFLOW => Fault::StackOverflow,
        EXCEPTION_ACCESS_VIOLATION | EXCEPTION_GUARD_PAGE | EXCEPTION_IN_PAGE_ERROR => {
            Fault::IllegalAddress
        }
        _ => return EXCEPTION_CONTINUE_SEARCH,
    };
    let stack = ESCAPE.get() as u64;
    if stack == 0 {
        return EXCEPTION_CONTINUE_SEARCH;
    }
    context.Rip = processor::escape as *const () as u64;
    (context.Rsp, context.Rdi, context.Rsi) = (stack, stack, fault as u64);
    EXCEPTION_CONTINUE_EXECUTION
}
