use library_catalogue::{LIBRARIES, TOOLS_FOLDER};
use library_replacement::{Advice, Replacements};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

pub const DRIVER: &str = cuda_client::NAME;
pub const SEARCH_PATH: &str = "LD_LIBRARY_PATH";

/// Makes the command, and its children, find the libraries in `folder` first.
pub fn use_libraries(command: &mut Command, folder: &Path) -> io::Result<()> {
    if folder
        .as_os_str()
        .as_bytes()
        .iter()
        .any(|byte| b":;".contains(byte))
    {
        let why = format!(
            "{SEARCH_PATH} cannot hold the `:` or `;` in {}: move it",
            folder.display()
        );
        return Err(io::Error::other(why));
    }
    let mut path = OsString::from(folder);
    // An empty entry would mean the working folder.
    if let Some(rest) = std::env::var_os(SEARCH_PATH).filter(|rest| !rest.is_empty()) {
        path.extend([":".into(), rest]);
    }
    command.env(SEARCH_PATH, path);
    use_tools(command, folder)?;
    preload(command, folder)
}

/// Makes the command, and its children, find the `nvidia-smi` that goes with the libraries in `folder`.
pub fn use_tools(command: &mut Command, folder: &Path) -> io::Result<()> {
    let tools = folder.join(TOOLS_FOLDER);
    if tools.is_dir() {
        // Without the variable, programs search the system's folders.
        let rest = std::env::var_os("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
        let path = std::env::join_paths([tools].into_iter().chain(std::env::split_paths(&rest)));
        command.env("PATH", path.map_err(io::Error::other)?);
    }
    Ok(())
}

/// Our libraries for a launch from `folder`: all of them, and those that are always preloaded.
fn libraries(folder: &Path) -> (Replacements, Vec<PathBuf>) {
    let (mut all, mut preloaded) = (Vec::new(), Vec::new());
    for library in LIBRARIES.iter().filter(|it| !it.linux.contains('/')) {
        // The tracer's folder lies within the package's. What it traces may be another driver, with its own NVML.
        let folders = folder
            .ancestors()
            .take(1 + usize::from(library.is_preloaded));
        let mut files = folders.map(|folder| folder.join(library.linux));
        let file = files.find(|file| file.is_file());
        preloaded.extend(file.clone().filter(|_| library.is_preloaded));
        let parts = library
            .parts()
            .iter()
            .filter_map(|part| Some(file.as_ref()?.with_file_name(part)));
        all.extend(parts.filter(|part| part.is_file()));
        all.extend(file);
    }
    (Replacements(all), preloaded)
}

/// The file that the command will run.
fn program_file(command: &Command) -> Option<PathBuf> {
    let program = command.get_program();
    let working = command.get_current_dir().unwrap_or(Path::new("."));
    if program.as_bytes().contains(&b'/') {
        return Some(working.join(program));
    }
    let search = std::env::var_os("PATH")?;
    let mut files = std::env::split_paths(&search).map(|it| working.join(it).join(program));
    files.find(|file| is_program(file))
}

/// Appends our preloaded libraries in `folder` to `LD_PRELOAD`, after the user's own. The driver and NVML join them
/// only if the program's `RPATH` would find NVIDIA's, since their names clash with some programs' variables.
fn preload(command: &mut Command, folder: &Path) -> io::Result<()> {
    let mut list = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    let (replacements, mut preloaded) = libraries(folder);
    if let Some(Advice::First(hidden)) = program_file(command).map(|it| replacements.advise(&it)) {
        preloaded.extend(hidden.into_iter().map(PathBuf::from));
    }
    let all = std::env::join_paths(&replacements.0).map_err(io::Error::other)?;
    command.env(library_replacement::VARIABLE, all);
    for file in preloaded {
        // `LD_PRELOAD` cannot hold a space, so such a file is found through the search path.
        let has_space = file.as_os_str().as_bytes().contains(&b' ');
        let name = file.file_name().filter(|_| has_space);
        let entry = name.map_or(file.as_path(), Path::new);
        if !std::env::split_paths(&list).any(|listed| listed == entry) {
            let separator = if list.is_empty() { "" } else { ":" };
            list.extend([separator.as_ref(), entry.as_os_str()]);
        }
    }
    command.env("LD_PRELOAD", list);
    // AddressSanitizer refuses to start behind any preloaded library. The user's options come last, and win.
    let mut options = OsString::from("verify_asan_link_order=0:");
    options.extend(std::env::var_os("ASAN_OPTIONS"));
    command.env("ASAN_OPTIONS", options);
    Ok(())
}

/// The system searches for a program by itself.
pub fn find_program(name: &std::ffi::OsStr) -> OsString {
    name.into()
}

/// Hands on our own last arguments.
pub fn pass_arguments(command: &mut Command, arguments: &[OsString]) {
    command.args(arguments);
}

/// Replaces this process with the command, using the libraries in `folder`. Returns only on failure.
pub fn exec(command: &mut Command, folder: &Path) -> io::Error {
    use_libraries(command, folder)
        .err()
        .unwrap_or_else(|| command.exec())
}

/// Starts the command on the libraries in `folder`. It ends if the calling thread does.
pub fn spawn_tree(command: &mut Command, folder: &Path) -> io::Result<Child> {
    use_libraries(command, folder)?;
    // SAFETY: it makes one system call, which is allowed between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        })
    };
    command.process_group(0).spawn()
}

/// Ends what [`spawn_tree`] started, with its children.
pub fn kill_tree(child: &mut Child) {
    // SAFETY: it touches no memory. The group is the child's own.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
}

/// Whether the file is a program. The mode is not enough: libraries and data are often executable too.
pub fn is_program(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut start = [0; 2];
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        && !(name.ends_with(".so") || name.contains(".so."))
        && File::open(path)
            .and_then(|mut file| io::Read::read_exact(&mut file, &mut start))
            .is_ok()
        && matches!(&start, b"#!" | b"\x7fE")
}

pub fn system_description() -> String {
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let name = release
        .lines()
        .find_map(|line| line.strip_prefix("PRETTY_NAME="));
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    format!(
        "{}, kernel {}",
        name.unwrap_or("Linux").trim_matches('"'),
        kernel.trim()
    )
}

/// The files through which GPU runtimes reach the kernel's drivers.
pub fn device_files() -> Vec<PathBuf> {
    let nodes = fs::read_dir("/dev/dri").into_iter().flatten().flatten();
    let nodes = nodes.filter(|node| node.file_name().as_bytes().starts_with(b"renderD"));
    let mut files: Vec<_> = nodes
        .map(|node| node.path())
        .chain(["/dev/kfd".into()])
        .collect();
    files.retain(|file| file.exists());
    files.sort();
    files
}

/// The drivers that every program loads, whatever its search path.
pub fn preloaded_drivers() -> Vec<PathBuf> {
    let list = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    let list = list.to_string_lossy();
    let is_driver = |file: &&str| {
        file.rsplit('/')
            .next()
            .is_some_and(|name| name.starts_with("libcuda.so"))
    };
    list.split([':', ' '])
        .filter(is_driver)
        .map(PathBuf::from)
        .collect()
}

/// The drivers that a program finds by itself, in the loader's order.
pub fn installed_drivers() -> Vec<PathBuf> {
    let search_path = std::env::var_os(SEARCH_PATH).unwrap_or_default();
    let on_path = std::env::split_paths(&search_path).map(|folder| folder.join(DRIVER));
    let listing = Command::new("/sbin/ldconfig").arg("-p").output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    let known = listing
        .lines()
        .filter(|line| line.trim_start().starts_with(DRIVER));
    let known = known.filter_map(|line| Some(PathBuf::from(line.split_once(" => ")?.1)));
    on_path.chain(known).filter(|file| file.is_file()).collect()
}
