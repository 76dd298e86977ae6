//! Makes a new Windows process load our libraries before its own. `zluda run` does this to the program, and its
//! preloaded library to each of the program's children.
//!
//! Detours puts them first among the program's imports. Windows binds any later import of the same name to the
//! library that is loaded already, so ours win over NVIDIA's, wherever those lie.
#![cfg(windows)]

mod spelling;

use detours_sys2::DetourCopyPayloadToProcess;
use library_catalogue::windows::{PRELOAD, dlls};
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::RawHandle;
use std::path::{Path, PathBuf};
use win32::check;
use windows_sys::Win32::System::Threading::{IsWow64Process, QueryFullProcessImageNameW};
use windows_sys::core::GUID;

// Detours has these, but its Rust crate does not declare them.
unsafe extern "system" {
    fn DetourFindPayloadEx(id: *const GUID, bytes: *mut u32) -> *const u16;
    fn DetourUpdateProcessWithDll(process: RawHandle, files: *mut *const u8, count: u32) -> i32;
}

/// Marks the list of files that a process is given.
const PAYLOAD: GUID = GUID::from_u128(0x7a6c7564_6131_4c9e_b2d1_5f0c83e6a417);
/// No path holds it.
const SEPARATOR: u16 = b'|' as u16;

/// Our libraries for one launch.
pub struct Libraries {
    /// In every process from its start.
    first: Vec<PathBuf>,
    /// Only loaded if the program asks for them.
    aliases: Vec<PathBuf>,
}

impl Libraries {
    /// Those in `folder`. The tracer's lies within the package's, and takes the rest from there.
    pub fn in_folder(folder: &Path) -> Self {
        let (mut first, mut aliases) = (Vec::new(), Vec::new());
        for dll in dlls().filter(|it| !it.file.contains('/')) {
            let folders = folder
                .ancestors()
                .take(1 + usize::from(dll.serves_any_driver));
            let mut folders = folders.filter(|it| it.join(dll.file).is_file());
            if let Some(folder) = folders.next().map(spelling::for_imports) {
                first.push(folder.join(dll.file));
                aliases.extend(dll.aliases().iter().map(|alias| folder.join(alias)));
            }
        }
        // Its hooks must be in place before any other library starts.
        first.sort_by_key(|file| !file.ends_with(PRELOAD));
        Self { first, aliases }
    }

    /// Those that this process was started with.
    pub fn of_this_process() -> Option<Self> {
        // SAFETY: such a payload is the text that `inject` made, and is never freed.
        let text = unsafe {
            let found = DetourFindPayloadEx(&PAYLOAD, &mut 0);
            win32::until_nul((!found.is_null()).then_some(found)?)
        };
        let path = |units| PathBuf::from(OsString::from_wide(units));
        let mut paths = text.split(|&unit| unit == SEPARATOR);
        let first = paths
            .by_ref()
            .take_while(|it| !it.is_empty())
            .map(path)
            .collect();
        Some(Self {
            first,
            aliases: paths.map(path).collect(),
        })
    }

    /// Ours of this name, which may lack its `.dll`.
    pub fn named(&self, name: &OsStr) -> Option<&Path> {
        let is_wanted = |file: &&PathBuf| {
            let mut spellings = file.file_name().into_iter().chain(file.file_stem());
            spellings.any(|it| it.eq_ignore_ascii_case(name))
        };
        self.first
            .iter()
            .chain(&self.aliases)
            .find(is_wanted)
            .map(PathBuf::as_path)
    }

    /// The folders that a process must have on its `PATH`, since an import can't spell them.
    pub fn unspellable(&self) -> impl Iterator<Item = &Path> {
        let files = self.first.iter().filter(|it| spelling::ansi(it).is_none());
        files.filter_map(|file| file.parent())
    }

    /// # Safety
    /// The process is new and suspended.
    pub unsafe fn inject(&self, process: RawHandle) -> io::Result<()> {
        let mut is_32_bit = 0;
        // SAFETY: it writes one number.
        check(unsafe { IsWow64Process(process, &raw mut is_32_bit) } != 0)?;
        if is_32_bit != 0 {
            return Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "it is a 32-bit program",
            ));
        }
        let spell = |file: &PathBuf| {
            spelling::ansi(file).or_else(|| spelling::ansi(file.file_name()?.as_ref()))
        };
        let imports: Vec<CString> = self.first.iter().filter_map(spell).collect();
        let mut imports = Vec::from_iter(imports.iter().map(|it| it.as_ptr().cast::<u8>()));
        let gap = PathBuf::new();
        let all = self.first.iter().chain([&gap]).chain(&self.aliases);
        let text = win32::wide(Vec::from_iter(all.map(|it| it.as_os_str())).join("|".as_ref()));
        let (id, bytes) = (
            std::ptr::from_ref(&PAYLOAD).cast(),
            size_of_val(&text[..]) as u32,
        );
        // SAFETY: the caller's promise, and the lists have the stated lengths.
        unsafe {
            check(DetourCopyPayloadToProcess(process, id, text.as_ptr().cast(), bytes) != 0)?;
            check(
                DetourUpdateProcessWithDll(process, imports.as_mut_ptr(), imports.len() as u32)
                    != 0,
            )
        }
    }
}

/// The file that a process runs.
///
/// # Safety
/// The handle is open.
pub unsafe fn program_of(process: RawHandle) -> Option<PathBuf> {
    win32::written_path(|buffer, mut length| {
        // SAFETY: the caller's promise, and the buffer has this capacity.
        let found = unsafe { QueryFullProcessImageNameW(process, 0, buffer, &raw mut length) };
        if found == 0 { 0 } else { length }
    })
}
