//! The types in which the functions of [`crate::api`] get their arguments. A null pointer or a bad
//! handle becomes an error here, in the order of the arguments.

use crate::prelude::*;
use std::borrow::Cow;
use std::ffi::CStr;
use std::ptr::NonNull;
use zluda_core::diagnostics::Subscription;
use zluda_core::event::Event;
use zluda_core::graph::{Executable, Graph, Node, UserObject};
use zluda_core::memory::Physical;
use zluda_core::module::{Function, Kernel, Library, Linker, Module};
use zluda_core::pool::Pool;
use zluda_core::texture::{Array, MipmappedArray, SurfaceReference, TextureReference};

pub trait FromCuda<Raw>: Sized {
    /// # Safety
    ///
    /// A pointer is null, or valid during the call for all that the CUDA API says of it. So are the
    /// pointers within what it points to.
    unsafe fn from_cuda(raw: Raw) -> Result<Self>;
}

/// Writes each conversion as `<generics> Raw => Converted: |raw| expression`.
macro_rules! conversions {
    ($(<$($generic:ident $(: $bound:ident)?)?> $raw:ty => $converted:ty: |$name:ident| $body:expr;)*) => {$(
        impl<$($generic $(: $bound)?)?> FromCuda<$raw> for $converted {
            #[inline]
            unsafe fn from_cuda($name: $raw) -> Result<Self> {
                $body
            }
        }
    )*};
}

conversions! {
    <T> T => T: |raw| Ok(raw);
    <> usize => u64: |size| Ok(size as u64);
    <> CUdevice => &'static Device: |ordinal| Device::get(ordinal);
    <> CUstream => Arc<Stream>: |handle| crate::entry::stream(handle);
    <> CUfunction => Arc<Function>: |handle| Function::resolve(handle.raw(), Context::current);
    <> CUmemGenericAllocationHandle => Arc<Physical>: |handle| Physical::find(Handle(handle));
    <> *const c_void => Address: |pointer| Ok(Address(pointer.expose_provenance() as u64));
    <> *mut c_void => Address: |pointer| Ok(Address(pointer.expose_provenance() as u64));
    <T> *mut T => Out<T>: |pointer| NonNull::new(pointer).map(Out).ok_or(Error::INVALID_VALUE);
    <T> *mut T => Maybe<T>: |pointer| Ok(Maybe(NonNull::new(pointer).map(Out)));
    <T> *mut T => List<T>: |pointer| Ok(List(pointer));
    <T> *const T => List<T>: |pointer| Ok(List(pointer.cast_mut()));
    <T: Copy> *mut T => In<T>: |pointer| List(pointer).get(0).map(In);
    <T: Copy> *const T => In<T>: |pointer| List(pointer.cast_mut()).get(0).map(In);
    <T: Copy> *const T => Option<T>: |pointer| Ok(List(pointer.cast_mut()).get(0).ok());
    <> *const c_char => Text: |pointer| valid(!pointer.is_null()).map(|()| Text(pointer));
    <> *const c_char => Option<Text>: |pointer| Ok((!pointer.is_null()).then_some(Text(pointer)));
}

pub trait CudaHandle: Copy {
    fn new(handle: Handle) -> Self;

    fn raw(self) -> Handle;

    fn of(object: &impl Object) -> Self {
        Self::new(object.handle())
    }
}

macro_rules! handles {
    ($($handle:ident $(=> $object:ident)?),*) => {$(
        impl CudaHandle for $handle {
            fn new(handle: Handle) -> Self {
                Self(std::ptr::without_provenance_mut(handle.0 as usize))
            }

            fn raw(self) -> Handle {
                Handle(self.0.addr() as u64)
            }
        }

        conversions! {
            <> $handle => Handle: |handle| Ok(handle.raw());
            $(<> $handle => Arc<$object>: |handle| $object::find(handle.raw());)?
        }
    )*};
}

handles! {
    CUstream, CUfunction, CUcontext => Context, CUevent => Event, CUmodule => Module, CUlibrary => Library,
    CUkernel => Kernel, CUlinkState => Linker, CUarray => Array, CUmipmappedArray => MipmappedArray,
    CUtexref => TextureReference, CUsurfref => SurfaceReference, CUgraph => Graph, CUgraphNode => Node,
    CUgraphExec => Executable, CUuserObject => UserObject, CUmemoryPool => Pool,
    CUasyncCallbackHandle => Subscription, CUlogsCallbackHandle => Subscription
}

/// An object, for the calls in which CUDA takes a null handle for a missing value and not a bad handle.
pub struct Given<T>(pub Arc<T>);

impl<Raw: CudaHandle, T> FromCuda<Raw> for Given<T>
where
    Arc<T>: FromCuda<Raw>,
{
    unsafe fn from_cuda(raw: Raw) -> Result<Self> {
        valid(!raw.raw().is_null())?;
        // SAFETY: the caller's promise is passed on.
        unsafe { Arc::from_cuda(raw) }.map(Self)
    }
}

/// A host pointer that the driver only passes on.
#[derive(Clone, Copy)]
pub struct Address(pub u64);

impl Address {
    pub fn of<T>(pointer: *const T) -> Self {
        Self(pointer.expose_provenance() as u64)
    }

    pub fn pointer<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0 as usize)
    }
}

/// A copy of what a pointer points to.
pub struct In<T>(pub T);

/// A place for a result.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    pub fn set(&self, value: T) -> Result {
        // SAFETY: `from_cuda` was promised that the place can be written.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    /// For an argument that is read as well.
    pub fn get(&self) -> T
    where
        T: Copy,
    {
        // SAFETY: `from_cuda` was promised that such a place can be read.
        unsafe { self.0.read_unaligned() }
    }

    pub fn give(&self, object: &Arc<impl Object>) -> Result
    where
        T: CudaHandle,
    {
        self.set(T::of(&**object))
    }
}

impl Out<c_void> {
    /// The place as the type that the other arguments give it.
    pub fn cast<T>(&self) -> Out<T> {
        Out(self.0.cast())
    }
}

/// A place for a result that the program need not want.
pub struct Maybe<T>(Option<Out<T>>);

impl<T> Maybe<T> {
    pub const NONE: Self = Self(None);

    pub fn set(&self, value: T) -> Result {
        self.0.as_ref().map_or(Ok(()), |out| out.set(value))
    }

    pub fn wanted(&self) -> Option<&Out<T>> {
        self.0.as_ref()
    }
}

/// An array whose length another argument gives. It may be null if no item is used.
pub struct List<T>(*mut T);

impl<T> List<T> {
    pub const NULL: Self = Self(std::ptr::null_mut());

    /// # Safety
    ///
    /// As for [`FromCuda::from_cuda`].
    pub unsafe fn new(items: *const T) -> Self {
        Self(items.cast_mut())
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn address(&self) -> Address {
        Address::of(self.0)
    }

    /// The array as the type that the other arguments give it.
    pub fn cast<U>(&self) -> List<U> {
        List(self.0.cast())
    }

    fn item(&self, index: usize) -> Result<Out<T>> {
        valid(!self.is_null())?;
        NonNull::new(self.0.wrapping_add(index))
            .map(Out)
            .ok_or(Error::INVALID_VALUE)
    }

    pub fn get(&self, index: usize) -> Result<T>
    where
        T: Copy,
    {
        Ok(self.item(index)?.get())
    }

    pub fn set(&self, index: usize, value: T) -> Result {
        self.item(index)?.set(value)
    }

    /// The first items, each converted.
    pub fn map<U>(&self, count: usize, mut convert: impl FnMut(T) -> Result<U>) -> Result<Vec<U>>
    where
        T: Copy,
    {
        (0..count).map(|index| convert(self.get(index)?)).collect()
    }

    pub fn fill(&self, values: impl IntoIterator<Item = T>) -> Result {
        values
            .into_iter()
            .enumerate()
            .try_for_each(|(index, value)| self.set(index, value))
    }

    /// The first bytes, which nothing writes during the call.
    pub fn bytes(&self, count: usize) -> Result<&[u8]> {
        if count == 0 {
            return Ok(&[]);
        }
        valid(!self.is_null() && isize::try_from(count).is_ok())?;
        // SAFETY: `from_cuda` was promised that the array is as long as the call says.
        Ok(unsafe { std::slice::from_raw_parts(self.0.cast(), count) })
    }
}

impl List<*mut c_void> {
    /// What an item points to.
    pub fn follow(&self, index: usize) -> Result<List<c_void>> {
        self.get(index).map(List)
    }
}

impl List<c_char> {
    /// Writes as much of a text as fits with its NUL, and gives its length.
    pub fn write_text(&self, capacity: usize, text: &str) -> Result<usize> {
        valid(capacity > 0)?;
        let text = &text[..text.floor_char_boundary(capacity - 1)];
        self.fill(text.bytes().chain([0]).map(|byte| byte as c_char))
            .map(|()| text.len())
    }
}

/// A C string.
pub struct Text(*const c_char);

impl Text {
    fn as_c_str(&self) -> &CStr {
        // SAFETY: it is not null, and `from_cuda` was promised that it is a string.
        unsafe { CStr::from_ptr(self.0) }
    }

    pub fn get(&self) -> Cow<'_, str> {
        self.as_c_str().to_string_lossy()
    }

    pub fn path(&self) -> std::path::PathBuf {
        crate::process::path(self.as_c_str())
    }
}
