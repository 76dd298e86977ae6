use crate::{Generator, Result, missing};
use ptx_abi::{Target, Toolchain};
use std::env;
use std::path::{Path, PathBuf};

const LLVM_LIBRARY: &str = "lib/libLLVM.so.22.1";
const LINKER: &str = "bin/ld.lld";
const ZIG: &str = "zig.exe";
const SYSTEM_LLVM_PREFIXES: &[&str] = &["/usr/lib/llvm-22"];

#[cfg(unix)]
mod system {
    /// Settings that list folders, and where libraries lie below each.
    pub const SETTINGS: &[(&str, &str)] = &[("LD_LIBRARY_PATH", ""), ("ROCM_PATH", "lib")];
    pub const FOLDERS: &[&str] = &[
        "/opt/rocm/lib",
        "/usr/lib/x86_64-linux-gnu",
        "/usr/lib/aarch64-linux-gnu",
        "/usr/lib64",
        "/usr/lib",
    ];
}

#[cfg(windows)]
mod system {
    pub const SETTINGS: &[(&str, &str)] = &[
        ("SystemRoot", "System32"),
        ("HIP_PATH", "bin"),
        ("PATH", ""),
    ];
    pub const FOLDERS: &[&str] = &[];
}

/// Where to look for code generators.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// `llvm`, `comgr`, or empty for the first that is found.
    pub wanted: String,
    /// Folders that may hold LLVM's `lib` and `bin`.
    pub llvm_prefixes: Vec<PathBuf>,
    pub comgr_files: Vec<PathBuf>,
}

impl Search {
    /// Follows `ZLUDA_CODEGEN`, `ZLUDA_LLVM_DIR` and `ZLUDA_COMGR`. `command` is the real path of
    /// the `zluda` command, whose package carries LLVM.
    pub fn from_env(command: &Path) -> Self {
        let setting = |name| env::var_os(name).filter(|value| !value.is_empty());
        let bundled = match cfg!(windows) {
            true => command.parent().map(|folder| folder.join("llvm")),
            false => command.ancestors().nth(2).map(|root| root.join("lib/llvm")),
        };
        let system = SYSTEM_LLVM_PREFIXES
            .iter()
            .filter(|_| cfg!(unix))
            .map(PathBuf::from);
        let wanted = setting("ZLUDA_CODEGEN").unwrap_or_default();
        Self {
            wanted: wanted.to_string_lossy().trim().to_ascii_lowercase(),
            llvm_prefixes: match setting("ZLUDA_LLVM_DIR") {
                Some(prefix) => vec![prefix.into()],
                None => bundled.into_iter().chain(system).collect(),
            },
            comgr_files: setting("ZLUDA_COMGR").map_or_else(usual_comgr_files, |f| vec![f.into()]),
        }
    }

    /// `None` if the target needs none.
    pub fn generator(&self, target: &Target) -> Result<Option<Generator>> {
        match target.toolchain() {
            Toolchain::Own => Ok(None),
            toolchain => self.find(toolchain == Toolchain::LlvmOrComgr).map(Some),
        }
    }

    fn find(&self, comgr_serves: bool) -> Result<Generator> {
        match self.wanted.as_str() {
            // Zig gives no way to mend LLVM's fault with joins on AMD GPUs.
            "" if comgr_serves && cfg!(windows) => self.comgr(),
            "" if comgr_serves => self.llvm().or_else(|no_llvm| {
                self.comgr()
                    .map_err(|no_comgr| missing(format!("{no_llvm}; and {no_comgr}")))
            }),
            "" | "llvm" => self.llvm(),
            "comgr" if comgr_serves => self.comgr(),
            "comgr" => Err(missing(
                "ZLUDA_CODEGEN is comgr, which only compiles for AMD GPUs: unset it".into(),
            )),
            other => Err(missing(format!(
                "ZLUDA_CODEGEN is {other:?}, but must be llvm or comgr"
            ))),
        }
    }

    pub fn llvm(&self) -> Result<Generator> {
        let found = self.llvm_prefixes.iter().find_map(|prefix| {
            if cfg!(windows) {
                return existing(&prefix.join(ZIG)).map(|program| Generator::Zig { program });
            }
            Some(Generator::Llvm {
                library: existing(&prefix.join(LLVM_LIBRARY))?,
                linker: existing(&prefix.join(LINKER))?,
            })
        });
        found.ok_or_else(|| {
            missing(format!(
                "LLVM 22 was not found in {:?}: install the whole package again, or set \
                 ZLUDA_LLVM_DIR to a folder with {}",
                self.llvm_prefixes,
                if cfg!(windows) {
                    ZIG.into()
                } else {
                    format!("{LLVM_LIBRARY} and {LINKER}")
                }
            ))
        })
    }

    pub fn comgr(&self) -> Result<Generator> {
        let library = self.comgr_files.iter().find_map(|file| existing(file));
        library.map(|library| Generator::Comgr { library }).ok_or_else(|| {
            missing(format!(
                "comgr was not found: install AMD's HIP runtime 6 or 7, or set ZLUDA_COMGR to the \
                 path of {}",
                if cfg!(windows) { "amd_comgr_3.dll" } else { "libamd_comgr.so.3" }
            ))
        })
    }
}

/// Symbolic links are not resolved, since lld picks its mode by the name that it is run under.
fn existing(file: &Path) -> Option<PathBuf> {
    std::path::absolute(file).ok().filter(|file| file.is_file())
}

fn usual_comgr_files() -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for (setting, below) in system::SETTINGS {
        let list = env::var_os(setting).unwrap_or_default();
        let listed = env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty());
        folders.extend(listed.map(|folder| folder.join(below)));
    }
    folders.extend(system::FOLDERS.iter().map(PathBuf::from));
    folders.iter().flat_map(|folder| comgr_in(folder)).collect()
}

/// The newest first.
fn comgr_in(folder: &Path) -> Vec<PathBuf> {
    let mut names = match cfg!(windows) {
        // The HIP SDK names it after its own version, so the folder has to be listed.
        true => (folder.read_dir().into_iter().flatten().flatten())
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect(),
        false => Vec::from_iter(["2", "3"].map(|major| format!("libamd_comgr.so.{major}"))),
    };
    names.retain(|name| !cfg!(windows) || is_windows_comgr(name));
    names.sort();
    names.iter().rev().map(|name| folder.join(name)).collect()
}

fn is_windows_comgr(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let version = name
        .strip_prefix("amd_comgr")
        .and_then(|rest| rest.strip_suffix(".dll"));
    version.is_some_and(|it| it.trim_start_matches('_').bytes().all(|byte| byte.is_ascii_digit()))
        // That is the library for 32-bit programs.
        && !name.contains("comgr32")
}

#[test]
fn comgr_has_many_names_on_windows() {
    let names = [
        "amd_comgr.dll",
        "amd_comgr_3.dll",
        "AMD_comgr0701.DLL",
        "amd_comgr32.dll",
        "amd_comgr.lib",
    ];
    assert_eq!(
        names.map(is_windows_comgr),
        [true, true, true, false, false]
    );
}
