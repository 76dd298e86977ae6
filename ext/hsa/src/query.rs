//! The two ways in which the runtime hands out information.

use crate::Result;
use hsa_sys::hsa_status_t;
use std::ffi::c_void;

/// Lets a call fill in a value.
pub fn value<T: Default>(call: impl FnOnce(*mut T) -> Result<hsa_status_t>) -> Result<T> {
    let mut value = T::default();
    call(&raw mut value)??;
    Ok(value)
}

/// Lets a call fill in up to `size` bytes of text.
pub fn text(size: usize, call: impl FnOnce(*mut c_void) -> Result<hsa_status_t>) -> Result<String> {
    let mut bytes = vec![0u8; size + 1];
    call(bytes.as_mut_ptr().cast())??;
    Ok(String::from_utf8_lossy(&bytes)
        .split('\0')
        .take(1)
        .collect())
}

type Callback<T> = Option<unsafe extern "system" fn(T, *mut c_void) -> hsa_status_t>;

/// Collects what an iterating call passes to its callback.
pub fn list<T>(
    call: impl FnOnce(Callback<T>, *mut c_void) -> Result<hsa_status_t>,
) -> Result<Vec<T>> {
    unsafe extern "system" fn push<T>(item: T, items: *mut c_void) -> hsa_status_t {
        // SAFETY: `items` is the vector below, which outlives the call.
        unsafe { (*items.cast::<Vec<T>>()).push(item) };
        Ok(())
    }
    let mut items = Vec::new();
    call(Some(push::<T>), (&raw mut items).cast())??;
    Ok(items)
}

/// Defines methods that each read one attribute of `self.handle`, or of the system.
macro_rules! attributes {
    ($function:ident($($handle:ident)?), $names:ident:
        $($(#[$doc:meta])* $visibility:vis $method:ident = $attribute:ident -> $type:ty;)*
    ) => {
        $crate::query::attributes!(@each $function [$($handle)?] $names $([$(#[$doc])* $visibility $method $attribute $type])*);
    };
    (@each $function:ident $handle:tt $names:ident $($method:tt)*) => {
        $($crate::query::attributes!(@one $function $handle $names $method);)*
    };
    (@one $function:ident [$($handle:ident)?] $names:ident [$(#[$doc:meta])* $visibility:vis $method:ident $attribute:ident $type:ty]) => {
        $(#[$doc])*
        $visibility fn $method(&self) -> $crate::Result<$type> {
            let function = self.api.$function?;
            // SAFETY: the attribute has this type.
            $crate::query::value(|out: *mut $type| Ok(unsafe {
                function($(self.$handle,)? hsa_sys::$names::$attribute, out.cast())
            }))
        }
    };
}
pub(crate) use attributes;
