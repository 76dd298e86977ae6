//! The `zluda` command, which holds the compiler.

use crate::{Result, os, setting};
use ptx_abi::{CompileError, ErrorKind};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use xxhash_rust::xxh3::Xxh3Default;

/// The real path of the command that `ZLUDA_COMPILER` names, else of the one in `../bin` or beside
/// the file that holds this code, else of the one on `PATH`.
pub fn find_command() -> Result<PathBuf> {
    if let Some(named) = setting("ZLUDA_COMPILER") {
        return named
            .canonicalize()
            .map_err(|error| unusable(&named, error));
    }
    let library = os::own_file();
    let beside = library.as_deref().and_then(Path::parent).into_iter();
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    let folders = beside.flat_map(|folder| [folder.join("../bin"), folder.into()]);
    let name = format!("zluda{}", std::env::consts::EXE_SUFFIX);
    let mut found = folders
        .chain(on_path)
        .flat_map(|folder| folder.join(&name).canonicalize());
    found.find(|file| file.is_file()).ok_or_else(|| {
        CompileError::new(
            ErrorKind::CompilerMissing,
            "the `zluda` command, which compiles kernels, was not found: keep the package's `bin` \
             folder beside its `lib`, or set ZLUDA_COMPILER to the command's path",
        )
    })
}

pub fn unusable(command: &Path, why: impl std::fmt::Display) -> CompileError {
    let message = format!(
        "cannot use {} to compile kernels: {why}. ZLUDA_COMPILER names the `zluda` command that \
         came with this driver",
        command.display()
    );
    CompileError::new(ErrorKind::CompilerMissing, message)
}

pub struct Command {
    pub path: PathBuf,
    /// Of the whole file, so that any change to the compiler changes the cache's keys.
    pub digest: u128,
    stamp: (u64, SystemTime),
}

impl Command {
    pub fn examine(path: PathBuf) -> Result<Self> {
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
