use std::ffi::{OsString, c_void};
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

const CREATE_NO_WINDOW: u32 = 0x0800_0000;
const FROM_ADDRESS_WITHOUT_REFERENCE: u32 = 0x4 | 0x2;
const LONGEST_PATH: u32 = 32768;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn GetModuleHandleExW(flags: u32, address: *const c_void, module: *mut *mut c_void) -> i32;
    fn GetModuleFileNameW(module: *mut c_void, name: *mut u16, capacity: u32) -> u32;
    safe fn GetCurrentProcess() -> *mut c_void;
    fn TerminateProcess(process: *mut c_void, status: u32) -> i32;
}

pub struct Channel(ChildStdin, ChildStdout);

impl Read for Channel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(buffer)
    }
}

impl Write for Channel {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.0.write(buffer)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub struct Worker(Child);

impl Worker {
    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }

    pub fn end(&mut self) {
        if self.is_running() && self.0.kill().is_ok() {
            let _ = self.0.wait();
        }
    }
}

pub fn spawn(mut command: Command) -> io::Result<(Worker, Channel)> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.creation_flags(CREATE_NO_WINDOW).spawn()?;
    let pipes = child.stdin.take().zip(child.stdout.take());
    let (input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((Worker(child), Channel(input, output)))
}

/// Gives the worker's two directions of the channel.
pub fn become_worker() -> io::Result<(io::Stdin, io::Stdout)> {
    Ok((io::stdin(), io::stdout()))
}

/// Skips exit handlers, which would tear comgr down under the thread that is running it.
pub fn exit_at_once() -> ! {
    // SAFETY: a process may always end itself.
    unsafe { TerminateProcess(GetCurrentProcess(), 0) };
    std::process::abort()
}

pub fn anonymous_file() -> io::Result<File> {
    tempfile::tempfile()
}

/// The program or library that is mapped at this address.
pub fn file_at(address: usize) -> Option<PathBuf> {
    let mut module = std::ptr::null_mut();
    let mut name = vec![0; LONGEST_PATH as usize];
    // SAFETY: the address is only looked up, and the buffer has the stated capacity.
    let length = unsafe {
        let address = address as *const c_void;
        if GetModuleHandleExW(FROM_ADDRESS_WITHOUT_REFERENCE, address, &mut module) == 0 {
            return None;
        }
        GetModuleFileNameW(module, name.as_mut_ptr(), LONGEST_PATH)
    };
    Some(OsString::from_wide(&name[..length as usize]).into())
}

pub fn user_cache_folder() -> Option<PathBuf> {
    crate::setting("LOCALAPPDATA")
}

/// Folders and files inherit their rights, and those of `LOCALAPPDATA` are private.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)
}

pub fn private_file() -> OpenOptions {
    OpenOptions::new()
}

pub fn is_private(_: &std::fs::Metadata) -> bool {
    true
}
