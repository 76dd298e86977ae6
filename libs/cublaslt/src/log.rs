//! The log of calls, with NVIDIA's levels, variables and form of line.

use crate::arguments::{List, Untyped};
use crate::types::cublasLtLoggerCallback_t;
use crate::{Error, Result};
use library_runtime::log::{Sink, Sinks, now};
use parking_lot::Mutex;
use std::env;
use std::ffi::{CString, c_char};
use std::fmt::Debug;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

#[derive(Clone, Copy, Debug)]
pub enum Level {
    Error = 1,
    /// Each product.
    Trace = 2,
    /// What a search found.
    Info = 4,
    /// Each call, with its arguments.
    Api = 5,
}

const HIGHEST_LEVEL: i32 = 6;

struct Log {
    /// Bit 0 is for level 1.
    mask: AtomicI32,
    is_disabled: AtomicBool,
    sinks: Sinks,
    callback: Mutex<cublasLtLoggerCallback_t>,
}

static LOG: LazyLock<Log> = LazyLock::new(|| {
    let number = |name| env::var(name).ok()?.trim().parse().ok();
    let mask = number("CUBLASLT_LOG_LEVEL").and_then(mask_of);
    let mask = number("CUBLASLT_LOG_MASK").or(mask).unwrap_or(0);
    let sinks = Sinks::new();
    let sink = env::var("CUBLASLT_LOG_FILE").map_or(Ok(Sink::Stdout), |name| Sink::named(&name));
    let complain = |error| library_runtime::report_once("CUBLASLT_LOG_FILE", format!("{error}"));
    sinks.replace(sink.map_err(complain));
    Log {
        mask: mask.into(),
        is_disabled: false.into(),
        sinks,
        callback: Mutex::new(None),
    }
});

fn mask_of(level: i32) -> Option<i32> {
    (0..=HIGHEST_LEVEL)
        .contains(&level)
        .then(|| (1 << level) - 1)
}

pub fn write(level: Level, function: &str, message: impl FnOnce() -> String) {
    if LOG.mask.load(Relaxed) >> (level as i32 - 1) & 1 == 0 || LOG.is_disabled.load(Relaxed) {
        return;
    }
    let ([date, time], process, message) = (now(), std::process::id(), message());
    let line = format!("[{date} {time}][cublasLt][{process}][{level:?}][{function}] {message}\n");
    LOG.sinks.write(&line);
    let callback = *LOG.callback.lock();
    if let (Some(callback), Ok(function), Ok(message)) =
        (callback, CString::new(function), CString::new(message))
    {
        // SAFETY: the program gave this function for such calls.
        unsafe { callback(level as i32, function.as_ptr(), message.as_ptr()) };
    }
}

pub fn call(function: &str, arguments: &[(&str, &dyn Debug)]) {
    write(Level::Api, function, || {
        let pairs = arguments
            .iter()
            .map(|(name, value)| format!("{name}={value:?}"));
        Vec::from_iter(pairs).join(" ")
    });
}

pub fn set_callback(callback: cublasLtLoggerCallback_t) -> Result {
    *LOG.callback.lock() = callback;
    Ok(())
}

pub fn set_file(file: Untyped) -> Result {
    // SAFETY: cuBLASLt asks the program to keep the file open until it sets another.
    let sink = (!file.is_null()).then(|| unsafe { Sink::stream(file.as_ptr().cast_mut()) });
    LOG.sinks.replace(sink);
    Ok(())
}

pub fn open_file(name: List<c_char>) -> Result {
    // SAFETY: the program passes a string, or null.
    let name = unsafe { c_edge::Text::new(name.as_ptr()) };
    let sink = name.and_then(|name| Sink::create(&name.get()).ok());
    let sink = sink.ok_or(Error::Invalid("the log's file cannot be opened"))?;
    LOG.sinks.replace([sink]);
    Ok(())
}

/// As with NVIDIA's library, an invalid level also turns the log off.
pub fn set_level(level: i32) -> Result {
    let mask = mask_of(level);
    set_mask(mask.unwrap_or(0))?;
    crate::require(mask.is_some(), "there is no such level")
}

pub fn set_mask(mask: i32) -> Result {
    LOG.mask.store(mask, Relaxed);
    Ok(())
}

pub fn disable() -> Result {
    LOG.is_disabled.store(true, Relaxed);
    Ok(())
}
