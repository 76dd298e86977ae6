//! What all the wrappers have in common.

use crate::Result;
use crate::sys::ze_structure_type_t;

/// Calls a function of Level Zero, which is unsafe, and names it in the error.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::loader().and_then(|loader| {
            loader.$function($($argument),*).map_err(|status| $crate::Error::Status {
                function: stringify!($function),
                status,
            })
        })
    };
}

/// A structure with its type tag and these fields. The others are zero.
macro_rules! tagged {
    ($structure:ident, $tag:ident $(, $field:ident: $value:expr)* $(,)?) => {
        $crate::sys::$structure {
            stype: $crate::sys::ze_structure_type_t::$tag,
            $($field: $value,)*
            ..Default::default()
        }
    };
}

/// Gives a type with the fields `raw` and `borrows` its conversions and its `Drop`.
macro_rules! owns {
    ($type:ty, $raw:ty, $destroy:ident) => {
        #[allow(dead_code, reason = "private wrappers need only some")]
        impl $type {
            /// The handle, which stays this object's.
            pub fn as_ffi(&self) -> $raw {
                self.raw
            }

            /// The handle, which the caller now has to destroy.
            pub fn into_ffi(self) -> $raw {
                std::mem::ManuallyDrop::new(self).raw
            }

            /// # Safety
            /// The handle is live and of this kind, nothing else will destroy it, and what it was
            /// made from outlives the result.
            pub unsafe fn from_ffi(raw: $raw) -> Self {
                let borrows = std::marker::PhantomData;
                Self { raw, borrows }
            }
        }

        impl Drop for $type {
            fn drop(&mut self) {
                // SAFETY: the handle is ours, and whatever uses it has borrowed this object.
                let _ = unsafe { $crate::handle::call!($destroy(self.raw)) };
            }
        }
    };
}

pub(crate) use {call, owns, tagged};

/// A structure for a chain of extensions that the bindings lack, since no function names it.
#[repr(C)]
pub(crate) struct Extension<T> {
    tag: ze_structure_type_t,
    next: *const std::ffi::c_void,
    pub fields: T,
}

impl<T> Extension<T> {
    pub fn new(tag: ze_structure_type_t, fields: T) -> Self {
        let next = std::ptr::null();
        Self { tag, next, fields }
    }
}

/// What a call writes to its last argument.
pub(crate) fn output<T: Default>(call: impl FnOnce(&mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

/// Asks for the length of a list, and then for the list, whose items start as `blank`.
pub(crate) fn list<T: Clone>(
    blank: T,
    call: impl Fn(&mut u32, *mut T) -> Result<()>,
) -> Result<Vec<T>> {
    let mut count = output(|count| call(count, std::ptr::null_mut()))?;
    let mut items = vec![blank; count as usize];
    if count > 0 {
        call(&mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

/// The text before the first NUL.
pub(crate) fn text(characters: &[std::ffi::c_char]) -> String {
    let bytes: &[u8] = bytemuck::cast_slice(characters);
    let used = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(used).into_owned()
}
