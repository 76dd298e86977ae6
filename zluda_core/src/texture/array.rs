//! Arrays: texels in rows and slices. Rows are padded only for a device's texture unit.

use super::{
    ALIGNMENT, Format, MAX_HEIGHT, MAX_LAYER_SIDE, MAX_LAYERS, MAX_VOLUME_SIDE, MAX_WIDTH,
};
use crate::context::Context;
use crate::error::unsupported;
use crate::handle::object;
use crate::memory::{Physical, PrivateMapping};
use crate::stream::{Stream, capture};
use crate::{Error, Handle, Object, Result, valid};
use backend_api::{ImageLayout, Memory, MemoryKind};
use cuda_types::{
    CUDA_ARRAY3D_CUBEMAP as CUBEMAP, CUDA_ARRAY3D_DEFERRED_MAPPING as DEFERRED,
    CUDA_ARRAY3D_DESCRIPTOR, CUDA_ARRAY3D_LAYERED as LAYERED, CUDA_ARRAY3D_SPARSE,
    CUDA_ARRAY3D_TEXTURE_GATHER as GATHER, CUDA_ARRAY3D_VIDEO_ENCODE_DECODE,
};
use parking_lot::Mutex;
use std::sync::Arc;

/// An array's description. A height or depth of 0 means that it has no such dimension.
#[derive(Clone, Copy)]
pub struct Shape(pub CUDA_ARRAY3D_DESCRIPTOR);

impl Shape {
    pub(crate) fn has(self, flags: u32) -> bool {
        self.0.Flags & flags != 0
    }

    pub(crate) fn has_layers(self) -> bool {
        self.has(LAYERED | CUBEMAP)
    }

    /// In texels, each at least 1.
    pub(super) fn size(self) -> [u64; 3] {
        [self.0.Width, self.0.Height, self.0.Depth].map(|side| side.max(1) as u64)
    }

    pub(super) fn check(self) -> Result {
        let [width, height, depth] =
            [self.0.Width, self.0.Height, self.0.Depth].map(|side| side as u64);
        valid(width > 0 && self.0.Flags < 2 * CUDA_ARRAY3D_VIDEO_ENCODE_DECODE)?;
        if self.has(CUDA_ARRAY3D_SPARSE) {
            return Err(unsupported("sparse arrays"));
        }
        valid(
            !self.has(CUBEMAP)
                || (width == height && depth % 6 == 0 && (depth == 6 || self.has(LAYERED))),
        )?;
        valid(!self.has(GATHER) || (height > 0 && depth == 0))?;
        valid(match (self.has_layers(), depth) {
            (true, _) => (1..=MAX_LAYERS).contains(&depth) && width.max(height) <= MAX_LAYER_SIDE,
            (false, 0) => width <= MAX_WIDTH && height <= MAX_HEIGHT,
            (false, _) => {
                let side = width.max(height);
                height > 0
                    && (side.max(depth) <= MAX_VOLUME_SIDE
                        || (side <= MAX_VOLUME_SIDE / 2 && depth <= MAX_LAYER_SIDE))
            }
        })
    }

    fn format(self) -> Result<Format> {
        Format::new(self.0.Format, self.0.NumChannels)
    }

    /// The shapes of its planes, if it has any.
    fn planes(self) -> Result<Option<[Self; 2]>> {
        let Some((sample, rows)) = Format::planar(self.0.Format) else {
            return Ok(None);
        };
        let CUDA_ARRAY3D_DESCRIPTOR {
            Width,
            Height,
            Depth,
            NumChannels,
            ..
        } = self.0;
        valid(
            NumChannels == 3
                && Depth == 0
                && Height > 0
                && Width % 2 == 0
                && Height % rows as usize == 0,
        )?;
        valid(self.has(CUDA_ARRAY3D_VIDEO_ENCODE_DECODE))?;
        let luma = CUDA_ARRAY3D_DESCRIPTOR {
            Format: sample,
            NumChannels: 1,
            ..self.0
        };
        let chroma = CUDA_ARRAY3D_DESCRIPTOR {
            Width: Width / 2,
            Height: Height / rows as usize,
            NumChannels: 2,
            ..luma
        };
        Ok(Some([Self(luma), Self(chroma)]))
    }
}

/// The offset of each shape, and the bytes of all. Each starts at a multiple of `alignment`.
fn place(shapes: &[Shape], layout: ImageLayout, alignment: u64) -> Result<(Vec<u64>, u64)> {
    let (mut offsets, mut bytes) = (Vec::new(), 0);
    for shape in shapes {
        offsets.push(bytes);
        let [width, height, depth] = shape.size();
        let pitch = (width * shape.format()?.texel_bytes()).next_multiple_of(layout.row_alignment);
        let rows = (shape.0.Height as u64)
            .next_multiple_of(layout.row_group)
            .max(1);
        if depth > 1 && rows != height {
            return Err(unsupported(
                "external images with padding between their slices",
            ));
        }
        bytes += (pitch * rows * depth).next_multiple_of(alignment);
    }
    Ok((offsets, bytes))
}

/// The memory of an array, or of all levels or planes of one.
pub struct Backing {
    pub(crate) context: Arc<Context>,
    bytes: u64,
    row_alignment: u64,
    deferred: bool,
    memory: Mutex<Placement>,
}

enum Placement {
    None,
    Own(Box<dyn Memory>),
    Mapped(PrivateMapping, u64),
}

impl Backing {
    /// The size and alignment of the memory that an array with deferred mapping needs.
    pub fn requirements(&self) -> Result<(u64, u64)> {
        valid(self.deferred).map(|()| (self.bytes, ALIGNMENT))
    }

    /// Takes effect when the stream's work has ended. `None` unmaps.
    pub fn map(&self, place: Option<(Arc<Physical>, u64)>, stream: &Stream) -> Result {
        valid(self.deferred)?;
        stream.refuse_capture()?;
        stream.finish_in_order()?;
        let new = match place {
            Some((physical, offset)) => {
                let mapping = PrivateMapping::new(&physical)?;
                valid(
                    offset.is_multiple_of(ALIGNMENT)
                        && offset.saturating_add(self.bytes) <= mapping.bytes,
                )?;
                Placement::Mapped(mapping, offset)
            }
            None => Placement::None,
        };
        let old = std::mem::replace(&mut *self.memory.lock(), new);
        drop(old);
        Ok(())
    }

    /// The program is done with it, though a texture or a graph may still refer to it.
    fn release(&self) {
        let old = std::mem::replace(&mut *self.memory.lock(), Placement::None);
        drop(old);
    }

    /// Ends the handle that owns the memory.
    pub(super) fn destroy(&self, owner: Handle) -> Result {
        self.context.check()?;
        capture::refuse_unsafe_call()?;
        self.context.drain();
        self.context.disown(owner)
    }
}

pub struct Array {
    handle: Handle,
    pub shape: Shape,
    pub format: Format,
    pub backing: Arc<Backing>,
    offset: u64,
    /// A level or a plane, which goes with its whole.
    is_part: bool,
    planes: Vec<Arc<Array>>,
}
object!(Array, INVALID_HANDLE);

impl Array {
    pub fn create(context: Arc<Context>, shape: Shape) -> Result<Arc<Self>> {
        shape.check()?;
        let planes = shape.planes()?;
        let (backing, format, planes) = match planes {
            Some(shapes) => {
                let planes = Self::create_parts(context.clone(), &shapes)?;
                (planes[0].backing.clone(), planes[0].format, planes)
            }
            None => (
                Self::lay_out(context.clone(), &[shape])?.0,
                shape.format()?,
                Vec::new(),
            ),
        };
        let array = Self::table().insert(|handle| Self {
            handle,
            shape,
            format,
            backing,
            offset: 0,
            is_part: false,
            planes,
        })?;
        context.own_with(array.handle, Self::end);
        Ok(array)
    }

    /// Memory for all of these shapes, and the offset of each.
    fn lay_out(context: Arc<Context>, shapes: &[Shape]) -> Result<(Arc<Backing>, Vec<u64>)> {
        capture::refuse_unsafe_call()?;
        let unit = context.device.backend.texture_unit();
        let row_alignment = unit.map_or(1, |unit| unit.row_alignment());
        let layout = ImageLayout {
            row_alignment,
            row_group: 1,
        };
        let (offsets, bytes) = place(shapes, layout, ALIGNMENT)?;
        let deferred = shapes.iter().any(|shape| shape.has(DEFERRED));
        let memory = if deferred {
            Placement::None
        } else {
            Placement::Own(context.device.allocate(MemoryKind::Device, bytes)?)
        };
        Ok((
            Arc::new(Backing {
                context,
                bytes,
                row_alignment,
                deferred,
                memory: Mutex::new(memory),
            }),
            offsets,
        ))
    }

    pub(super) fn create_parts(context: Arc<Context>, shapes: &[Shape]) -> Result<Vec<Arc<Self>>> {
        let (backing, offsets) = Self::lay_out(context, shapes)?;
        Self::parts_of(&backing, shapes, offsets)
    }

    /// The levels of a graphics API's image. `map` gives that many bytes of its memory.
    pub(super) fn external_parts(
        context: Arc<Context>,
        shapes: &[Shape],
        layout: ImageLayout,
        map: impl FnOnce(u64) -> Result<Box<dyn Memory>>,
    ) -> Result<Vec<Arc<Self>>> {
        valid(!shapes.iter().any(|shape| shape.has(DEFERRED)))?;
        let (offsets, bytes) = place(shapes, layout, 1)?;
        let backing = Arc::new(Backing {
            context,
            bytes,
            row_alignment: layout.row_alignment,
            deferred: false,
            memory: Mutex::new(Placement::Own(map(bytes)?)),
        });
        Self::parts_of(&backing, shapes, offsets)
    }

    fn parts_of(
        backing: &Arc<Backing>,
        shapes: &[Shape],
        offsets: Vec<u64>,
    ) -> Result<Vec<Arc<Self>>> {
        let part = |(&shape, offset): (&Shape, u64)| {
            let (format, backing) = (shape.format()?, backing.clone());
            Self::table().insert(|handle| Self {
                handle,
                shape,
                format,
                backing,
                offset,
                is_part: true,
                planes: Vec::new(),
            })
        };
        shapes.iter().zip(offsets).map(part).collect()
    }

    pub(super) fn end(handle: Handle) {
        if let Ok(array) = Self::table().remove(handle) {
            array
                .planes
                .iter()
                .for_each(|plane| Self::end(plane.handle));
            array.backing.release();
        }
    }

    /// Destroying a level or a plane does nothing.
    pub fn destroy(&self) -> Result {
        if self.is_part {
            Ok(())
        } else {
            self.backing.destroy(self.handle)
        }
    }

    pub fn plane(&self, index: u32) -> Result<&Arc<Self>> {
        self.planes.get(index as usize).ok_or(Error::INVALID_VALUE)
    }

    /// One layer or face, as a flat array with these flags. The caller ends its handle.
    pub(crate) fn layer(&self, index: u32, flags: u32) -> Result<Arc<Self>> {
        let [_, rows, layers] = self.byte_extent();
        valid(u64::from(index) < layers)?;
        Self::table().insert(|handle| Self {
            handle,
            shape: Shape(CUDA_ARRAY3D_DESCRIPTOR {
                Depth: 0,
                Flags: flags,
                ..self.shape.0
            }),
            format: self.format,
            backing: self.backing.clone(),
            offset: self.offset + u64::from(index) * rows * self.row_pitch(),
            is_part: true,
            planes: Vec::new(),
        })
    }

    pub(crate) fn address(&self) -> Result<u64> {
        valid(self.planes.is_empty())?;
        match &*self.backing.memory.lock() {
            Placement::None => Err(Error::INVALID_VALUE),
            Placement::Own(memory) => Ok(memory.address() + self.offset),
            Placement::Mapped(mapping, offset) => Ok(mapping.address + offset + self.offset),
        }
    }

    pub(crate) fn row_pitch(&self) -> u64 {
        self.byte_extent()[0].next_multiple_of(self.backing.row_alignment)
    }

    /// Bytes, rows and slices.
    pub(crate) fn byte_extent(&self) -> [u64; 3] {
        let [width, height, depth] = self.shape.size();
        [width * self.format.texel_bytes(), height, depth]
    }
}
