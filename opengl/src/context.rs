//! The current context: its version and its functions.

use crate::names::*;
use crate::window_system::WindowSystem;
use crate::{Error, Result, Undo, ensure};
use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;

const FORWARD_COMPATIBLE: u32 = 1;
const COMPATIBILITY_PROFILE: u32 = 2;

/// The calling thread's context, for the length of one call of the driver.
pub struct Gl {
    system: WindowSystem,
    pub(crate) version: (u32, u32),
    /// OpenGL ES.
    pub(crate) is_embedded: bool,
    on_this_thread: PhantomData<*const ()>,
}

/// Each is looked up when it is called, since WGL's addresses belong to one context.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case, clippy::too_many_arguments, reason = "the signatures are OpenGL's")]
        impl Gl {$(
            /// # Safety
            ///
            /// The context has the function, and pointers are as OpenGL asks.
            pub(crate) unsafe fn $name(&self, $($argument: $type),*) $(-> $result)? {
                let name = concat!("gl", stringify!($name), "\0");
                let found = CStr::from_bytes_with_nul(name.as_bytes()).ok().and_then(|name| self.system.function(name));
                let address = found.expect("a context has the functions of its version");
                type Function = unsafe extern "system" fn($($type),*) $(-> $result)?;
                // SAFETY: that is the function's type, and the rest is the caller's promise.
                unsafe { std::mem::transmute::<*const c_void, Function>(address)($($argument),*) }
            }
        )*}
    };
}

functions! {
    GetString(name: u32) -> *const c_char;
    GetStringi(name: u32, index: u32) -> *const c_char;
    GetIntegerv(name: u32, value: *mut u32);
    GetFloatv(name: u32, value: *mut f32);
    PixelStorei(name: u32, value: u32);
    PixelTransferf(name: u32, value: f32);

    IsBuffer(buffer: u32) -> u8;
    GenBuffers(count: u32, buffers: *mut u32);
    DeleteBuffers(count: u32, buffers: *const u32);
    BindBuffer(target: u32, buffer: u32);
    GetBufferParameteriv(target: u32, name: u32, value: *mut u32);
    GetBufferParameteri64v(target: u32, name: u32, value: *mut u64);
    BufferData(target: u32, bytes: usize, data: *const u8, usage: u32);
    BufferSubData(target: u32, offset: usize, bytes: usize, data: *const u8);
    GetBufferSubData(target: u32, offset: usize, bytes: usize, data: *mut u8);
    CopyBufferSubData(from: u32, to: u32, from_offset: usize, to_offset: usize, bytes: usize);
    MapBufferRange(target: u32, offset: usize, bytes: usize, access: u32) -> *const u8;

    IsTexture(texture: u32) -> u8;
    GenTextures(count: u32, textures: *mut u32);
    DeleteTextures(count: u32, textures: *const u32);
    BindTexture(target: u32, texture: u32);
    TexParameteri(target: u32, name: u32, value: u32);
    GetTexLevelParameteriv(target: u32, level: u32, name: u32, value: *mut u32);
    GetTexImage(target: u32, level: u32, order: u32, element: u32, data: *mut u8);
    TexImage2D(target: u32, level: u32, internal: u32, width: u32, height: u32, border: u32,
        order: u32, element: u32, data: *const u8);
    TexSubImage2D(target: u32, level: u32, x: u32, y: u32, width: u32, height: u32,
        order: u32, element: u32, data: *const u8);
    TexSubImage3D(target: u32, level: u32, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32,
        order: u32, element: u32, data: *const u8);
    CopyImageSubData(from: u32, from_target: u32, from_level: u32, from_x: u32, from_y: u32, from_z: u32,
        to: u32, to_target: u32, to_level: u32, to_x: u32, to_y: u32, to_z: u32,
        width: u32, height: u32, depth: u32);

    IsRenderbuffer(renderbuffer: u32) -> u8;
    BindRenderbuffer(target: u32, renderbuffer: u32);
    GetRenderbufferParameteriv(target: u32, name: u32, value: *mut u32);
    Flush();
}

impl Gl {
    pub fn current() -> Result<Self> {
        let mut gl = Self {
            system: WindowSystem::current().ok_or(Error::NoContext)?,
            version: (0, 0),
            is_embedded: false,
            on_this_thread: PhantomData,
        };
        // SAFETY: every version has it, and it gives null or a string that lasts.
        let text = unsafe {
            gl.GetString(VERSION)
                .as_ref()
                .map(|start| CStr::from_ptr(start))
        };
        let text = text.ok_or(Error::NoContext)?.to_string_lossy();
        let mut numbers = text
            .split(|it: char| !it.is_ascii_digit())
            .flat_map(str::parse);
        gl.version = numbers.next().zip(numbers.next()).unwrap_or_default();
        gl.is_embedded = text.starts_with("OpenGL ES");
        ensure(
            gl.version >= (3, 0),
            Error::Unsupported("OpenGL before 3.0"),
        )?;
        Ok(gl)
    }

    /// Lets other contexts that share the objects see what was written.
    pub fn flush(&self) {
        // SAFETY: every version has it.
        unsafe { self.Flush() }
    }

    /// A state that is one number.
    pub(crate) fn integer(&self, name: u32) -> u32 {
        // SAFETY: it writes one number.
        ask(|value| unsafe { self.GetIntegerv(name, value) })
    }

    pub(crate) fn has_extension(&self, name: &CStr) -> bool {
        (0..self.integer(NUM_EXTENSIONS)).any(|index| {
            // SAFETY: OpenGL 3.0 has it, and an index below the count gives a string.
            name == unsafe { CStr::from_ptr(self.GetStringi(EXTENSIONS, index)) }
        })
    }

    /// Whether it has what OpenGL 3.1 removed.
    pub(crate) fn is_compatible(&self) -> bool {
        match self.version {
            (3, 0) => self.integer(CONTEXT_FLAGS) & FORWARD_COMPATIBLE == 0,
            (3, 1) => self.has_extension(c"GL_ARB_compatibility"),
            _ => self.integer(CONTEXT_PROFILE_MASK) & COMPATIBILITY_PROFILE != 0,
        }
    }

    /// Binds an object, until the result is dropped. `binding` is the state that shows the target's.
    pub(crate) fn bind(
        &self,
        with: unsafe fn(&Self, u32, u32),
        target: u32,
        binding: u32,
        name: u32,
    ) -> Undo<impl FnMut()> {
        let old = self.integer(binding);
        // SAFETY: OpenGL 3.0 has all three functions that bind, and they take only numbers.
        let bind = move |name| unsafe { with(self, target, name) };
        bind(name);
        Undo(move || bind(old))
    }
}

/// What a function writes through a pointer.
pub(crate) fn ask<T: Default>(function: impl FnOnce(*mut T)) -> T {
    let mut value = T::default();
    function(&raw mut value);
    value
}
