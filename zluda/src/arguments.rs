//! The types in which the functions of [`crate::api`] get their arguments. A null pointer or a bad
//! handle becomes an error here, in the order of the arguments.

use crate::prelude::*;
use zluda_core::diagnostics::Subscription;
use zluda_core::event::Event;
use zluda_core::graph::{Graph, Node, UserObject};
use zluda_core::interop::{ExternalMemory, ExternalSemaphore, GraphicsResource};
use zluda_core::memory::Physical;
use zluda_core::module::{
    Function, Kernel, Library, Linker, Module, SurfaceReference, TextureReference,
};
use zluda_core::pool::Pool;
use zluda_core::run::Executable;
use zluda_core::texture::{Array, MipmappedArray};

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
}

/// The same for conversions that rest on the promise of `from_cuda`.
macro_rules! pointer_conversions {
    ($(<$($generic:ident $(: $bound:ident)?)?> $raw:ty => $converted:ty: |$name:ident| $body:expr;)*) => {
        // SAFETY: each passes that promise on.
        conversions!($(<$($generic $(: $bound)?)?> $raw => $converted: |$name| unsafe { $body };)*);
    };
}

pointer_conversions! {
    <T> *mut T => Out<T>: |pointer| Out::new(pointer).non_null();
    <T> *mut T => Maybe<T>: |pointer| Ok(Maybe(Out::new(pointer).non_null().ok()));
    <T> *mut T => List<T>: |pointer| Ok(List::new(pointer));
    <T> *const T => List<T>: |pointer| Ok(List::new(pointer));
    <T: Copy> *mut T => In<T>: |pointer| List::new(pointer).get(0).map(In);
    <T: Copy> *const T => In<T>: |pointer| List::new(pointer).get(0).map(In);
    <T: Copy> *const T => Option<T>: |pointer| Ok(List::new(pointer).get(0).ok());
    <> *const c_char => Text: |pointer| Text::new(pointer).ok_or(Error::INVALID_VALUE);
    <> *const c_char => Option<Text>: |pointer| Ok(Text::new(pointer));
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
    CUasyncCallbackHandle => Subscription, CUlogsCallbackHandle => Subscription,
    CUgraphicsResource => GraphicsResource, CUexternalMemory => ExternalMemory,
    CUexternalSemaphore => ExternalSemaphore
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

pub struct Cuda;

impl c_edge::Api for Cuda {
    type Error = Error;
    const NULL: Error = Error::INVALID_VALUE;
}

pub type Out<T> = c_edge::Out<T, Cuda>;
pub type List<T> = c_edge::List<T, Cuda>;
pub use c_edge::Text;

/// A place for a handle.
pub trait Give {
    fn give(&self, object: &Arc<impl Object>) -> Result;
}

impl<T: CudaHandle> Give for Out<T> {
    fn give(&self, object: &Arc<impl Object>) -> Result {
        self.set(T::of(&**object))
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
