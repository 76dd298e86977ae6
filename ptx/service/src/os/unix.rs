use std::ffi::OsStr;
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// How often each side checks that the other is still there.
const PULSE: Duration = Duration::from_millis(250);

/// A socket, because writing to the pipe of a dead worker would end the program with SIGPIPE.
pub type Channel = UnixStream;

/// The channel's transfers fail with `WouldBlock` when they have waited for a while.
pub fn spawn(mut command: Command) -> io::Result<(Child, Channel)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(PULSE))?;
    ours.set_write_timeout(Some(PULSE))?;
    command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
    // In a group of its own, it does not get a Ctrl-C that the program means to handle.
    Ok((command.process_group(0).spawn()?, ours))
}

/// Gives the worker's two directions of the channel.
pub fn become_worker() -> io::Result<(Channel, Channel)> {
    // SAFETY: the process has opened nothing yet. These are files that the program let us inherit,
    // and someone may be waiting for them to close.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // Children that the program forked can keep the channel open after it has ended.
    let parent = parent_id();
    std::thread::Builder::new().spawn(move || {
        while parent_id() == parent {
            std::thread::sleep(PULSE);
        }
        exit_at_once()
    })?;
    Ok((channel.try_clone()?, channel))
}

/// Skips exit handlers, which would tear LLVM down under the thread that is running it.
pub fn exit_at_once() -> ! {
    // SAFETY: it may be called at any time.
    unsafe { libc::_exit(0) }
}

pub fn anonymous_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and a descriptor that comes back is new and ours.
    unsafe {
        match libc::memfd_create(c"zluda-log".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

/// The real path of the file that holds this code. `dladdr` may give a relative one, which is wrong
/// once the program has changed its working folder.
pub fn own_file() -> Option<PathBuf> {
    let address = own_file as *const () as usize;
    let maps = BufReader::new(File::open("/proc/self/maps").ok()?);
    maps.split(b'\n').map_while(Result::ok).find_map(|line| {
        let range = line.split(|&byte| byte == b' ').next()?;
        let (start, end) = str::from_utf8(range).ok()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let path = &line[line.iter().position(|&byte| byte == b'/')?..];
        range
            .contains(&address)
            .then(|| OsStr::from_bytes(path).into())
    })
}

pub fn user_cache_folder() -> Option<PathBuf> {
    let named = crate::setting("XDG_CACHE_HOME").filter(|folder| folder.is_absolute());
    named.or_else(|| Some(std::env::home_dir()?.join(".cache")))
}

pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    folder.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// Whether only this user can change it.
pub fn is_private(file: &std::fs::Metadata) -> bool {
    // SAFETY: it has no preconditions.
    file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o022 == 0
}
