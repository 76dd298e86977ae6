fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // With -Bsymbolic, `cuGetProcAddress` gives our own functions even under a preloaded library.
        // With nodelete, our threads and exit handler survive the runtime's `dlclose`.
        for argument in ["-soname,libcuda.so.1", "-Bsymbolic", "-z,nodelete"] {
            println!("cargo::rustc-cdylib-link-arg=-Wl,{argument}");
        }
    }
}
