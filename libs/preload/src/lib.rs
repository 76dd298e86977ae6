//! `zluda run` preloads this library into programs. It adds `-lineinfo` to what they ask of NVRTC,
//! nvJitLink and ptxas, so that the cubins keep their PTX, which is all that the driver can run.
//!
//! A program reaches those libraries either by linking them or through `dlsym`, so both the
//! functions and `dlsym` are exported here.
//!
//! It also exports `dlopen`, to give our libraries in place of NVIDIA's, `stat`, to show a device file, and `fopen`,
//! to learn where cubins come from.
//!
//! Windows has no such exports, so there it hooks functions instead.

#[cfg(unix)]
mod assembler;
#[cfg(unix)]
mod cubin_files;
#[cfg(unix)]
mod device_file;
#[cfg(unix)]
mod exports;
mod hook;
#[cfg(unix)]
mod lookup;
#[cfg(unix)]
mod opening;
mod options;
#[cfg(unix)]
mod text;
#[cfg(windows)]
mod windows;

// Avoids loading the system's libgcc_s, which would shadow a newer one that the program ships.
#[cfg(unix)]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}
