//! Bindings to the core of Level Zero 1.x. Nothing links it: [`Loader`] holds the functions of a
//! library that was opened at run time.
#![allow(nonstandard_style)]

/// The file of Level Zero's loader, which finds the drivers.
pub const LOADER_FILE: &str = if cfg!(windows) {
    "ze_loader.dll"
} else {
    "libze_loader.so.1"
};

macro_rules! loader {
    (unsafe extern "system" {
        $(fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> ze_result_t;)*
    }) => {
        use crate::*;

        /// Level Zero's functions. One that is newer than the library gives `UNSUPPORTED_FEATURE`.
        pub struct Loader {
            $($name: Option<unsafe extern "system" fn($($type),*) -> ze_result_t>,)*
        }

        impl Loader {
            /// # Safety
            /// `library` is a Level Zero loader.
            pub unsafe fn new(library: &'static libloading::Library) -> Self {
                // SAFETY: the signatures come from Level Zero's header.
                unsafe { Self { $($name: library.get(stringify!($name).as_bytes()).ok().map(|found| *found),)* } }
            }

            $(
                /// # Safety
                /// As Level Zero documents for this function.
                #[inline]
                pub unsafe fn $name(&self, $($argument: $type),*) -> ze_result_t {
                    // SAFETY: the caller's duty.
                    unsafe { self.$name.ok_or(ze_error_t::UNSUPPORTED_FEATURE)?($($argument),*) }
                }
            )*
        }
    };
}

#[rustfmt::skip]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    pub mod functions;
    pub mod types;
}

pub use generated::functions::Loader;
pub use generated::types::*;
