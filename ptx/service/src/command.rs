//! The `zluda` command, which holds the compiler.

use crate::process::Process;
use crate::{Result, os, setting};
use ptx_abi::{CompileError, ErrorKind};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use xxhash_rust::xxh3::Xxh3Default;

/// The command that `ZLUDA_COMPILER` names, else the one in `../bin` or beside the file that holds
/// this code, else the one on `PATH`.
pub fn find_command() -> Result<PathBuf> {
    if let Some(named) = setting("ZLUDA_COMPILER") {
        return resolved(&named).map_err(|error| unusable(&named, error));
    }
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    packaged().or_else(|| first_in(on_path)).ok_or_else(|| {
        CompileError::new(
            ErrorKind::CompilerMissing,
            "the `zluda` command, which compiles kernels, was not found: keep the package's `bin` \
             folder beside its `lib`, or set ZLUDA_COMPILER to the command's path",
        )
    })
}

/// Some of Windows's disks can't give a file's real path, and Wine gives none that is long.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| std::path::absolute(path))
}

fn packaged() -> Option<PathBuf> {
    let library = os::file_at(packaged as *const () as usize)?;
    let folder = library.parent()?;
    first_in([folder.join("../bin"), folder.into()].into_iter())
}

fn first_in(folders: impl Iterator<Item = PathBuf>) -> Option<PathBuf> {
    let name = format!("zluda{}", std::env::consts::EXE_SUFFIX);
    folders
        .flat_map(|folder| resolved(&folder.join(&name)))
        .find(|file| file.is_file())
        .map(os::startable)
}

/// The file that holds the compiler's code, which decides the LLVM and the cached kernels to use.
///
/// A script is assumed to wrap the package's own command, so that a warm start needs no process. Any other
/// program is started and asked. If it does not answer, the first compile reports why.
pub fn compiler_behind(command: &Path) -> PathBuf {
    let Some(packaged) = packaged().filter(|packaged| packaged != command) else {
        return command.into();
    };
    let ask = || Process::start(command).ok()?.own_file().ok()?;
    (!is_script(command))
        .then(ask)
        .flatten()
        .unwrap_or(packaged)
}

fn is_script(command: &Path) -> bool {
    let mut start = [0; 2];
    let read = File::open(command).and_then(|mut file| file.read_exact(&mut start));
    let extension = command.extension().unwrap_or_default().to_ascii_lowercase();
    read.is_ok() && start == *b"#!" || extension == "bat" || extension == "cmd"
}

pub fn unusable(command: &Path, why: impl std::fmt::Display) -> CompileError {
    let message = format!(
        "cannot use {} to compile kernels: {why}. ZLUDA_COMPILER names the `zluda` command that \
         came with this driver",
        command.display()
    );
    CompileError::new(ErrorKind::CompilerMissing, message)
}

/// Tells one build of the compiler from another.
pub struct Identity {
    path: PathBuf,
    /// Of the whole file, so that any change to the compiler changes the cache's keys.
    pub digest: u128,
    stamp: (u64, SystemTime),
}

impl Identity {
    pub fn of(path: PathBuf) -> Result<Self> {
        let examine = || {
            let stamp = stamp(&path)?;
            let mut hasher = Xxh3Default::new();
            let mut file = io::BufReader::with_capacity(1 << 17, File::open(&path)?);
            io::copy(&mut file, &mut hasher)?;
            io::Result::Ok((stamp, hasher.digest128()))
        };
        let (stamp, digest) = examine().map_err(|error| unusable(&path, error))?;
        Ok(Self {
            path,
            digest,
            stamp,
        })
    }

    pub fn is_unchanged(&self) -> bool {
        stamp(&self.path).is_ok_and(|stamp| stamp == self.stamp)
    }
}

fn stamp(path: &Path) -> io::Result<(u64, SystemTime)> {
    let file = path.metadata()?;
    Ok((file.len(), file.modified()?))
}
