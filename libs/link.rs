//! The build script of each version of a library. The package's description is the soname, and the symbols' version too.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=Cargo.toml");
    if var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // lld has no `--default-symver`. Queued work runs our code, so the library is never unloaded.
        for argument in [
            "-fuse-ld=bfd",
            concat!("-Wl,-soname,", env!("CARGO_PKG_DESCRIPTION")),
            "-Wl,--default-symver,-z,nodelete",
        ] {
            println!("cargo::rustc-cdylib-link-arg={argument}");
        }
    }
}
