//! Debian's Wine 10, with a C library of its own, so that it needs no root and no particular system.

use crate::debian;
use anyhow::Result;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use xtask_tools::{CommandExt, set_up};

const PACKAGES: &[&str] = &[
    "wine64/trixie",
    "libwine/trixie",
    "libz-mingw-w64/trixie",
    "libc6/trixie",
    "libgcc-s1/trixie",
    "libunwind8/trixie",
    "liblzma5/trixie",
    "patchelf/trixie",
];
const PROGRAMS: &str = "usr/lib/wine";
const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";
/// No Mono, Gecko, menus on the user's desktop, or debugger that waits for a click. A program that has
/// Microsoft's C library gets that, since Wine's lacks functions that NumPy calls.
const OVERRIDES: &str = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=;ucrtbase=n,b";

/// A running Wine, which ends with all of its programs when this is dropped.
pub struct Wine {
    folder: PathBuf,
    /// Its Windows.
    prefix: PathBuf,
}

impl Wine {
    /// `prefix` is made if it is missing.
    pub fn start(prefix: PathBuf) -> Result<Self> {
        let folder = set_up("wine-10", |folder, _| install(folder))?;
        fs::create_dir_all(&prefix)?;
        let wine = Self { folder, prefix };
        // Wine's services would keep the output of the first program open, so this one has none.
        let silent =
            |command: &mut Command| command.stdout(Stdio::null()).stderr(Stdio::null()).run();
        silent(wine.program("wineserver64").arg("--persistent"))?;
        silent(wine.command().arg("wineboot"))?;
        Ok(wine)
    }

    /// Its first argument is a Windows program.
    pub fn command(&self) -> Command {
        self.program("wine64")
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.folder.join(PROGRAMS).join(name));
        command
            .env("WINEPREFIX", &self.prefix)
            .env("LC_ALL", "C.UTF-8");
        command
            .env("WINEDEBUG", "-all")
            .env("WINEDLLOVERRIDES", OVERRIDES);
        // Intel's OpenMP would ask Wine for the cores' layout, and end the program at its refusal.
        command.env("KMP_AFFINITY", "disabled");
        command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        command
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        // It fails if the server has ended already.
        let _ = self.program("wineserver64").arg("--kill").status();
    }
}

fn install(folder: &Path) -> Result<()> {
    debian::unpack(folder, PACKAGES)?;
    let (programs, libraries) = (folder.join(PROGRAMS), folder.join(LIBRARIES));
    let loader = libraries.join("ld-linux-x86-64.so.2");
    for program in ["wine64", "wineserver64"] {
        let mut patch = Command::new(&loader);
        patch
            .arg("--library-path")
            .arg(&libraries)
            .arg(folder.join("usr/bin/patchelf"));
        patch.arg("--set-interpreter").arg(&loader);
        patch.args(["--force-rpath", "--set-rpath"]).arg(&libraries);
        patch.arg(programs.join(program)).run()?;
    }
    // Debian's script and one of its paths name the system's folders.
    fs::remove_file(programs.join("wineserver"))?;
    symlink("wineserver64", programs.join("wineserver"))?;
    symlink(".", folder.join("usr/share/wine/wine"))?;
    // Wine knows its own libraries by this mark, which Debian adds to zlib on installing.
    let mut zlib = fs::read(folder.join("usr/x86_64-w64-mingw32/lib/zlib1.dll"))?;
    zlib.splice(64..96, format!("{:\0<32}", "Wine builtin DLL").into_bytes());
    Ok(fs::write(
        libraries.join("wine/x86_64-windows/zlib1.dll"),
        zlib,
    )?)
}
