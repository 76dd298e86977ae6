//! Gives each child our libraries. Every way of starting a process goes through this one function.

use super::{LIBRARIES, Real};
use crate::options::{KEEP_PTX, would_lose_ptx};
use library_injection::{Libraries, program_of};
use std::ffi::{CString, OsStr, c_void};
use std::path::Path;
use win32::{command_line, until_nul};
use windows_sys::Win32::Foundation::{GetLastError, HANDLE, SetLastError};
use windows_sys::Win32::System::Threading::{
    CREATE_SUSPENDED, CREATE_UNICODE_ENVIRONMENT, PROCESS_INFORMATION, ResumeThread,
};

type Any = *mut c_void;
#[rustfmt::skip]
type Create = unsafe extern "system" fn(
    HANDLE, *const u16, *mut u16, Any, Any, i32, u32, Any, Any, Any, *mut PROCESS_INFORMATION, Any,
) -> i32;

pub static REAL: Real = Real::new();

#[rustfmt::skip]
pub unsafe extern "system" fn create(
    user: HANDLE, program: *const u16, line: *mut u16, process_rights: Any, thread_rights: Any, inherits: i32,
    flags: u32, environment: Any, folder: Any, start: Any, child: *mut PROCESS_INFORMATION, new_user: Any,
) -> i32 {
    // SAFETY: these are the arguments of the real function, which fills in `child` if it succeeds.
    unsafe {
        let call = |line, flags| REAL.get::<Create>()(
            user, program, line, process_rights, thread_rights, inherits, flags, environment, folder, start,
            child, new_user,
        );
        let libraries = LIBRARIES.wait();
        // Another user, such as a browser's sandbox, may be unable to read our files, and would not start.
        if !user.is_null() || !would_find(libraries, environment, flags) {
            return call(line, flags);
        }
        let mut longer = (!line.is_null()).then(|| keeping_ptx(until_nul(line))).flatten();
        let started = call(longer.as_mut().map_or(line, Vec::as_mut_ptr), flags | CREATE_SUSPENDED);
        if started != 0 {
            let (error, child) = (GetLastError(), &*child);
            // Our own command compiles for the driver, or chooses the libraries for a launch of its own.
            if !program_of(child.hProcess).is_some_and(|file| is_our_command(&file)) {
                // A child that can't take them, as one of 32 bits, runs without.
                let _ = libraries.inject(child.hProcess);
            }
            if flags & CREATE_SUSPENDED == 0 {
                ResumeThread(child.hThread);
            }
            SetLastError(error);
        }
        started
    }
}

fn is_our_command(file: &Path) -> bool {
    file.file_name()
        .is_some_and(|name| name.eq_ignore_ascii_case("zluda.exe"))
}

/// Whether a child with this environment finds the libraries that are imported by name alone.
unsafe fn would_find(libraries: &Libraries, environment: Any, flags: u32) -> bool {
    libraries.unspellable().all(|folder| {
        let lists = |path: &OsStr| std::env::split_paths(path).any(|it| it == folder);
        if environment.is_null() {
            return std::env::var_os("PATH").is_some_and(|path| lists(&path));
        }
        let mut next = environment.cast::<u16>().cast_const();
        let mut variables = std::iter::from_fn(|| {
            // SAFETY: the block is a run of strings that ends with an empty one.
            let variable = unsafe { until_nul(next) };
            next = next.wrapping_add(variable.len() + 1);
            (!variable.is_empty()).then(|| String::from_utf16_lossy(variable))
        });
        flags & CREATE_UNICODE_ENVIRONMENT != 0
            && variables.any(|it| {
                it.split_once('=').is_some_and(|(name, path)| {
                    name.eq_ignore_ascii_case("PATH") && lists(path.as_ref())
                })
            })
    })
}

/// The command line with one more option, if it starts a `ptxas` that would lose the PTX.
fn keeping_ptx(line: &[u16]) -> Option<Vec<u16>> {
    let arguments = command_line::after(line, 1);
    let program = String::from_utf16_lossy(&line[..line.len() - arguments.len()]).to_lowercase();
    let name = Path::new(program.trim_matches([' ', '\t', '"']))
        .file_stem()?
        .to_str()?;
    let words = String::from_utf16_lossy(arguments).replace('"', "");
    let words = Vec::from_iter(words.split_whitespace().flat_map(CString::new));
    let words = Vec::from_iter(words.iter().map(CString::as_c_str));
    ((name == "ptxas" || name.starts_with("ptxas-")) && would_lose_ptx(&words)).then(|| {
        [
            line,
            &win32::wide(format!(" {}", KEEP_PTX.to_string_lossy())),
        ]
        .concat()
    })
}
