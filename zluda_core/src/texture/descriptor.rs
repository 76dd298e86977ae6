//! From CUDA's descriptions of a texture to the one that kernels read.

use super::{
    ALIGNMENT, Array, Format, MAX_BUFFER_TEXELS, MAX_PITCH, MAX_PITCHED_HEIGHT, MAX_WIDTH,
    MipmappedArray, PITCH_ALIGNMENT,
};
use crate::error::unsupported;
use crate::memory::map;
use crate::{Error, Result, valid};
use cuda_types::*;
use ptx_abi::texture::{AddressMode, ChannelKind, Descriptor, Level, Shape, flag};
use std::sync::Arc;

#[derive(Clone)]
pub enum Resource {
    Array(Arc<Array>),
    Mipmap(Arc<MipmappedArray>),
    Linear {
        address: u64,
        format: Format,
        bytes: u64,
    },
    Pitched {
        address: u64,
        format: Format,
        width: u64,
        height: u64,
        pitch: u64,
    },
}

/// A texture, or without `sampling` a surface.
#[derive(Clone)]
pub struct Texture {
    pub resource: Resource,
    pub sampling: Option<CUDA_TEXTURE_DESC>,
    pub view: Option<CUDA_RESOURCE_VIEW_DESC>,
}

fn level(address: u64, row_pitch: u64, size: [u64; 3]) -> Level {
    Level {
        address,
        row_pitch: row_pitch as u32,
        size: size.map(|side| side as u32),
    }
}

fn linear_memory(address: u64, bytes: u64) -> Result<u64> {
    valid(address.is_multiple_of(ALIGNMENT))?;
    Ok(map::span(address, bytes)?.device_pointer())
}

impl Resource {
    fn arrays(&self) -> &[Arc<Array>] {
        match self {
            Self::Array(array) => std::slice::from_ref(array),
            Self::Mipmap(mipmap) => &mipmap.levels,
            Self::Linear { .. } | Self::Pitched { .. } => &[],
        }
    }

    fn shape(&self) -> Shape {
        let Some(array) = self.arrays().first() else {
            let is_pitched = matches!(self, Self::Pitched { .. });
            return if is_pitched {
                Shape::Plane
            } else {
                Shape::Line
            };
        };
        match (array.shape.0.Height, array.shape.0.Depth) {
            _ if array.shape.has(CUDA_ARRAY3D_CUBEMAP) => {
                if array.shape.has(CUDA_ARRAY3D_LAYERED) {
                    Shape::Cubes
                } else {
                    Shape::Cube
                }
            }
            (0, 0) => Shape::Line,
            (0, _) => Shape::Lines,
            (_, 0) => Shape::Plane,
            _ => Shape::Slices,
        }
    }

    pub(crate) fn levels(&self) -> Result<(Format, Vec<Level>)> {
        match *self {
            Self::Linear {
                address,
                format,
                bytes,
            } => {
                let texels = bytes / format.texel_bytes();
                valid((1..=MAX_BUFFER_TEXELS).contains(&texels))?;
                Ok((
                    format,
                    vec![level(linear_memory(address, 1)?, 0, [texels, 1, 1])],
                ))
            }
            Self::Pitched {
                address,
                format,
                width,
                height,
                pitch,
            } => {
                valid(
                    (1..=MAX_WIDTH).contains(&width) && (1..=MAX_PITCHED_HEIGHT).contains(&height),
                )?;
                let row = width * format.texel_bytes();
                valid((row..=MAX_PITCH).contains(&pitch) && pitch.is_multiple_of(PITCH_ALIGNMENT))?;
                Ok((
                    format,
                    vec![level(
                        linear_memory(address, (height - 1) * pitch + row)?,
                        pitch,
                        [width, height, 1],
                    )],
                ))
            }
            Self::Array(_) | Self::Mipmap(_) => {
                let of = |array: &Arc<Array>| {
                    Ok(level(
                        array.address()?,
                        array.row_pitch(),
                        array.shape.size(),
                    ))
                };
                Ok((
                    self.arrays()[0].format,
                    self.arrays().iter().map(of).collect::<Result<_>>()?,
                ))
            }
        }
    }
}

impl Texture {
    pub fn surface(resource: Resource) -> Self {
        Self {
            resource,
            sampling: None,
            view: None,
        }
    }

    pub(crate) fn descriptor(&self) -> Result<Descriptor> {
        let (mut format, mut levels) = self.resource.levels()?;
        if let Some(view) = &self.view {
            let first = self.resource.arrays().first().ok_or(Error::INVALID_VALUE)?;
            apply_view(view, first, &mut format, &mut levels)?;
        }
        let mut descriptor = Descriptor {
            shape: self.resource.shape(),
            is_layered: (self.resource.arrays().iter()).any(|array| array.shape.has_layers()),
            kind: format.kind,
            channel_bytes: format.channel_bytes,
            channels: format.channels,
            levels,
            ..Descriptor::default()
        };
        match &self.sampling {
            Some(sampling) => self.apply_sampling(sampling, format, &mut descriptor)?,
            None => valid(matches!(self.resource, Resource::Array(_)))?,
        }
        Ok(descriptor)
    }

    fn apply_sampling(
        &self,
        sampling: &CUDA_TEXTURE_DESC,
        format: Format,
        descriptor: &mut Descriptor,
    ) -> Result {
        let asks = |flag| sampling.flags & flag != 0;
        let is_linear = |mode: CUfilter_mode| {
            valid(mode.0 <= 1).map(|()| mode == CUfilter_mode::CU_TR_FILTER_MODE_LINEAR)
        };
        let is_buffer = matches!(self.resource, Resource::Linear { .. });
        let is_mipmap = matches!(self.resource, Resource::Mipmap(_));
        let is_narrow_integer = format.kind != ChannelKind::Float && format.channel_bytes < 4;
        let normalized_read =
            format.normalized || (is_narrow_integer && !asks(CU_TRSF_READ_AS_INTEGER));
        let gives_floats = normalized_read || format.kind == ChannelKind::Float;
        let normalized = (asks(CU_TRSF_NORMALIZED_COORDINATES) || is_mipmap) && !is_buffer;
        let filters = is_linear(sampling.filterMode)? && gives_floats && !is_buffer;
        if asks(CU_TRSF_SEAMLESS_CUBEMAP) && filters {
            return Err(unsupported("filtering across the faces of a cube map"));
        }
        let flags = [
            (flag::BUFFER, is_buffer),
            (flag::NORMALIZED_COORDINATES, normalized),
            (flag::NORMALIZED_READ, normalized_read),
            (flag::LINEAR_FILTER, filters),
            (
                flag::LINEAR_MIPMAP_FILTER,
                is_linear(sampling.mipmapFilterMode)? && gives_floats && is_mipmap,
            ),
            (
                flag::SRGB,
                asks(CU_TRSF_SRGB)
                    && normalized_read
                    && (format.kind, format.channel_bytes) == (ChannelKind::Unsigned, 1),
            ),
        ];
        descriptor.flags = flags.iter().filter(|flag| flag.1).map(|flag| flag.0).sum();
        for (mode, asked) in descriptor
            .address_modes
            .iter_mut()
            .zip(sampling.addressMode)
        {
            *mode = match asked {
                CUaddress_mode::CU_TR_ADDRESS_MODE_WRAP if normalized => AddressMode::Wrap,
                CUaddress_mode::CU_TR_ADDRESS_MODE_MIRROR if normalized => AddressMode::Mirror,
                CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER => AddressMode::Border,
                CUaddress_mode(0..=2) => AddressMode::Clamp,
                _ => return Err(Error::INVALID_VALUE),
            };
        }
        descriptor.border = sampling
            .borderColor
            .map(|color| border(color, format, normalized_read));
        if is_mipmap {
            descriptor.level_bias = sampling.mipmapLevelBias;
            (descriptor.min_level, descriptor.max_level) =
                (sampling.minMipmapLevelClamp, sampling.maxMipmapLevelClamp);
        }
        Ok(())
    }
}

/// A fetch gives the border as if it were stored in the texture's format.
fn border(color: f32, format: Format, normalized_read: bool) -> u32 {
    let spare_bits = 32 - 8 * format.channel_bytes;
    let is_signed = format.kind == ChannelKind::Signed;
    match format.kind {
        _ if normalized_read => {
            let steps = (u32::MAX >> (spare_bits + u32::from(is_signed))) as f32;
            let scaled = color.clamp(if is_signed { -1.0 } else { 0.0 }, 1.0) * steps;
            // To the nearest step, and from halfway toward zero.
            let step = (scaled.abs() - 0.5).ceil().copysign(scaled) as i32;
            (step as f32 / steps).to_bits()
        }
        ChannelKind::Unsigned => color.to_bits() << spare_bits >> spare_bits,
        ChannelKind::Signed => ((color.to_bits() << spare_bits) as i32 >> spare_bits) as u32,
        ChannelKind::Float if spare_bits > 0 && color.is_finite() => {
            truncate_to_half(color).to_bits()
        }
        ChannelKind::Float => color.to_bits(),
    }
}

fn truncate_to_half(value: f32) -> f32 {
    const LARGEST: f32 = 65504.0;
    const SMALLEST: f32 = 1.0 / (1 << 24) as f32;
    const DROPPED_BITS: u32 = (1 << 13) - 1;
    let in_range = (value.clamp(-LARGEST, LARGEST) / SMALLEST).trunc() * SMALLEST;
    f32::from_bits(in_range.to_bits() & !DROPPED_BITS)
}

fn apply_view(
    view: &CUDA_RESOURCE_VIEW_DESC,
    first: &Array,
    format: &mut Format,
    levels: &mut Vec<Level>,
) -> Result {
    if view.format != CUresourceViewFormat::CU_RES_VIEW_FORMAT_NONE {
        let seen = Format::of_view(view.format)?;
        valid(seen.texel_bytes() == format.texel_bytes())?;
        *format = seen;
    }
    let shape = first.shape.0;
    valid((view.width, view.height, view.depth) == (shape.Width, shape.Height, shape.Depth))?;
    let wanted = view.firstMipmapLevel as usize..=view.lastMipmapLevel as usize;
    *levels = levels
        .get(wanted)
        .filter(|kept| !kept.is_empty())
        .ok_or(Error::INVALID_VALUE)?
        .to_vec();
    if first.shape.has(CUDA_ARRAY3D_LAYERED) {
        let faces = if first.shape.has(CUDA_ARRAY3D_CUBEMAP) {
            6
        } else {
            1
        };
        valid(
            view.firstLayer <= view.lastLayer
                && (view.lastLayer as usize) < shape.Depth / faces as usize,
        )?;
        for level in levels {
            level.address += u64::from(view.firstLayer * faces)
                * u64::from(level.row_pitch)
                * u64::from(level.size[1]);
            level.size[2] = (view.lastLayer - view.firstLayer + 1) * faces;
        }
    }
    Ok(())
}
