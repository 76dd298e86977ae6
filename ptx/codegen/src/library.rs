//! C libraries that are opened at run time.

use crate::{Result, failure, missing};
use libloading::Library;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// A library that is never closed: LLVM registers exit handlers, and is slow to load again.
pub struct Loaded(ManuallyDrop<Library>);

impl Loaded {
    pub fn open(path: &Path) -> Result<Self> {
        static FIRST: OnceLock<PathBuf> = OnceLock::new();
        if FIRST.get_or_init(|| path.into()) != path {
            // Two versions of LLVM share some C++ symbols, and the second one crashes.
            return Err(failure(
                "the compiler",
                "a process can use only one code generator",
            ));
        }
        // SAFETY: the file is the code generator that the user or the package chose.
        let library = unsafe { Library::new(path) };
        let library =
            library.map_err(|error| missing(format!("cannot load {}: {error}", path.display())))?;
        Ok(Self(ManuallyDrop::new(library)))
    }

    /// # Safety
    /// `F` must be the type of a pointer to the function `name`.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type, and the library stays loaded.
        let symbol = unsafe { self.0.get::<F>(name.as_bytes()) };
        let symbol =
            symbol.map_err(|e| missing(format!("the code generator lacks {name}: {e}")))?;
        Ok(*symbol)
    }
}

/// Declares a struct of pointers to C functions, each found by a prefix and its own name.
macro_rules! functions {
    ($table:ident, $prefix:literal, $($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        struct $table {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl $table {
            fn load(library: &$crate::library::Loaded) -> $crate::Result<Self> {
                Ok(Self {
                    // SAFETY: each declaration follows the library's header.
                    $($name: unsafe { library.function(concat!($prefix, stringify!($name))) }?,)*
                })
            }
        }
    };
}
pub(crate) use functions;

/// A C object and the function that frees it.
pub struct Owned<T: Copy, R = ()> {
    pub raw: T,
    free: unsafe extern "C" fn(T) -> R,
}

impl<T: Copy, R> Owned<T, R> {
    /// # Safety
    /// It must be sound to call `free(raw)` when this is dropped.
    pub unsafe fn new(raw: T, free: unsafe extern "C" fn(T) -> R) -> Self {
        Self { raw, free }
    }
}

impl<T: Copy, R> Drop for Owned<T, R> {
    fn drop(&mut self) {
        // SAFETY: the contract of `new`.
        unsafe { (self.free)(self.raw) };
    }
}
