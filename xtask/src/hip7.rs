//! HIP 7 on the simulator. Only Debian's experimental suite has it, built for a newer C library than
//! most systems have, so a program must start through the dynamic loader that comes with it.

use crate::debian;
use anyhow::Result;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use xtask_tools::{set_up, target_dir};

/// The suite keeps only its latest upload, so these cannot be pinned.
const PACKAGES: &[&str] = &[
    "libamdhip64-7/experimental",
    "libamd-comgr3/experimental",
    "libc6/sid",
    "libedit2/sid",
    "libffi8/sid",
    "libgcc-s1/sid",
    "libllvm22/sid",
    "libnuma1/sid",
    "libstdc++6/sid",
    "libxml2-16/sid",
    "libz3-4/sid",
    "libzstd1/sid",
    "zlib1g/sid",
];

/// A script that, under the simulator, runs a program with HIP 7 and its comgr in place of HIP 6.
pub fn launcher() -> Result<PathBuf> {
    let folder = set_up("hip-7", |folder, _| debian::unpack(folder, PACKAGES))?;
    let script = folder.join("launch");
    write_script(&script, include_str!("hip7.sh"))?;
    Ok(script)
}

/// The folder of the rocBLAS that goes with HIP 7. It takes 900 MB.
pub fn rocblas() -> Result<PathBuf> {
    let packages = ["librocblas5/experimental", "libroctx64-4/experimental"];
    let folder = set_up("rocblas-5", |folder, _| debian::unpack(folder, &packages))?;
    Ok(folder.join("usr/lib/x86_64-linux-gnu"))
}

/// The same for hipBLASLt, which takes as much.
pub fn hipblaslt() -> Result<PathBuf> {
    let packages = ["libhipblaslt1/experimental"];
    let folder = set_up("hipblaslt-1", |folder, _| debian::unpack(folder, &packages))?;
    Ok(folder.join("usr/lib/x86_64-linux-gnu"))
}

/// The same for rocFFT, with the compiler that it builds its kernels with.
pub fn rocfft() -> Result<PathBuf> {
    let packages = [
        "librocfft0/experimental",
        "libhiprtc7/experimental",
        "libsqlite3-0/sid",
    ];
    let folder = set_up("rocfft-0", |folder, _| debian::unpack(folder, &packages))?;
    Ok(folder.join("usr/lib/x86_64-linux-gnu"))
}

/// The same for MIOpen, with the compiler that it builds its kernels with. It needs rocBLAS too.
pub fn miopen() -> Result<PathBuf> {
    let packages = [
        "libmiopen1/experimental",
        "libhiprtc-builtins7/experimental",
        "libhiprtc7/experimental",
        "libboost-atomic1.90.0/sid",
        "libboost-filesystem1.90.0/sid",
        "libbz2-1.0/sid",
        "libsqlite3-0/sid",
    ];
    let folder = set_up("miopen-1", |folder, _| debian::unpack(folder, &packages))?;
    Ok(folder.join("usr/lib/x86_64-linux-gnu"))
}

/// The same for RCCL, which takes 370 MB.
pub fn rccl() -> Result<PathBuf> {
    let packages = ["librccl1/experimental", "librocm-smi64-7/experimental"];
    let folder = set_up("rccl-1", |folder, _| debian::unpack(folder, &packages))?;
    Ok(folder.join("usr/lib/x86_64-linux-gnu"))
}

/// A script for `ZLUDA_COMPILER`: a compiler process needs that loader too, to open HIP 7's comgr.
pub fn compiler(dist: &Path) -> Result<PathBuf> {
    let zluda = dist.join("bin/zluda");
    let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
    // The kernel cache identifies a compiler by its file's contents, so the script must change when `zluda` does.
    let version = zluda.metadata()?.modified()?;
    let text = format!(
        "#!/bin/sh\n# {version:?}\nexec {} {} \"$@\"\n",
        quoted(&launcher()?),
        quoted(&zluda)
    );
    let script = target_dir().join("zluda-with-hip7");
    write_script(&script, &text)?;
    Ok(script)
}

pub fn write_script(path: &Path, text: &str) -> Result<()> {
    if fs::read_to_string(path).ok().as_deref() != Some(text) {
        fs::write(path, text)?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o755))?;
    }
    Ok(())
}
