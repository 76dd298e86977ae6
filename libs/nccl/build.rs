fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // NVIDIA's symbols have no versions. Our threads run this code, so it is never unloaded.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libnccl.so.2,-z,nodelete");
    }
}
