//! The HIP libraries of this machine, in the order in which to try them.
//!
//! Each HIP brings an HSA runtime under the same name, and the first that is loaded serves all. An old
//! HIP runs on a new HSA runtime but not the other way round, so the newest comes first.

use std::cmp::Reverse;
use std::env;
use std::path::{Path, PathBuf};

#[cfg(unix)]
mod system {
    pub const NAMES: [&str; 2] = ["libamdhip64.so.7", "libamdhip64.so.6"];
    /// It may be of any version.
    pub const LAST_NAME: &str = "libamdhip64.so";
    pub const FOLDER: &str = "lib";
    /// Where the user has put the libraries of their choice.
    pub const CHOSEN_FOLDERS: Option<&str> = Some("LD_LIBRARY_PATH");
    pub const USUAL_FOLDERS: &[&str] = &[
        "/opt/rocm/lib",
        "/usr/lib/x86_64-linux-gnu",
        "/usr/lib64",
        "/usr/lib",
    ];
}

#[cfg(windows)]
mod system {
    pub const NAMES: [&str; 2] = ["amdhip64_7.dll", "amdhip64_6.dll"];
    /// That of HIP 5, and of builds from source.
    pub const LAST_NAME: &str = "amdhip64.dll";
    pub const FOLDER: &str = "bin";
    pub const CHOSEN_FOLDERS: Option<&str> = None;
    pub const USUAL_FOLDERS: &[&str] = &[];
}

pub use system::NAMES;

pub fn setting(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

/// Files that exist, and bare names for the system's loader to find.
pub fn candidates() -> Vec<PathBuf> {
    let chosen = system::CHOSEN_FOLDERS
        .and_then(env::var_os)
        .unwrap_or_default();
    let chosen = Vec::from_iter(env::split_paths(&chosen).filter(|it| it.is_absolute()));
    let roots = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(setting);
    let usual = system::USUAL_FOLDERS.iter().map(PathBuf::from);
    let installed = Vec::from_iter(roots.map(|root| root.join(system::FOLDER)).chain(usual));
    let in_order = |names: &[&str]| {
        let mut newest_first = files(&installed, names);
        newest_first.sort_by_cached_key(|file| Reverse(version(file)));
        let (mut found, bare) = (files(&chosen, names), names.iter().map(PathBuf::from));
        // On Windows the loader finds the HIP of the graphics driver, which matches that driver.
        match cfg!(windows) {
            true => found.extend(bare.chain(newest_first)),
            false => found.extend(newest_first.into_iter().chain(bare)),
        }
        found
    };
    let mut all = [in_order(&NAMES), in_order(&[system::LAST_NAME])].concat();
    let mut seen = std::collections::HashSet::new();
    all.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    all
}

fn files(folders: &[PathBuf], names: &[&str]) -> Vec<PathBuf> {
    let in_folder = |folder: &PathBuf| Vec::from_iter(names.iter().map(|name| folder.join(name)));
    let all = folders.iter().flat_map(in_folder);
    all.filter(|file| file.exists()).collect()
}

/// From the name of the file behind a link, such as `libamdhip64.so.6.4.60400`.
fn version(file: &Path) -> Vec<u32> {
    let real = file.canonicalize().unwrap_or_default();
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    let parts = name.split(['.', '_', '-']);
    parts.filter_map(|part| part.parse().ok()).collect()
}
