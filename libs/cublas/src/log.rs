//! The log of calls, in the format of NVIDIA's.

use crate::Result;
use crate::arguments::{List, Out};
use crate::types::*;
use c_edge::Text;
use library_runtime::log::{Sink, Sinks, now};
use library_runtime::report_once;
use parking_lot::Mutex;
use std::env::var;
use std::ffi::{CString, c_char, c_void};
use std::fmt::Write;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static SINKS: Sinks = Sinks::new();
static CALLBACK: Mutex<cublasLogCallback> = Mutex::new(None);

static IS_ON: LazyLock<AtomicBool> = LazyLock::new(|| {
    let is_on = var("CUBLAS_LOGINFO_DBG").is_ok_and(|value| value.parse().unwrap_or(0) != 0);
    let place = var("CUBLAS_LOGDEST_DBG")
        .ok()
        .filter(|name| is_on && !name.is_empty());
    SINKS.replace(place.and_then(|name| opened(&name, Sink::named)));
    is_on.into()
});

/// NVIDIA's library goes on without a file that it can't create.
fn opened(name: &str, open: fn(&str) -> std::io::Result<Sink>) -> Option<Sink> {
    let complain = |error| report_once("cuBLAS", format!("cannot write a log to {name}: {error}"));
    open(name).map_err(complain).ok()
}

#[inline]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

pub fn configure(is_on: i32, to_stdout: i32, to_stderr: i32, file: List<c_char>) -> Result {
    // SAFETY: the program passes a C string or null.
    let name = unsafe { Text::new(file.as_ptr()) };
    let name = name.filter(|name| is_on != 0 && !name.as_c_str().is_empty());
    let sinks = [
        (to_stdout != 0).then_some(Sink::Stdout),
        (to_stderr != 0).then_some(Sink::Stderr),
        name.and_then(|name| opened(&name.get(), Sink::create)),
    ];
    SINKS.replace(sinks.into_iter().flatten());
    IS_ON.store(is_on != 0, Relaxed);
    Ok(())
}

/// A callback also turns the log on.
pub fn set_callback(callback: cublasLogCallback) -> Result {
    *CALLBACK.lock() = callback;
    IS_ON.fetch_or(callback.is_some(), Relaxed);
    Ok(())
}

pub fn callback(callback: Out<cublasLogCallback>) -> Result {
    callback.set(*CALLBACK.lock())
}

/// `returns` is the C name of the function's result type.
#[cold]
pub fn call(returns: &str, function: &str, arguments: &[(&str, &dyn Logged)]) {
    let entry = || {
        let types: Vec<_> = arguments
            .iter()
            .map(|(_, value)| value.declared())
            .collect();
        let (version, types) = (env!("CARGO_PKG_VERSION"), types.join(", "));
        let mut entry =
            format!("I! cuBLAS (ZLUDA {version}) function {returns} {function}({types}) called:\n");
        for (name, value) in arguments {
            let (base, value) = (value.base(), value.shown());
            _ = writeln!(entry, "i!  {name}: type={base}; val={value}");
        }
        let ([date, time], process) = (now(), std::process::id());
        _ = writeln!(entry, "i! Time: {date}T{time}\ni!Process={process}");
        SINKS.write(&entry);
        let callback = *CALLBACK.lock();
        if let (Some(callback), Ok(entry)) = (callback, CString::new(entry)) {
            // SAFETY: the program gave a function that takes a C string.
            unsafe { callback(entry.as_ptr()) };
        }
    };
    c_edge::guard(entry, || ());
}

/// A type, as C spells it.
pub trait Spelt {
    /// Without its stars.
    const BASE: &'static str;

    fn spelling() -> String {
        Self::BASE.into()
    }
}

/// An argument.
pub trait Logged {
    fn base(&self) -> &'static str;
    fn declared(&self) -> String;
    fn shown(&self) -> String;
}

pub trait Shown {
    fn shown(&self) -> String;
}

impl<T: Spelt + Shown> Logged for T {
    fn base(&self) -> &'static str {
        T::BASE
    }

    fn declared(&self) -> String {
        T::spelling()
    }

    fn shown(&self) -> String {
        Shown::shown(self)
    }
}

fn pointer(address: usize) -> String {
    format!("POINTER (IN HEX:{address:#x})")
}

/// For the generated list of enums.
pub fn member<T: PartialEq>(value: &T, number: i64, names: &[(T, &str)]) -> String {
    let known = names.iter().find(|(member, _)| member == value);
    format!("{}({number})", known.map_or("INVALID", |(_, name)| name))
}

macro_rules! types {
    ($($type:ty: $name:literal $(, |$value:ident| $text:expr)?;)*) => {$(
        impl Spelt for $type {
            const BASE: &'static str = $name;
        }

        $(impl Shown for $type {
            fn shown(&self) -> String {
                let $value = *self;
                $text
            }
        })?
    )*};
}

types! {
    (): "void";
    c_void: "void";
    __half: "__half";
    __nv_bfloat16: "__nv_bfloat16";
    cublasStatus_t: "cublasStatus_t";
    i8: "char", |letter| char::from(letter.cast_unsigned()).to_string();
    u8: "unsigned char", |letter| char::from(letter).to_string();
    i32: "int", |number| number.to_string();
    i64: "long", |number| number.to_string();
    usize: "size_t", |number| number.to_string();
    f32: "float", |number| number.to_string();
    f64: "double", |number| number.to_string();
    cuComplex: "cuComplex", |number| format!("({}, {})", number.x, number.y);
    cuDoubleComplex: "cuDoubleComplex", |number| format!("({}, {})", number.x, number.y);
    cublasHandle_t: "cublasHandle_t", |handle| pointer(handle.0.addr());
    cublasXtHandle_t: "cublasXtHandle_t", |handle| pointer(handle.0.addr());
    cudaStream_t: "cudaStream_t", |stream| pointer(stream.0.addr());
    cublasLogCallback: "cublasLogCallback", |callback| pointer(callback.map_or(0, |it| it as usize));
}

macro_rules! pointers {
    ($($type:ty: $qualifier:literal),*) => {$(
        impl<T: Spelt> Spelt for $type {
            const BASE: &'static str = T::BASE;

            fn spelling() -> String {
                match T::spelling() {
                    target if target.ends_with('*') => format!("{target}{}*", $qualifier),
                    target => format!("{} {target}*", $qualifier).trim().into(),
                }
            }
        }

        impl<T> Shown for $type {
            fn shown(&self) -> String {
                pointer(self.addr())
            }
        }
    )*};
}

pointers!(*const T: " const", *mut T: "");
