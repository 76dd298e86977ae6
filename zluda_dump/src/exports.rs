//! Generates three things for each driver function: a call of the real one, an empty hook, and the export.
#![allow(non_snake_case, clippy::too_many_arguments)]

use crate::call::{Call, trace};
use crate::format::Text;
use crate::{hooks, tracer};
use cuda_types::CUerror;

fn absence() -> CUerror {
    if tracer::has_driver() {
        CUerror::NOT_SUPPORTED
    } else {
        CUerror::NO_DEVICE
    }
}

macro_rules! define {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        /// The real driver's functions. Calls of these are not logged.
        pub mod real {
            use std::sync::LazyLock;
            $(
                pub unsafe fn $name($($argument: $type),*) -> $result {
                    static ADDRESS: LazyLock<Option<usize>> =
                        LazyLock::new(|| crate::tracer::real_address(stringify!($name)));
                    type Function = unsafe extern "system" fn($($type),*) -> $result;
                    let address = ADDRESS.ok_or_else(super::absence)?;
                    // SAFETY: an export of this name has this signature. The rest is the caller's duty.
                    unsafe { std::mem::transmute::<usize, Function>(address)($($argument),*) }
                }
            )*
        }

        /// Each function's arguments, as a tuple.
        #[allow(non_camel_case_types)]
        pub mod arguments {
            $(pub type $name = ($($type,)*);)*
        }

        #[allow(dead_code)]
        pub mod no_hooks {
            $(pub fn $name(_: &mut super::Call, _: super::arguments::$name) {})*
        }

        $(
            #[unsafe(no_mangle)]
            unsafe extern "system" fn $name($($argument: $type),*) -> $result {
                // SAFETY: the arguments are the program's own.
                let forward = || unsafe { real::$name($($argument),*) };
                let arguments = |text: &mut Text| text.fields(stringify!($name), &[
                    $((stringify!($argument), stringify!($type).contains("CUdeviceptr"), &$argument)),*
                ]);
                trace(stringify!($name), &arguments, forward, |call| hooks::$name(call, ($($argument,)*)))
            }
        )*

        /// The address of the tracer's own export.
        pub fn traced_address(export: &str) -> Option<usize> {
            match export {
                $(stringify!($name) => Some($name as *const () as usize),)*
                _ => None,
            }
        }
    };
}

cuda_base::with_functions!(define);
