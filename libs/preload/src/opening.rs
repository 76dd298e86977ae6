//! `dlopen`, which gives our library in place of NVIDIA's, whatever path the program names it by.
//!
//! Like `dlsym` it depends on the calling object, whose `RPATH` it searches. So it only exchanges the name, and
//! tail-jumps to the real function.

use crate::lookup::{library_at, real_dlsym};
use library_replacement::{Advice, Replacements};
use std::arch::naked_asm;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

type Dlopen = unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;

/// It is returned in two registers.
#[repr(C)]
struct Call {
    function: Dlopen,
    name: *const c_char,
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlopen() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "mov rdx, [rsp]",
        "push rsi",
        "call {}",
        "pop rsi",
        "mov rdi, rdx",
        "jmp rax",
        sym prepare,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x1, x30, [sp, #-16]!",
        "mov x2, x30",
        "bl {}",
        "mov x16, x0", "mov x0, x1",
        "ldp x1, x30, [sp], #16",
        "br x16",
        sym prepare,
    );
}

/// Our libraries, and their paths as C strings, which the loader reads after `prepare` has returned.
static OURS: LazyLock<(Replacements, Vec<CString>)> = LazyLock::new(|| {
    let replacements = Replacements::from_environment();
    let paths = replacements
        .0
        .iter()
        .map(|path| path.as_os_str().as_bytes());
    let texts = paths.filter_map(|path| CString::new(path).ok()).collect();
    (replacements, texts)
});

fn path_of(text: &CStr) -> &Path {
    Path::new(OsStr::from_bytes(text.to_bytes()))
}

fn text_of(ours: &Path) -> Option<*const c_char> {
    let text = OURS.1.iter().find(|text| path_of(text) == ours)?;
    Some(text.as_ptr())
}

unsafe extern "C" fn prepare(name: *const c_char, flags: c_int, caller: *const c_void) -> Call {
    // SAFETY: the C library comes after us, and has `dlopen` with this type.
    let function = unsafe {
        let next = real_dlsym()(libc::RTLD_NEXT, c"dlopen".as_ptr());
        std::mem::transmute::<*mut c_void, Dlopen>(next)
    };
    if name.is_null() {
        return Call { function, name };
    }
    // SAFETY: the program passes a string.
    let wanted = path_of(unsafe { CStr::from_ptr(name) });
    let replacement = match OURS.0.advise(wanted) {
        Advice::Instead(ours) => text_of(ours).filter(|_| !is_meant(wanted, ours, caller)),
        Advice::First(hidden) => {
            let loads = flags & libc::RTLD_NOLOAD == 0;
            for ours in hidden.into_iter().filter(|_| loads).filter_map(text_of) {
                // SAFETY: it is a string. The library stays loaded, and adds nothing to the global scope.
                unsafe { function(ours, libc::RTLD_LAZY) };
            }
            None
        }
    };
    let name = replacement.unwrap_or(name);
    Call { function, name }
}

/// Whether the caller means this very file: the tracer opens the driver behind it, and our package's own
/// files need no replacing.
fn is_meant(wanted: &Path, ours: &Path, caller: *const c_void) -> bool {
    let file_at = |address| path_of(&library_at(address)?).canonicalize().ok();
    let folder = |file: Option<PathBuf>| Some(file?.parent()?.to_owned());
    let same = |first: Option<PathBuf>, second| first.is_some() && first == second;
    let is_from_tracer = same(file_at(caller), ours.canonicalize().ok());
    let package = folder(file_at(prepare as *const c_void));
    is_from_tracer || same(package, folder(wanted.canonicalize().ok()))
}
