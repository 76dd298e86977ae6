//! Buffer objects.

use crate::context::ask;
use crate::names::*;
use crate::{Error, Gl, Result, Undo, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer(pub u32);

impl Buffer {
    pub fn bytes(self, gl: &Gl) -> Result<usize> {
        let _bound = self.bind(gl)?;
        let bytes = size(gl, ARRAY_BUFFER);
        ensure(bytes > 0, Error::BadObject).map(|()| bytes)
    }

    /// `into` has the buffer's size.
    pub fn read(self, gl: &Gl, into: &mut [u8]) -> Result {
        let bytes = into.len();
        let _bound = self.bind_for_transfer(gl, bytes)?;
        if !gl.is_embedded {
            // SAFETY: it writes as many bytes as the slice has.
            unsafe { gl.GetBufferSubData(ARRAY_BUFFER, 0, bytes, into.as_mut_ptr()) };
            return Ok(());
        }
        // OpenGL ES can only read by mapping, which the buffer itself may forbid.
        let _spare = bind_spare(gl, bytes, None)?;
        // SAFETY: both buffers have that size. Deleting the spare one unmaps it.
        unsafe {
            gl.CopyBufferSubData(ARRAY_BUFFER, COPY_WRITE_BUFFER, 0, 0, bytes);
            let mapped = gl.MapBufferRange(COPY_WRITE_BUFFER, 0, bytes, MAP_READ_BIT);
            ensure(!mapped.is_null(), Error::OutOfMemory)?;
            mapped.copy_to_nonoverlapping(into.as_mut_ptr(), bytes);
        }
        Ok(())
    }

    /// `data` has the buffer's size.
    pub fn write(self, gl: &Gl, data: &[u8]) -> Result {
        let _bound = self.bind_for_transfer(gl, data.len())?;
        let knows_storage = gl.version >= (4, 4)
            || gl.has_extension(c"GL_ARB_buffer_storage")
            || gl.has_extension(c"GL_EXT_buffer_storage");
        if knows_storage && parameter(gl, ARRAY_BUFFER, BUFFER_IMMUTABLE_STORAGE) != 0 {
            // Such a buffer may refuse the host's data, but never a copy.
            let _spare = bind_spare(gl, data.len(), Some(data))?;
            // SAFETY: a context with such buffers can copy, and it takes only numbers.
            unsafe { gl.CopyBufferSubData(COPY_WRITE_BUFFER, ARRAY_BUFFER, 0, 0, data.len()) };
        } else {
            // SAFETY: it reads as many bytes as the slice has.
            unsafe { gl.BufferSubData(ARRAY_BUFFER, 0, data.len(), data.as_ptr()) };
        }
        Ok(())
    }

    fn bind(self, gl: &Gl) -> Result<Undo<impl FnMut()>> {
        // SAFETY: it takes only a number.
        ensure(unsafe { gl.IsBuffer(self.0) } != 0, Error::BadObject)?;
        Ok(gl.bind(Gl::BindBuffer, ARRAY_BUFFER, ARRAY_BUFFER_BINDING, self.0))
    }

    fn bind_for_transfer(self, gl: &Gl, bytes: usize) -> Result<Undo<impl FnMut()>> {
        let bound = self.bind(gl)?;
        ensure(size(gl, ARRAY_BUFFER) == bytes, Error::BadObject)?;
        let is_usable = parameter(gl, ARRAY_BUFFER, BUFFER_MAPPED) == 0
            || parameter(gl, ARRAY_BUFFER, BUFFER_ACCESS_FLAGS) & MAP_PERSISTENT_BIT != 0;
        ensure(is_usable, Error::Mapped).map(|()| bound)
    }
}

fn parameter(gl: &Gl, target: u32, name: u32) -> u32 {
    // SAFETY: it writes one number.
    ask(|value| unsafe { gl.GetBufferParameteriv(target, name, value) })
}

fn size(gl: &Gl, target: u32) -> usize {
    if gl.version < (3, 2) && !gl.is_embedded {
        return parameter(gl, target, BUFFER_SIZE) as usize;
    }
    // SAFETY: this version has it, and it writes one number.
    ask(|value| unsafe { gl.GetBufferParameteri64v(target, BUFFER_SIZE, value) }) as usize
}

/// Makes a buffer at `COPY_WRITE_BUFFER`, which lasts until the result is dropped.
fn bind_spare(gl: &Gl, bytes: usize, data: Option<&[u8]>) -> Result<impl Sized> {
    // SAFETY: it writes one name.
    let name = ask(|name| unsafe { gl.GenBuffers(1, name) });
    // SAFETY: it reads one name.
    let made = Undo(move || unsafe { gl.DeleteBuffers(1, &raw const name) });
    let bound = gl.bind(Gl::BindBuffer, COPY_WRITE_BUFFER, COPY_WRITE_BUFFER, name);
    let data = data.map_or(std::ptr::null(), |data| data[..bytes].as_ptr());
    // SAFETY: the data is absent, or has that many bytes.
    unsafe { gl.BufferData(COPY_WRITE_BUFFER, bytes, data, STREAM_COPY) };
    ensure(size(gl, COPY_WRITE_BUFFER) == bytes, Error::OutOfMemory).map(|()| (bound, made))
}
