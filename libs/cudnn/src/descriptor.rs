//! Descriptors, which a program creates, sets and passes. Each is a number that is looked up, so a stale one is an error.

use crate::arguments::{Cudnn, Out};
use crate::{Error, Result};
use c_edge::conversions;
use library_runtime::Registry;
use parking_lot::{Mutex, MutexGuard};
use std::ffi::c_void;
use std::sync::Arc;

/// The C type of a kind of descriptor. [`descriptors`] implements it.
pub trait Opaque: Copy + 'static {
    type Value: Default + 'static;

    fn live() -> &'static Registry<Arc<Mutex<Self::Value>>>;
    fn from_pointer(pointer: *mut c_void) -> Self;
    fn pointer(self) -> *mut c_void;
}

/// Writes each kind as `C type => value`. A function then takes a descriptor as a copy of its value, as an `Option` of
/// that if it may be null, or as [`Shared`] to change it.
macro_rules! descriptors {
    ($($c:ident => $value:ty),* $(,)?) => {$(
        impl $crate::descriptor::Opaque for $c {
            type Value = $value;

            fn live() -> &'static library_runtime::Registry<std::sync::Arc<parking_lot::Mutex<$value>>> {
                static LIVE: library_runtime::Registry<std::sync::Arc<parking_lot::Mutex<$value>>> =
                    library_runtime::Registry::new();
                &LIVE
            }

            fn from_pointer(pointer: *mut std::ffi::c_void) -> Self {
                Self(pointer)
            }

            fn pointer(self) -> *mut std::ffi::c_void {
                self.0
            }
        }

        c_edge::conversions! {
            for $crate::arguments::Cudnn;
            <> $c => $value: |it| $crate::descriptor::value(it);
            <> $c => Option<$value>: |it| (!it.0.is_null()).then(|| $crate::descriptor::value(it)).transpose();
        }
    )*};
}
pub(crate) use descriptors;

pub const UNKNOWN: Error = Error::invalid("a descriptor is null, or was destroyed");

pub struct Shared<D: Opaque>(Arc<Mutex<D::Value>>);

impl<D: Opaque> Shared<D> {
    pub fn find(descriptor: D) -> Result<Self> {
        D::live()
            .find(descriptor.pointer())
            .map(Self)
            .ok_or(UNKNOWN)
    }

    pub fn lock(&self) -> MutexGuard<'_, D::Value> {
        self.0.lock()
    }

    pub fn set(&self, value: D::Value) -> Result {
        *self.lock() = value;
        Ok(())
    }
}

pub fn value<D: Opaque<Value: Clone>>(descriptor: D) -> Result<D::Value> {
    Ok(Shared::find(descriptor)?.lock().clone())
}

/// One that has not been looked up.
pub struct Unchecked<D>(D);

conversions! {
    for Cudnn;
    <D: Opaque> D => Shared<D>: |descriptor| Shared::find(descriptor);
    <D: Opaque> D => Unchecked<D>: |descriptor| Ok(Unchecked(descriptor));
}

pub fn create<D: Opaque>(place: Out<D>) -> Result {
    place.set(D::from_pointer(D::live().add(Arc::default())))
}

pub fn destroy<D: Opaque>(Unchecked(descriptor): Unchecked<D>) -> Result {
    match descriptor.pointer() {
        pointer if pointer.is_null() => Ok(()),
        pointer => D::live().remove(pointer).map(drop).ok_or(UNKNOWN),
    }
}
