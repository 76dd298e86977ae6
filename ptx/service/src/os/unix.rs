#[path = "orphan.rs"]
mod orphan;

use std::ffi::{OsStr, c_int};
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, BufRead, BufReader};
use std::mem::zeroed;
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::ptr::null_mut;
use std::time::Duration;

/// How often each side checks that the other is still there.
const PULSE: Duration = Duration::from_millis(250);

/// A socket, because writing to the pipe of a dead worker would end the program with SIGPIPE.
pub type Channel = UnixStream;

pub enum Worker {
    Child(Child),
    /// It ends when this socket, the channel, is shut.
    Orphan(u32, UnixStream),
}

impl Worker {
    pub fn id(&self) -> u32 {
        match self {
            Self::Child(child) => child.id(),
            Self::Orphan(id, _) => *id,
        }
    }

    /// Also false if the program has reaped our child.
    pub fn is_running(&mut self) -> bool {
        match self {
            Self::Child(child) => matches!(child.try_wait(), Ok(None)),
            Self::Orphan(id, _) => is_alive(*id),
        }
    }

    pub fn end(&mut self) {
        let is_running = self.is_running();
        match self {
            Self::Child(child) if is_running => _ = child.kill().and_then(|()| child.wait()),
            Self::Child(_) => {}
            Self::Orphan(_, channel) => _ = channel.shutdown(Shutdown::Both),
        }
    }
}

fn is_alive(process: u32) -> bool {
    let is_zombie = || {
        let facts = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
        (facts.rsplit_once(") ")).is_some_and(|(_, rest)| rest.starts_with('Z'))
    };
    // SAFETY: signal 0 only asks whether the process is there.
    unsafe { libc::kill(process.cast_signed(), 0) == 0 && !is_zombie() }
}

/// The channel's transfers fail with `WouldBlock` when they have waited for a while.
pub fn spawn(mut command: Command) -> io::Result<(Worker, Channel)> {
    // Duplicates never get descriptors 0 to 2, to which a program may write even after closing them.
    let (ours, theirs) =
        UnixStream::pair().and_then(|(a, b)| Ok((a.try_clone()?, b.try_clone()?)))?;
    ours.set_read_timeout(Some(PULSE))?;
    ours.set_write_timeout(Some(PULSE))?;
    command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
    // In a group of its own, it does not get a Ctrl-C that the program means to handle.
    command.process_group(0);
    let worker = match orphan::spawn(&mut command) {
        Some(id) => Worker::Orphan(id?, ours.try_clone()?),
        None => Worker::Child(command.spawn()?),
    };
    Ok((worker, ours))
}

/// Gives the worker's two directions of the channel.
pub fn become_worker() -> io::Result<(Channel, Channel)> {
    // SAFETY: the process has opened nothing yet. These are files that the program let us inherit,
    // and someone may be waiting for them to close.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    reset_signals();
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // Children that the program forked can keep the channel open after it has ended.
    if let Some(program) = maker_of(&channel) {
        std::thread::Builder::new().spawn(move || {
            while is_alive(program) {
                std::thread::sleep(PULSE);
            }
            exit_at_once()
        })?;
    }
    Ok((channel.try_clone()?, channel))
}

/// Undoes the signal state inherited from the program: with `SIGCHLD` ignored we could not wait for the
/// linker. Nobody collects an orphan's exit status, so a handler prints the signal that kills it.
fn reset_signals() {
    extern "C" fn tell(signal: c_int) {
        let digits = [b'0' + signal as u8 / 10, b'0' + signal as u8 % 10, b'\n'];
        for text in [&b"signal "[..], &digits[usize::from(signal < 10)..]] {
            // SAFETY: it reads the text, and may be called in a handler.
            unsafe { libc::write(2, text.as_ptr().cast(), text.len()) };
        }
        exit_at_once()
    }
    // SAFETY: all zeros is a valid set and a valid action, and the handler takes a signal.
    unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        let mut action: libc::sigaction = zeroed();
        (action.sa_sigaction, action.sa_flags) = (tell as *const () as usize, libc::SA_ONSTACK);
        for fatal in [
            libc::SIGSEGV,
            libc::SIGBUS,
            libc::SIGILL,
            libc::SIGFPE,
            libc::SIGABRT,
        ] {
            libc::sigaction(fatal, &action, null_mut());
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &zeroed(), null_mut());
    }
}

/// The process that made a pair of sockets, if it is visible from here.
fn maker_of(socket: &UnixStream) -> Option<u32> {
    // SAFETY: all zeros is valid, and the call writes no more than the size that it is given.
    let maker = unsafe {
        let (mut maker, mut size) = (zeroed::<libc::ucred>(), size_of::<libc::ucred>() as _);
        let (socket, place) = (socket.as_raw_fd(), (&raw mut maker).cast());
        libc::getsockopt(
            socket,
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            place,
            &mut size,
        );
        maker.pid
    };
    (maker > 0).then_some(maker.cast_unsigned())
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
            descriptor => File::from_raw_fd(descriptor).try_clone(),
        }
    }
}

/// The real path of the file that is mapped at this address. `dladdr` may give a relative one, which is wrong
/// once the program has changed its working folder.
pub fn file_at(address: usize) -> Option<PathBuf> {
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

/// A program's path may have any length here.
pub fn startable(program: PathBuf) -> PathBuf {
    program
}

/// An open file is in nobody's way here.
pub fn is_held(_: &io::Error) -> bool {
    false
}

pub fn open_entry(path: &Path) -> io::Result<File> {
    File::open(path)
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
