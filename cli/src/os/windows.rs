use crate::output;
use library_injection::Libraries;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsRawHandle, RawHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, io, iter};
use win32::{Job, check, command_line};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Environment::GetCommandLineW;
use windows_sys::Win32::System::Threading::CREATE_SUSPENDED;

pub const DRIVER: &str = cuda_client::NAME;
pub const SEARCH_PATH: &str = "PATH";

#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtResumeProcess(process: RawHandle) -> i32;
}

/// The tree of each child that [`spawn_tree`] started, by the child's number.
fn trees() -> MutexGuard<'static, BTreeMap<u32, Job>> {
    static TREES: Mutex<BTreeMap<u32, Job>> = Mutex::new(BTreeMap::new());
    TREES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The file that `cmd` would run for this name: in the working folder or on `PATH`, and a batch file too.
pub fn find_program(name: &OsStr) -> OsString {
    let search = env::var_os(SEARCH_PATH).filter(|_| Path::new(name).components().count() == 1);
    let mut folders = iter::once(PathBuf::new()).chain(search.iter().flat_map(env::split_paths));
    let has_extension = Path::new(name).extension().is_some();
    let endings = &["", ".com", ".exe", ".bat", ".cmd"][usize::from(!has_extension)..];
    let found = folders.find_map(|folder| {
        let with = |ending| folder.join(OsString::from_iter([name, OsStr::new(ending)]));
        endings.iter().map(with).find(|file| file.is_file())
    });
    let found = found.and_then(|file| std::path::absolute(file).ok());
    found.map_or(name.into(), PathBuf::into_os_string)
}

/// Hands on our own last arguments. They go as they were written, since each program has its own rules for quotes.
pub fn pass_arguments(command: &mut Command, arguments: &[OsString]) {
    // SAFETY: the line ends in a NUL, and lasts as long as the process.
    let line = unsafe { win32::until_nul(GetCommandLineW()) };
    if !arguments.is_empty() {
        let ours = env::args_os().len() - arguments.len();
        command.raw_arg(OsString::from_wide(command_line::after(line, ours)));
    }
}

/// Runs the command on the libraries in `folder`, and exits as it does. It only returns on failure.
pub fn exec(command: &mut Command, folder: &Path) -> io::Error {
    match run(command, folder) {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// Runs the command to its end. Ctrl-C is left to it, and what it leaves running goes on.
pub fn run(command: &mut Command, folder: &Path) -> io::Result<ExitStatus> {
    extern "system" fn outlive(event: u32) -> i32 {
        matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT).into()
    }
    // SAFETY: the handler is a plain function. The console tells the child itself.
    unsafe { SetConsoleCtrlHandler(Some(outlive), 1) };
    let mut child = spawn_tree(command, folder)?;
    let status = child.wait()?;
    trees().remove(&child.id()).map(Job::release).transpose()?;
    Ok(status)
}

/// Starts the command on the libraries in `folder`. It ends if this process does.
pub fn spawn_tree(command: &mut Command, folder: &Path) -> io::Result<Child> {
    let (libraries, rest) = (
        Libraries::in_folder(folder),
        env::var_os(SEARCH_PATH).unwrap_or_default(),
    );
    let mut ours = Vec::from_iter(
        iter::once(folder)
            .chain(libraries.unspellable())
            .map(PathBuf::from),
    );
    ours.dedup();
    let path = env::join_paths(ours.into_iter().chain(env::split_paths(&rest)));
    command.env(SEARCH_PATH, path.map_err(io::Error::other)?);
    let mut child = command.creation_flags(CREATE_SUSPENDED).spawn()?;
    let start = || {
        trees().insert(child.id(), Job::around(&child)?);
        // SAFETY: the child is new and suspended.
        match unsafe { libraries.inject(child.as_raw_handle()) } {
            Err(why) if why.kind() == io::ErrorKind::Unsupported => output::complain(format_args!(
                "{} and its children get our libraries only through PATH, since {why}",
                command.get_program().display()
            )),
            other => other?,
        }
        // SAFETY: the handle is the child's.
        check(unsafe { NtResumeProcess(child.as_raw_handle()) } >= 0)
    };
    start().inspect_err(|_| kill_tree(&mut child))?;
    Ok(child)
}

/// Ends what [`spawn_tree`] started, with its children.
pub fn kill_tree(child: &mut Child) {
    // It fails if the program has ended already.
    let _ = child.kill();
    trees().remove(&child.id());
}

pub fn is_program(path: &Path) -> bool {
    path.is_file()
        && path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("exe"))
}

pub fn system_description() -> String {
    "Windows".into()
}

pub fn device_files() -> Vec<PathBuf> {
    Vec::new()
}

pub fn preloaded_drivers() -> Vec<PathBuf> {
    Vec::new()
}

/// The drivers that a program finds by itself.
pub fn installed_drivers() -> Vec<PathBuf> {
    let system =
        env::var_os("SystemRoot").map(|root| Path::new(&root).join("System32").join(DRIVER));
    system.into_iter().filter(|file| file.is_file()).collect()
}
