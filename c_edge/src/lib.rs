//! What every library of ours needs where a C program calls it: a guard that keeps panics from the
//! program, and the program's pointers as values that safe code can use.
//!
//! Making such a value is the one `unsafe` step. Its caller promises that the pointer is null, or valid
//! until the call returns for all that the function's documentation says of it. No alignment is assumed.

mod routine;

pub use routine::{FromC, Routine};

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Gives what `on_panic` does, if `body` panics.
#[inline]
pub fn guard<T>(body: impl FnOnce() -> T, on_panic: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| on_panic())
}

/// A C interface, such as the driver's or cuBLAS's.
pub trait Api {
    type Error;
    /// For a pointer that must not be null.
    const NULL: Self::Error;
}

type Result<T, A> = std::result::Result<T, <A as Api>::Error>;

/// A place for a result. Using a null one is an error.
pub struct Out<T, A>(*mut T, PhantomData<A>);

impl<T, A: Api> Out<T, A> {
    /// # Safety
    /// See [the crate](crate).
    #[inline]
    pub unsafe fn new(pointer: *mut T) -> Self {
        Self(pointer, PhantomData)
    }

    /// For an interface that refuses a null pointer before it does anything.
    #[inline]
    pub fn non_null(self) -> Result<Self, A> {
        self.pointer().map(|_| self)
    }

    #[inline]
    fn pointer(&self) -> Result<*mut T, A> {
        if self.0.is_null() {
            Err(A::NULL)
        } else {
            Ok(self.0)
        }
    }

    #[inline]
    pub fn set(&self, value: T) -> Result<(), A> {
        // SAFETY: the promise of `new`.
        unsafe { self.pointer()?.write_unaligned(value) };
        Ok(())
    }

    /// For an argument that is read as well.
    #[inline]
    pub fn get(&self) -> Result<T, A>
    where
        T: Copy,
    {
        // SAFETY: the promise of `new`.
        Ok(unsafe { self.pointer()?.read_unaligned() })
    }

    /// The place as the type that the call's other arguments give it.
    pub fn cast<U>(&self) -> Out<U, A> {
        Out(self.0.cast(), PhantomData)
    }

    /// For an old version of a structure, which has only the first `bytes` of it.
    pub fn set_start(&self, value: T, bytes: usize) -> Result<(), A> {
        let (to, bytes) = (self.pointer()?.cast::<u8>(), bytes.min(size_of::<T>()));
        // SAFETY: the promise of `new`, and the bytes lie in `value`.
        unsafe { to.copy_from((&raw const value).cast(), bytes) };
        Ok(())
    }
}

/// An array whose length another argument gives. It may be null if no item is used.
pub struct List<T, A>(*mut T, PhantomData<A>);

impl<T, A: Api> List<T, A> {
    pub const NULL: Self = Self(std::ptr::null_mut(), PhantomData);

    /// # Safety
    /// See [the crate](crate). That covers the pointers in its items too.
    #[inline]
    pub unsafe fn new(items: *const T) -> Self {
        Self(items.cast_mut(), PhantomData)
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn as_ptr(&self) -> *const T {
        self.0
    }

    /// The array as the type that the call's other arguments give it.
    pub fn cast<U>(&self) -> List<U, A> {
        List(self.0.cast(), PhantomData)
    }

    #[inline]
    pub fn item(&self, index: usize) -> Out<T, A> {
        let offset = if self.is_null() { 0 } else { index };
        Out(self.0.wrapping_add(offset), PhantomData)
    }

    #[inline]
    pub fn get(&self, index: usize) -> Result<T, A>
    where
        T: Copy,
    {
        self.item(index).get()
    }

    pub fn set(&self, index: usize, value: T) -> Result<(), A> {
        self.item(index).set(value)
    }

    /// The first items, each converted.
    pub fn map<U>(
        &self,
        count: usize,
        mut convert: impl FnMut(T) -> Result<U, A>,
    ) -> Result<Vec<U>, A>
    where
        T: Copy,
    {
        (0..count).map(|index| convert(self.get(index)?)).collect()
    }

    pub fn fill(&self, values: impl IntoIterator<Item = T>) -> Result<(), A> {
        (values.into_iter().enumerate()).try_for_each(|(index, value)| self.set(index, value))
    }

    /// The first bytes, which nothing writes during the call.
    #[inline]
    pub fn bytes(&self, count: usize) -> Result<&[u8], A> {
        match count {
            0 => Ok(&[]),
            _ if self.is_null() || isize::try_from(count).is_err() => Err(A::NULL),
            // SAFETY: the promise of `new`.
            _ => Ok(unsafe { std::slice::from_raw_parts(self.0.cast(), count) }),
        }
    }
}

impl<T, A: Api> List<*mut T, A> {
    /// What an item points to.
    #[inline]
    pub fn follow(&self, index: usize) -> Result<List<T, A>, A> {
        self.get(index).map(|pointer| List(pointer, PhantomData))
    }
}

impl<A: Api> List<c_char, A> {
    /// Writes as much of a text as fits with its NUL, and gives its length.
    pub fn write_text(&self, capacity: usize, text: &str) -> Result<usize, A> {
        let text = &text[..text.floor_char_boundary(capacity.checked_sub(1).ok_or(A::NULL)?)];
        self.fill(text.bytes().chain([0]).map(|byte| byte as c_char))?;
        Ok(text.len())
    }
}

/// A C string.
pub struct Text(*const c_char);

impl Text {
    /// `None` for a null pointer.
    ///
    /// # Safety
    /// See [the crate](crate).
    pub unsafe fn new(pointer: *const c_char) -> Option<Self> {
        (!pointer.is_null()).then_some(Self(pointer))
    }

    pub fn as_c_str(&self) -> &CStr {
        // SAFETY: the promise of `new`.
        unsafe { CStr::from_ptr(self.0) }
    }

    pub fn get(&self) -> Cow<'_, str> {
        self.as_c_str().to_string_lossy()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Sample;

    impl Api for Sample {
        type Error = &'static str;
        const NULL: Self::Error = "null";
    }

    #[test]
    fn a_panic_becomes_a_value() {
        assert_eq!(guard(|| panic!("on purpose"), || 7), 7);
    }

    #[test]
    fn no_item_of_a_null_array_is_a_place() {
        assert_eq!(List::<u32, Sample>::NULL.set(3, 1), Err("null"));
    }

    #[test]
    fn a_text_is_cut_between_characters() {
        let mut room = [1; 4];
        // SAFETY: it has the room that the call names.
        let list = unsafe { List::<c_char, Sample>::new(room.as_mut_ptr()) };
        assert_eq!((list.write_text(3, "aé"), room), (Ok(1), [97, 0, 1, 1]));
    }
}
