//! The host calls that led to an allocation or a free.

use crate::finding::Frame;

/// Where the program made an allocation or freed it.
#[derive(Clone, Default)]
pub enum Callers {
    #[default]
    Unknown,
    /// Return addresses. They are looked up only for a finding.
    Host(Box<[usize]>),
    Kernel(std::sync::Arc<[Frame]>),
}

/// Of this thread's calls, from the innermost. The driver's and the runtime's own come first.
pub fn return_addresses() -> Vec<usize> {
    const MOST: usize = 64;
    let mut addresses = Vec::new();
    backtrace::trace(|frame| {
        addresses.extend(Some(frame.ip().addr()).filter(|&it| it != 0));
        addresses.len() < MOST
    });
    addresses
}

impl Callers {
    pub fn here() -> Self {
        Self::Host(return_addresses().into())
    }

    pub fn frames(&self) -> Vec<Frame> {
        match self {
            Self::Unknown => Vec::new(),
            Self::Kernel(frames) => frames.to_vec(),
            Self::Host(addresses) => {
                let frames = addresses.iter().filter_map(|&it| system::frame(it - 1));
                let own = system::frame(Self::here as *const () as usize).and_then(|it| it.object);
                frames.skip_while(|it| it.object == own).collect()
            }
        }
    }
}

#[cfg(target_os = "linux")]
mod system {
    use crate::finding::Frame;
    use std::ffi::{CStr, c_int, c_void};

    pub fn frame(address: usize) -> Option<Frame> {
        /// The start of glibc's `link_map`.
        #[repr(C)]
        struct Object {
            bias: usize,
            name: *const libc::c_char,
        }
        const LINK_MAP: c_int = 2;
        let mut object: *mut c_void = std::ptr::null_mut();
        // SAFETY: with this flag, a call that succeeds gives a `link_map`, whose name is a string.
        let (bias, name) = unsafe {
            let mut info = std::mem::zeroed();
            (libc::dladdr1(address as _, &mut info, &mut object, LINK_MAP) != 0).then_some(())?;
            let object = object.cast::<Object>().as_ref()?;
            (object.bias, CStr::from_ptr(object.name).to_string_lossy())
        };
        // The program itself has no name there.
        let path = if name.is_empty() {
            "/proc/self/exe"
        } else {
            &name
        };
        let path = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
        Some(Frame {
            object: Some(path.to_string_lossy().into_owned()),
            address: address.wrapping_sub(bias) as u64,
            ..Frame::default()
        })
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn frame(_address: usize) -> Option<crate::finding::Frame> {
        None
    }
}
