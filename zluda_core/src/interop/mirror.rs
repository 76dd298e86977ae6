//! The device's copy of an OpenGL object.

use crate::context::Context;
use crate::error::{OrCuda, unsupported};
use crate::memory::map::{Allocation, Origin, Owned};
use crate::operation::{Copy, Endpoint, Storage};
use crate::stream::Stream;
use crate::texture::{Array, MipmappedArray, Shape};
use crate::{Error, Object, Result, ensure, valid};
use backend_api::MemoryKind;
use cuda_types::{
    CUDA_ARRAY3D_CUBEMAP, CUDA_ARRAY3D_DESCRIPTOR, CUDA_ARRAY3D_LAYERED,
    CUDA_ARRAY3D_TEXTURE_GATHER,
};
use opengl::{Buffer, Gl, Image, Kind, Layout};
use rustc_hash::FxHashMap;
use std::sync::Arc;

impl<T> OrCuda<T> for opengl::Result<T> {
    fn or_cuda(self) -> Result<T> {
        self.map_err(|failure| match failure {
            opengl::Error::NoContext => Error::INVALID_GRAPHICS_CONTEXT,
            opengl::Error::BadObject => Error::INVALID_VALUE,
            opengl::Error::Mapped => Error::ALREADY_MAPPED,
            opengl::Error::OutOfMemory => Error::OUT_OF_MEMORY,
            opengl::Error::Unsupported(what) => unsupported(what),
        })
    }
}

pub(super) enum Mirror {
    Buffer(Buffer, Owned),
    Image(Image, Texels),
}

pub(super) struct Texels {
    layouts: Vec<Layout>,
    array_flags: u32,
    pub mipmap: Arc<MipmappedArray>,
    /// The layers and faces that the program has asked for, by level and index.
    layers: FxHashMap<(u32, u32), Arc<Array>>,
}

impl Mirror {
    pub fn of_buffer(gl: &Gl, context: &Context, buffer: Buffer) -> Result<Self> {
        let (kind, bytes) = (MemoryKind::Device, buffer.bytes(gl).or_cuda()? as u64);
        let memory = context.device.allocate(kind, bytes)?;
        let allocation = Allocation::of(memory, bytes, kind, context, Origin::Graphics);
        Ok(Self::Buffer(buffer, Owned(allocation.insert())))
    }

    pub fn of_image(
        gl: &Gl,
        context: &Arc<Context>,
        image: Image,
        array_flags: u32,
    ) -> Result<Self> {
        let layouts = image.levels(gl).or_cuda()?;
        let Layout {
            format,
            size: [width, height, depth],
        } = layouts[0];
        let solid = array_flags & !CUDA_ARRAY3D_TEXTURE_GATHER;
        let (depth, flags) = match image.kind {
            Kind::Flat | Kind::Rectangle | Kind::Renderbuffer => (0, array_flags),
            Kind::Volume => (depth, solid),
            Kind::Layered => (depth, solid | CUDA_ARRAY3D_LAYERED),
            Kind::Cube => (depth, solid | CUDA_ARRAY3D_CUBEMAP),
        };
        let shape = Shape(CUDA_ARRAY3D_DESCRIPTOR {
            Width: width as usize,
            Height: height as usize,
            Depth: depth as usize,
            Format: format.cuda,
            NumChannels: format.channels,
            Flags: flags,
        });
        let mipmap = MipmappedArray::create(context.clone(), shape, layouts.len() as u32)?;
        let layers = FxHashMap::default();
        Ok(Self::Image(
            image,
            Texels {
                layouts,
                array_flags,
                mipmap,
                layers,
            },
        ))
    }

    /// A new mirror, if the program has given the object other storage since this one was made.
    pub fn successor(&self, gl: &Gl, context: &Arc<Context>) -> Result<Option<Self>> {
        match self {
            Self::Buffer(buffer, memory) => (buffer.bytes(gl).or_cuda()? as u64 != memory.0.bytes)
                .then(|| Self::of_buffer(gl, context, *buffer)),
            Self::Image(image, texels) => (image.levels(gl).or_cuda()? != texels.layouts)
                .then(|| Self::of_image(gl, context, *image, texels.array_flags)),
        }
        .transpose()
    }

    /// Copies from OpenGL, after the stream's work.
    pub fn load(&self, gl: &Gl, stream: &Stream) -> Result {
        for (level, (storage, extent)) in (0..).zip(self.levels()?) {
            let mut bytes = staging(extent)?;
            match self {
                Self::Buffer(buffer, _) => buffer.read(gl, &mut bytes),
                Self::Image(image, _) => image.read(gl, level, &mut bytes),
            }
            .or_cuda()?;
            let (from, to) = (on_host(&mut bytes, extent), storage.at(0));
            Copy { from, to, extent }.submit_and_wait(stream)?;
        }
        Ok(())
    }

    /// Copies to OpenGL, after the stream's work.
    pub fn store(&self, gl: &Gl, stream: &Stream) -> Result {
        for (level, (storage, extent)) in (0..).zip(self.levels()?) {
            let mut bytes = staging(extent)?;
            let (from, to) = (storage.at(0), on_host(&mut bytes, extent));
            Copy { from, to, extent }.submit_and_wait(stream)?;
            match self {
                Self::Buffer(buffer, _) => buffer.write(gl, &bytes),
                Self::Image(image, _) => image.write(gl, level, &bytes),
            }
            .or_cuda()?;
        }
        Ok(())
    }

    /// Where each is, and its bytes, rows and slices. A buffer has one.
    fn levels(&self) -> Result<Vec<(Storage, [u64; 3])>> {
        match self {
            Self::Buffer(_, memory) => Ok(vec![(
                Storage::Device(memory.0.address),
                [memory.0.bytes, 1, 1],
            )]),
            Self::Image(_, texels) => (0..texels.layouts.len() as u32)
                .map(|level| texels.mipmap.level(level))
                .map(|array| array.map(|it| (Storage::Array(it.clone()), it.byte_extent())))
                .collect(),
        }
    }
}

impl Texels {
    /// A whole level, or one layer or face of it.
    pub fn array(&mut self, index: u32, level: u32) -> Result<Arc<Array>> {
        let whole = self.mipmap.level(level)?;
        if !whole.shape.has_layers() {
            return valid(index == 0).map(|()| whole.clone());
        }
        if let Some(known) = self.layers.get(&(level, index)) {
            return Ok(known.clone());
        }
        let layer = whole.layer(index, self.array_flags)?;
        self.layers.insert((level, index), layer.clone());
        Ok(layer)
    }
}

impl Drop for Texels {
    fn drop(&mut self) {
        self.layers
            .values()
            .for_each(|layer| Array::table().discard(layer.handle()));
        // Its context may have ended it already.
        let _ = self.mipmap.backing().context.disown(self.mipmap.handle());
    }
}

fn staging(extent: [u64; 3]) -> Result<Vec<u8>> {
    let (mut bytes, length) = (Vec::new(), extent.iter().product::<u64>() as usize);
    ensure(
        bytes.try_reserve_exact(length).is_ok(),
        Error::OUT_OF_MEMORY,
    )?;
    bytes.resize(length, 0);
    Ok(bytes)
}

fn on_host(bytes: &mut [u8], [row_pitch, rows, _]: [u64; 3]) -> Endpoint {
    Endpoint {
        storage: Storage::Host(bytes.as_mut_ptr().expose_provenance() as u64),
        origin: [0; 3],
        row_pitch,
        rows,
    }
}
