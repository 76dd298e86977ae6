//! A program's pointers as safe values.

use crate::{Error, Result};
use std::ffi::{CStr, c_char};

/// Makes an implementation's argument from the export's.
pub trait FromC<C> {
    /// # Safety
    /// A pointer is null, or valid for what NVML's header says of it until the call returns.
    unsafe fn from_c(value: C) -> Self;
}

impl<T> FromC<T> for T {
    unsafe fn from_c(value: T) -> T {
        value
    }
}

/// Where an answer goes.
pub struct Out<T>(*mut T);

impl<T> FromC<*mut T> for Out<T> {
    unsafe fn from_c(pointer: *mut T) -> Self {
        Self(pointer)
    }
}

impl<T: Copy> Out<T> {
    pub fn set(&self, value: T) -> Result {
        self.set_all(&[value])
    }

    /// For an old version of a structure, which has only the first `bytes` of it.
    pub fn set_start(&self, value: T, bytes: usize) -> Result {
        // SAFETY: the bytes lie in `value`, and are only copied.
        let start = unsafe {
            std::slice::from_raw_parts((&raw const value).cast(), bytes.min(size_of::<T>()))
        };
        Out::<std::mem::MaybeUninit<u8>>(self.0.cast()).set_all(start)
    }

    /// What the program put there, for an argument that goes both ways.
    pub fn get(&self) -> Result<T> {
        // SAFETY: the promise of `from_c`.
        unsafe { self.0.as_ref() }
            .copied()
            .ok_or(Error::INVALID_ARGUMENT)
    }

    /// The elements of an array that goes both ways, given the program's own count.
    pub fn elements(&self, count: usize) -> impl Iterator<Item = Self> {
        (0..count).map(|index| {
            Self(if self.0.is_null() {
                self.0
            } else {
                self.0.wrapping_add(index)
            })
        })
    }

    /// Fills an array, given the program's own count of its room.
    pub fn fill(&self, room: u32, values: &[T]) -> Result {
        match values.len() {
            0 => Ok(()),
            length if length > room as usize => Err(Error::INSUFFICIENT_SIZE),
            _ => self.set_all(values),
        }
    }

    fn set_all(&self, values: &[T]) -> Result {
        if self.0.is_null() {
            return Err(Error::INVALID_ARGUMENT);
        }
        // SAFETY: the promise of `from_c`. There is one value, or as many as the program has room for.
        unsafe { self.0.copy_from(values.as_ptr(), values.len()) };
        Ok(())
    }
}

impl Out<c_char> {
    pub fn text(&self, room: u32, text: &str) -> Result {
        self.fill(
            room,
            &text
                .bytes()
                .chain([0])
                .map(|byte| byte as c_char)
                .collect::<Vec<_>>(),
        )
    }
}

/// A string argument.
pub struct Text(Option<String>);

impl FromC<*const c_char> for Text {
    unsafe fn from_c(pointer: *const c_char) -> Self {
        // SAFETY: the caller's promise.
        Self(
            (!pointer.is_null())
                .then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into()),
        )
    }
}

impl Text {
    pub fn get(&self) -> Result<&str> {
        self.0.as_deref().ok_or(Error::INVALID_ARGUMENT)
    }
}

/// A versioned structure starts with its size and, in the top byte, its version.
pub fn check_version<T>(given: u32, version: u32) -> Result {
    if given == size_of::<T>() as u32 | version << 24 {
        Ok(())
    } else {
        Err(Error::ARGUMENT_VERSION_MISMATCH)
    }
}
