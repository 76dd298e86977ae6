//! Gives the library the name and the symbol version that HIP asks the dynamic linker for.

fn main() {
    println!("cargo::rerun-if-changed=versions.map");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/versions.map");
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhsa-runtime64.so.1");
        println!("cargo::rustc-cdylib-link-arg=-Wl,--version-script={script}");
    }
}
