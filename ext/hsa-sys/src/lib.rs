//! Bindings to the standard part of the HSA runtime. Nothing links it: [`Functions`] holds what a
//! library that was opened at run time exports.
#![allow(nonstandard_style)]

/// The name of a function that the library lacks.
#[derive(Clone, Copy, Debug)]
pub struct Missing(pub &'static str);

macro_rules! functions {
    (unsafe extern "system" {
        $(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?;)*
    }) => {
        use crate::*;

        pub struct Functions {
            $(pub $name: Result<unsafe extern "system" fn($($argument: $type),*) $(-> $result)?, Missing>,)*
        }

        impl Functions {
            /// # Safety
            /// `library` is an HSA runtime, and stays loaded while the functions are in use.
            pub unsafe fn find(library: &libloading::Library) -> Self {
                Self {
                    // SAFETY: the signatures come from the runtime's header.
                    $($name: unsafe { library.get(stringify!($name).as_bytes()) }
                        .map(|symbol| *symbol)
                        .map_err(|_| Missing(stringify!($name))),)*
                }
            }
        }
    };
}

#[rustfmt::skip]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    pub mod functions;
    pub mod types;
}

pub use generated::functions::Functions;
pub use generated::types::*;
