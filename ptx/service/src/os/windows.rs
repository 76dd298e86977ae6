use std::ffi::c_void;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

const CREATE_NO_WINDOW: u32 = 0x0800_0000;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn GetShortPathNameW(long: *const u16, short: *mut u16, capacity: u32) -> u32;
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
    // The code generator is a child. Without a job it only outlives a worker that is ended.
    let _ = win32::Job::around_this_process();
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
    win32::module::file_at(address as _)
}

/// A program of over 260 characters starts only under its short name. That leaves room for those beside it.
pub fn startable(program: PathBuf) -> PathBuf {
    let long = win32::wide(&program);
    // SAFETY: the path ends in a NUL, and the buffer has the stated capacity.
    let shorten = |short, capacity| unsafe { GetShortPathNameW(long.as_ptr(), short, capacity) };
    let short = (long.len() > 240).then(|| win32::written_path(shorten));
    short.flatten().unwrap_or(program)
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

/// Whether another process may have the file open. One that is being replaced or deleted denies all access.
pub fn is_held(error: &io::Error) -> bool {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    const MAPPED_FILE: i32 = 1224;
    matches!(
        error.raw_os_error(),
        Some(ACCESS_DENIED | SHARING_VIOLATION | MAPPED_FILE)
    )
}

/// Opens a file to read it and, where that is allowed, to set its time.
pub fn open_entry(path: &Path) -> io::Result<File> {
    const READ_AND_WRITE_ATTRIBUTES: u32 = 0x8000_0000 | 0x100;
    let mut options = OpenOptions::new();
    options
        .access_mode(READ_AND_WRITE_ATTRIBUTES)
        .open(path)
        .or_else(|_| File::open(path))
}
