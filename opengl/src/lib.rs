//! Reads and writes buffers and images of the OpenGL context that the program has made current.
//!
//! Every binding and setting is put back. `glGetError` would take the program's own errors from it,
//! so each call is checked beforehand instead.

mod buffer;
mod context;
mod format;
mod image;
mod names;
mod pixels;
mod window_system;

pub use buffer::Buffer;
pub use context::Gl;
pub use format::Format;
pub use image::{Image, Kind, Layout};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    NoContext,
    /// No such object, one without storage, or one that CUDA does not take.
    BadObject,
    /// The program has mapped the buffer through OpenGL.
    Mapped,
    OutOfMemory,
    Unsupported(&'static str),
}

fn ensure(condition: bool, error: Error) -> Result {
    if condition { Ok(()) } else { Err(error) }
}

/// Runs its function when it is dropped.
struct Undo<F: FnMut()>(F);

impl<F: FnMut()> Drop for Undo<F> {
    fn drop(&mut self) {
        self.0();
    }
}
