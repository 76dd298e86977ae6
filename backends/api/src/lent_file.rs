//! A file descriptor for a vendor's import function.

use crate::{Error, Result};
use std::fs::File;
use std::os::fd::{IntoRawFd, RawFd};

/// A copy of a file's descriptor. Runtimes differ in whether they close it, above all when they fail,
/// so dropping this closes it only if it still is that file.
pub struct LentFile {
    descriptor: RawFd,
    identity: Option<(libc::dev_t, libc::ino_t)>,
}

impl LentFile {
    pub fn new(file: &File) -> Result<Self> {
        let copy = file
            .try_clone()
            .map_err(|error| Error::System(error.to_string()))?;
        let descriptor = copy.into_raw_fd();
        Ok(Self {
            descriptor,
            identity: identity(descriptor),
        })
    }

    pub fn descriptor(&self) -> RawFd {
        self.descriptor
    }

    pub fn is_open(&self) -> bool {
        identity(self.descriptor) == self.identity
    }

    /// The runtime is known to have taken it.
    pub fn give_away(self) {
        std::mem::forget(self);
    }
}

impl Drop for LentFile {
    fn drop(&mut self) {
        if self.is_open() {
            // SAFETY: it is still the copy that `new` made.
            unsafe { libc::close(self.descriptor) };
        }
    }
}

fn identity(descriptor: RawFd) -> Option<(libc::dev_t, libc::ino_t)> {
    // SAFETY: zeros are a valid `stat`, and a closed descriptor only makes the call fail.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(descriptor, &raw mut status) == 0).then_some((status.st_dev, status.st_ino))
    }
}
