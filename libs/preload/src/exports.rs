//! The exports. They are written in assembly because a symbol lookup depends on the calling object: they
//! pass on the return address, and tail-jump to the real `dlsym`, as if the program had called it.

use crate::hook::{self, Function, Options};
use crate::lookup;
use crate::text::starts_with;
use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_int, c_void};

/// Returned when no library has the function. NVRTC and nvJitLink both treat any nonzero value as an error.
const FAILURE: c_int = 1;

macro_rules! export {
    ($($name:ident)*) => {
        const NAMES: &[&str] = &[$(concat!(stringify!($name), "\0")),*];
        $(
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                unsafe extern "C" fn body(
                    object: *mut c_void,
                    count: c_int,
                    options: Options,
                    caller: *const c_void,
                ) -> c_int {
                    let name = concat!(stringify!($name), "\0").as_ptr().cast();
                    // SAFETY: the name is a string, and the program called the function of that name.
                    unsafe {
                        lookup::linked(CStr::from_ptr(name), caller)
                            .map_or(FAILURE, |real| hook::call(real, object, count, options))
                    }
                }
                #[cfg(target_arch = "x86_64")]
                naked_asm!("mov rcx, [rsp]", "jmp {}", sym body);
                #[cfg(target_arch = "aarch64")]
                naked_asm!("mov x3, x30", "b {}", sym body);
            }
        )*
    };
}

// nvJitLink's header names each function after the toolkit's version.
export! {
    nvrtcCompileProgram nvPTXCompilerCompile nvJitLinkCreate
    __nvJitLinkCreate_12_0 __nvJitLinkCreate_12_1 __nvJitLinkCreate_12_2 __nvJitLinkCreate_12_3
    __nvJitLinkCreate_12_4 __nvJitLinkCreate_12_5 __nvJitLinkCreate_12_6 __nvJitLinkCreate_12_7
    __nvJitLinkCreate_12_8 __nvJitLinkCreate_12_9 __nvJitLinkCreate_13_0 __nvJitLinkCreate_13_1
    __nvJitLinkCreate_13_2 __nvJitLinkCreate_13_3 __nvJitLinkCreate_13_4 __nvJitLinkCreate_13_5
    __nvJitLinkCreate_13_6 __nvJitLinkCreate_13_7 __nvJitLinkCreate_13_8 __nvJitLinkCreate_13_9
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "push rdi", "push rsi", "push rax",
        "call {}",
        "pop rdx", "pop rsi", "pop rdi",
        "mov rdx, [rsp]",
        "jmp rax",
        sym choose,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x0, x1, [sp, #-32]!", "str x30, [sp, #16]",
        "bl {}",
        "mov x16, x0",
        "ldr x30, [sp, #16]", "ldp x0, x1, [sp], #32",
        "mov x2, x30",
        "br x16",
        sym choose,
    );
}

/// Chooses the function that handles a `dlsym` call: our hook or the real one.
unsafe extern "C" fn choose(handle: *mut c_void, name: *const c_char) -> *const c_void {
    // SAFETY: a name that is not null is a string.
    let is_name = |ours: &&str| unsafe { starts_with(name, ours) };
    if handle != libc::RTLD_NEXT && !name.is_null() && NAMES.iter().any(is_name) {
        hooked_dlsym as _
    } else {
        lookup::real_dlsym() as _
    }
}

unsafe extern "C" fn hooked_dlsym(
    handle: *mut c_void,
    name: *const c_char,
    caller: *const c_void,
) -> Option<Function> {
    // SAFETY: these are the arguments of `dlsym`, and the name is one of ours.
    unsafe { lookup::real(handle, CStr::from_ptr(name), caller) }.map(hook::wrap)
}
