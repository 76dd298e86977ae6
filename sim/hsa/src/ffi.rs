//! C parameters as Rust values. Only a C caller can make one, and it vouches for the pointer inside.

use crate::status::{Error, Status, require};
use std::ffi::{CStr, c_char, c_void};

/// A place for a result.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn set(self, value: T) -> Status {
        require(!self.0.is_null(), Error::INVALID_ARGUMENT)?;
        // SAFETY: the caller passed a place for a `T`.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

/// A place for an attribute, whose type depends on which one it is.
#[repr(transparent)]
pub struct Answer(*mut u8);

impl Answer {
    pub fn set<T: Copy>(self, value: T) -> Status {
        Out(self.0.cast()).set(value)
    }

    pub fn u32(self, value: u32) -> Status {
        self.set(value)
    }

    pub fn u64(self, value: u64) -> Status {
        self.set(value)
    }

    pub fn bytes(self, bytes: &[u8]) -> Status {
        require(!self.0.is_null(), Error::INVALID_ARGUMENT)?;
        // SAFETY: the caller passed room for the attribute.
        unsafe { self.0.copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    /// Text that is padded with zeros to a fixed size.
    pub fn padded(self, text: &str, size: usize) -> Status {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(size, 0);
        self.bytes(&bytes)
    }
}

/// An array whose length is another parameter.
#[repr(transparent)]
pub struct Array<T>(*mut T);

impl<T> Array<T> {
    pub fn get(&self, count: usize) -> &[T] {
        match self.0.is_null() {
            true => &[],
            // SAFETY: the caller passed that many items.
            false => unsafe { std::slice::from_raw_parts(self.0, count) },
        }
    }

    pub fn get_mut(&mut self, count: usize) -> &mut [T] {
        match self.0.is_null() {
            true => &mut [],
            // SAFETY: the caller passed that many items, for us to fill in.
            false => unsafe { std::slice::from_raw_parts_mut(self.0, count) },
        }
    }
}

#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> Result<&str, Error> {
        require(!self.0.is_null(), Error::INVALID_ARGUMENT)?;
        // SAFETY: the caller passed a terminated string.
        let text = unsafe { CStr::from_ptr(self.0) };
        text.to_str().map_err(|_| Error::INVALID_ARGUMENT)
    }
}

/// The pointer that a callback gets back.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Data(*mut c_void);

// SAFETY: we never follow the pointer, and the API says that callbacks may run on any thread.
unsafe impl Send for Data {}

pub type Visitor<T> = Option<extern "C" fn(T, Data) -> Status>;

pub fn visit<T>(items: impl IntoIterator<Item = T>, visitor: Visitor<T>, data: Data) -> Status {
    let visitor = visitor.ok_or(Error::INVALID_ARGUMENT)?;
    items.into_iter().try_for_each(|item| visitor(item, data))
}
