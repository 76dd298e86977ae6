//! Follows kernels' handles, so that a launch shows the kernel's name and the values of its parameters.

use crate::call::Call;
use crate::exports::real;
use crate::format::Text;
use crate::peek;
use cuda_types::{CUfunction, CUkernel};
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::ffi::{c_char, c_void};
use std::sync::Arc;

const LONGEST_NAME: usize = 4096;
const LONGEST_VALUE: usize = 256;

static NAMES: RwLock<FxHashMap<usize, Arc<str>>> =
    RwLock::new(FxHashMap::with_hasher(FxBuildHasher));

pub fn name(handle: *mut c_void) -> Option<Arc<str>> {
    NAMES.read().get(&handle.addr()).cloned()
}

fn shown(symbol: &str) -> String {
    ptx_names::demangled(symbol).escape_debug().to_string()
}

fn remember(call: &mut Call, answer: usize, name: Option<Arc<str>>) {
    call.subject = name.as_deref().map(shown);
    if let (Ok(()), Some(handle), Some(name)) = (call.result, peek::word(answer), name) {
        NAMES.write().insert(handle, name);
    }
}

/// A look-up by name has written a handle to `answer`.
pub fn found(call: &mut Call, answer: usize, name: *const c_char) {
    let name = peek::text(name.addr(), LONGEST_NAME);
    remember(
        call,
        answer,
        name.map(|name| String::from_utf8_lossy(&name).into()),
    );
}

/// Another handle for `kernel` has been written to `answer`.
pub fn resolved(call: &mut Call, answer: usize, kernel: CUkernel) {
    remember(call, answer, name(kernel.0));
}

pub fn launched(call: &mut Call, function: CUfunction, parameters: usize) {
    // Only a summary's lines of trouble need it, and demangling takes time.
    let name = name(function.0);
    call.subject = match call.result {
        Ok(()) => name.map(|name| name.escape_debug().to_string()),
        Err(_) => name.as_deref().map(shown),
    };
    // Only a handle that the driver has just accepted is safe to ask about.
    if call.result.is_ok() && parameters != 0 {
        let values: Vec<_> = (0..)
            .map_while(|index| {
                let bytes = parameter_bytes(function, index)?;
                Some(show(
                    peek::word(parameters + index * size_of::<usize>())?,
                    bytes,
                ))
            })
            .collect();
        call.note(format_args!("parameters: [{}]", values.join(", ")));
    }
}

fn parameter_bytes(function: CUfunction, index: usize) -> Option<usize> {
    let (mut offset, mut bytes) = (0, 0);
    // SAFETY: each writes two numbers. A launch takes either kind of handle, and each refuses the other.
    unsafe {
        real::cuFuncGetParamInfo(function, index, &mut offset, &mut bytes).or_else(|_| {
            real::cuKernelGetParamInfo(CUkernel(function.0), index, &mut offset, &mut bytes)
        })
    }
    .ok()?;
    Some(bytes)
}

/// A scalar as a number, and a structure as its bytes.
fn show(address: usize, length: usize) -> String {
    let bytes = peek::bytes(address, length.min(LONGEST_VALUE)).unwrap_or_default();
    let mut out = Text::default();
    if matches!(length, 1 | 2 | 4 | 8) {
        out.write("0x");
        out.hexadecimal(bytes.into_iter().rev());
    } else {
        out.hexadecimal(bytes);
        out.write(if length > LONGEST_VALUE { "..." } else { "" });
    }
    out.text
}
