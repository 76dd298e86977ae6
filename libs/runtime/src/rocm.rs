//! Finds and opens ROCm's libraries.

pub use libloading::Library;
use std::env;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Declares the table of a library's functions, and how to fill it.
#[macro_export]
macro_rules! functions {
    ($($name:ident($($type:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct Api {
            $($name: unsafe extern "C" fn($($type),*) -> u32,)*
        }

        impl Api {
            /// The library stays loaded for good.
            fn load(library: $crate::rocm::Library) -> Option<Self> {
                let library = std::mem::ManuallyDrop::new(library);
                // SAFETY: the signatures are those of its header.
                Some(Self { $($name: *unsafe { library.get(stringify!($name).as_bytes()) }.ok()?,)* })
            }
        }
    };
}
pub use functions;

pub fn setting(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// The file that the variable names, else the loader's, else ROCm's.
pub fn open(name: &str, variable: &str) -> Option<Library> {
    // SAFETY: their initialisers only register their kernels with HIP.
    let load = |path: PathBuf| unsafe { Library::new(path) };
    if let Some(path) = setting(variable) {
        let report =
            |error| eprintln!("zluda: {variable} names a library that cannot be loaded: {error}");
        return load(path).map_err(report).ok();
    }
    let roots = setting("ROCM_PATH").into_iter().chain(["/opt/rocm".into()]);
    let mut paths =
        std::iter::once(name.into()).chain(roots.map(|root| root.join("lib").join(name)));
    paths.find_map(|path| load(path).ok())
}

/// The file of the library that has this function, and the address at which it starts.
pub fn home_of(function: usize) -> Option<(PathBuf, usize)> {
    // SAFETY: all zeros is a valid answer, and the name that the loader gives lasts as long as the library.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(function as _, &raw mut found) != 0).then_some(())?;
        let file = OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes());
        Some((file.into(), found.dli_fbase.expose_provenance()))
    }
}
