//! `zluda run` preloads this library into programs. It adds `-lineinfo` to what they ask of NVRTC,
//! nvJitLink and ptxas, so that the cubins keep their PTX, which is all that the driver can run.
//!
//! A program reaches those libraries either by linking them or through `dlsym`, so both the
//! functions and `dlsym` are exported here.
//!
//! It also exports `dlopen`, to give our libraries in place of NVIDIA's, `stat`, to show a device file, and `fopen`,
//! to learn where cubins come from.
#![cfg(target_os = "linux")]

mod assembler;
mod cubin_files;
mod device_file;
mod exports;
mod hook;
mod lookup;
mod opening;
mod options;
mod text;

// Avoids loading the system's libgcc_s, which would shadow a newer one that the program ships.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}
