//! Textures and renderbuffers.

use crate::context::ask;
use crate::names::*;
use crate::{Error, Format, Gl, Result, Undo, ensure, pixels};

const FACES: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Flat,
    Rectangle,
    Volume,
    Layered,
    Cube,
    Renderbuffer,
}

/// A kind, its target, and the state that shows what is bound there.
const TARGETS: [(Kind, u32, u32); 6] = [
    (Kind::Flat, TEXTURE_2D, TEXTURE_BINDING_2D),
    (
        Kind::Rectangle,
        TEXTURE_RECTANGLE,
        TEXTURE_BINDING_RECTANGLE,
    ),
    (Kind::Volume, TEXTURE_3D, TEXTURE_BINDING_3D),
    (Kind::Layered, TEXTURE_2D_ARRAY, TEXTURE_BINDING_2D_ARRAY),
    (Kind::Cube, TEXTURE_CUBE_MAP, TEXTURE_BINDING_CUBE_MAP),
    (Kind::Renderbuffer, RENDERBUFFER, RENDERBUFFER_BINDING),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    name: u32,
    pub kind: Kind,
    target: u32,
    binding: u32,
}

/// One level of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub format: Format,
    /// In texels. The depth counts slices, layers or faces.
    pub size: [u32; 3],
}

impl Layout {
    pub fn bytes(self) -> usize {
        self.size
            .iter()
            .fold(self.format.texel_bytes, |bytes, &side| {
                bytes * side as usize
            })
    }
}

impl Image {
    pub fn new(name: u32, target: u32) -> Result<Self> {
        let found = TARGETS.into_iter().find(|known| known.1 == target);
        let (kind, target, binding) = found.ok_or(Error::BadObject)?;
        Ok(Self {
            name,
            kind,
            target,
            binding,
        })
    }

    /// The first level, and those after it that are defined as a mipmap's should be.
    pub fn levels(self, gl: &Gl) -> Result<Vec<Layout>> {
        let _bound = self.bind(gl)?;
        let mut last = self.layout(gl, 0).ok_or(Error::BadObject)?;
        let mut levels = vec![last];
        let shrinking_sides = match self.kind {
            Kind::Rectangle | Kind::Renderbuffer => 0,
            Kind::Flat | Kind::Layered | Kind::Cube => 2,
            Kind::Volume => 3,
        };
        while last.size[..shrinking_sides].iter().any(|&side| side > 1) {
            for side in &mut last.size[..shrinking_sides] {
                *side = (*side / 2).max(1);
            }
            if self.layout(gl, levels.len() as u32) != Some(last) {
                break;
            }
            levels.push(last);
        }
        Ok(levels)
    }

    /// `into` has the level's size.
    pub fn read(self, gl: &Gl, level: u32, into: &mut [u8]) -> Result {
        let (_bound, _plain) = (self.bind(gl)?, pixels::plain(gl));
        let layout = self.layout_with(gl, level, into.len())?;
        if self.kind == Kind::Renderbuffer {
            let (spare, _made) = Self::spare(gl, layout);
            self.copy_to(gl, spare, layout);
            return spare.read(gl, 0, into);
        }
        let Format { order, element, .. } = layout.format;
        let parts = into.chunks_exact_mut(layout.bytes() / self.parts().len());
        for (target, part) in self.parts().zip(parts) {
            // SAFETY: the part has the size of what is bound there, which is written without gaps.
            unsafe { gl.GetTexImage(target, level, order, element, part.as_mut_ptr()) };
        }
        Ok(())
    }

    /// `data` has the level's size.
    pub fn write(self, gl: &Gl, level: u32, data: &[u8]) -> Result {
        let (_bound, _plain) = (self.bind(gl)?, pixels::plain(gl));
        let layout = self.layout_with(gl, level, data.len())?;
        if self.kind == Kind::Renderbuffer {
            let (spare, _made) = Self::spare(gl, layout);
            spare.write(gl, 0, data)?;
            spare.copy_to(gl, self, layout);
            return Ok(());
        }
        let (Format { order, element, .. }, [width, height, depth]) = (layout.format, layout.size);
        let parts = data.chunks_exact(layout.bytes() / self.parts().len());
        for (target, part) in self.parts().zip(parts.map(<[u8]>::as_ptr)) {
            // SAFETY: the part has the size of what is bound there, which is read without gaps.
            unsafe {
                if matches!(self.kind, Kind::Volume | Kind::Layered) {
                    gl.TexSubImage3D(
                        target, level, 0, 0, 0, width, height, depth, order, element, part,
                    );
                } else {
                    gl.TexSubImage2D(target, level, 0, 0, width, height, order, element, part);
                }
            }
        }
        Ok(())
    }

    /// The targets through which its texels move: one, or one for each face.
    fn parts(self) -> std::ops::Range<u32> {
        match self.kind {
            Kind::Cube => TEXTURE_CUBE_MAP_POSITIVE_X..TEXTURE_CUBE_MAP_POSITIVE_X + FACES,
            _ => self.target..self.target + 1,
        }
    }

    fn bind(self, gl: &Gl) -> Result<Undo<impl FnMut()>> {
        ensure(!gl.is_embedded, Error::Unsupported("images of OpenGL ES"))?;
        let with: unsafe fn(&Gl, u32, u32) = if self.kind == Kind::Renderbuffer {
            let can_copy = gl.version >= (4, 3) || gl.has_extension(c"GL_ARB_copy_image");
            ensure(
                can_copy,
                Error::Unsupported("renderbuffers without GL_ARB_copy_image"),
            )?;
            // SAFETY: it takes only a number.
            let exists = unsafe { gl.IsRenderbuffer(self.name) } != 0;
            ensure(exists, Error::BadObject)?;
            Gl::BindRenderbuffer
        } else {
            // SAFETY: it takes only a number.
            ensure(unsafe { gl.IsTexture(self.name) } != 0, Error::BadObject)?;
            Gl::BindTexture
        };
        let bound = gl.bind(with, self.target, self.binding, self.name);
        // Binding fails if the texture has another target.
        ensure(gl.integer(self.binding) == self.name, Error::BadObject).map(|()| bound)
    }

    /// Of the bound image. `None` if the level is missing, or if CUDA does not take it.
    fn layout(self, gl: &Gl, level: u32) -> Option<Layout> {
        let (internal, size) = match self.kind {
            Kind::Renderbuffer => describe_renderbuffer(gl)?,
            _ => {
                let mut parts = self
                    .parts()
                    .map(|target| describe_texture(gl, target, level));
                let first @ (internal, [width, height, depth]) = parts.next()??;
                let size = [width, height, depth * self.parts().len() as u32];
                parts
                    .all(|part| part == Some(first))
                    .then_some((internal, size))?
            }
        };
        let format = Format::of(internal)?;
        (!size.contains(&0)).then_some(Layout { format, size })
    }

    fn layout_with(self, gl: &Gl, level: u32, bytes: usize) -> Result<Layout> {
        let layout = self
            .layout(gl, level)
            .filter(|layout| layout.bytes() == bytes);
        layout.ok_or(Error::BadObject)
    }

    /// A texture like a renderbuffer, whose own texels the host cannot reach, and what deletes it.
    fn spare(
        gl: &Gl,
        Layout {
            format,
            size: [width, height, _],
        }: Layout,
    ) -> (Self, Undo<impl FnMut()>) {
        let (kind, target, binding) = TARGETS[0];
        // SAFETY: it writes one name.
        let name = ask(|name| unsafe { gl.GenTextures(1, name) });
        let _bound = gl.bind(Gl::BindTexture, target, binding, name);
        let Format {
            internal,
            order,
            element,
            ..
        } = format;
        // SAFETY: with a null pointer and no pixel buffer, it reads nothing.
        unsafe {
            gl.TexImage2D(
                target,
                0,
                internal,
                width,
                height,
                0,
                order,
                element,
                std::ptr::null(),
            );
            // With other filters it would not be complete, as a copy needs.
            gl.TexParameteri(target, TEXTURE_MIN_FILTER, NEAREST);
            gl.TexParameteri(target, TEXTURE_MAG_FILTER, NEAREST);
        }
        // SAFETY: it reads one name.
        let made = Undo(move || unsafe { gl.DeleteTextures(1, &raw const name) });
        (
            Self {
                name,
                kind,
                target,
                binding,
            },
            made,
        )
    }

    fn copy_to(self, gl: &Gl, to: Self, layout: Layout) {
        let [width, height, _] = layout.size;
        // SAFETY: binding the renderbuffer showed that the context has it, and it takes only numbers.
        unsafe {
            gl.CopyImageSubData(
                self.name,
                self.target,
                0,
                0,
                0,
                0,
                to.name,
                to.target,
                0,
                0,
                0,
                0,
                width,
                height,
                1,
            )
        };
    }
}

/// The internal format and the size, unless it has several samples.
fn describe_renderbuffer(gl: &Gl) -> Option<(u32, [u32; 3])> {
    // SAFETY: it writes one number.
    let get =
        |name| ask(|value| unsafe { gl.GetRenderbufferParameteriv(RENDERBUFFER, name, value) });
    let size = [get(RENDERBUFFER_WIDTH), get(RENDERBUFFER_HEIGHT), 1];
    (get(RENDERBUFFER_SAMPLES) == 0).then(|| (get(RENDERBUFFER_INTERNAL_FORMAT), size))
}

/// The internal format and the size, unless it has a border.
fn describe_texture(gl: &Gl, target: u32, level: u32) -> Option<(u32, [u32; 3])> {
    // SAFETY: it writes one number.
    let get = |name| ask(|value| unsafe { gl.GetTexLevelParameteriv(target, level, name, value) });
    let size = [TEXTURE_WIDTH, TEXTURE_HEIGHT, TEXTURE_DEPTH].map(get);
    (!gl.is_compatible() || get(TEXTURE_BORDER) == 0).then(|| (get(TEXTURE_INTERNAL_FORMAT), size))
}
