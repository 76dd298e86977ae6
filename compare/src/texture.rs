//! A texture or surface object, in a form that no device's texture unit has a part in.

use crate::{Description, require};
use ptx_abi::texture::{self as abi, AddressMode, ChannelKind, Descriptor, Shape, flag};
use serde::{Deserialize, Serialize};
use std::io;

// A saved number is a place in one of these lists.
const SHAPES: [Shape; 6] = {
    use Shape::*;
    [Line, Lines, Plane, Slices, Cube, Cubes]
};
const KINDS: [ChannelKind; 3] = {
    use ChannelKind::*;
    [Unsigned, Signed, Float]
};
const MODES: [AddressMode; 4] = {
    use AddressMode::*;
    [Wrap, Clamp, Mirror, Border]
};
/// Above the driver's limits, and low enough for any texture unit's fields.
const MOST_TEXELS: [u32; 3] = [1 << 28, 1 << 16, 1 << 15];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Texture {
    /// What the program passes to kernels.
    pub object: u64,
    pub is_surface: bool,
    shape: usize,
    is_layered: bool,
    kind: usize,
    channel_bytes: u32,
    channels: u32,
    flags: u32,
    address_modes: [usize; 3],
    border: [u32; 4],
    /// The bits of the bias, the lowest level and the highest.
    level_choice: [u32; 3],
    pub(crate) levels: Vec<Level>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Level {
    pub address: u64,
    row_pitch: u32,
    size: [u32; 3],
}

/// From a level's first texel to the end of its last.
pub fn level_bytes(texture: &Descriptor, level: &abi::Level) -> u64 {
    let [width, height, depth] = level.size.map(u64::from);
    let row = width * u64::from(texture.channel_bytes * texture.channels);
    (height * depth - 1) * u64::from(level.row_pitch) + row
}

fn place<T: PartialEq>(list: &[T], item: T) -> usize {
    list.iter().take_while(|it| **it != item).count()
}

impl Texture {
    pub fn new(object: u64, is_surface: bool, it: &Descriptor) -> Self {
        let level = |level: &abi::Level| Level {
            address: level.address,
            row_pitch: level.row_pitch,
            size: level.size,
        };
        Self {
            object,
            is_surface,
            shape: place(&SHAPES, it.shape),
            is_layered: it.is_layered,
            kind: place(&KINDS, it.kind),
            channel_bytes: it.channel_bytes,
            channels: it.channels,
            flags: it.flags,
            address_modes: it.address_modes.map(|mode| place(&MODES, mode)),
            border: it.border,
            level_choice: [it.level_bias, it.min_level, it.max_level].map(f32::to_bits),
            levels: it.levels.iter().map(level).collect(),
        }
    }

    /// With its texels at the addresses that `moved` gives. It must have been checked.
    pub fn descriptor(&self, moved: impl Fn(u64) -> u64) -> Descriptor {
        let [level_bias, min_level, max_level] = self.level_choice.map(f32::from_bits);
        let level = |level: &Level| abi::Level {
            address: moved(level.address),
            row_pitch: level.row_pitch,
            size: level.size,
        };
        Descriptor {
            shape: SHAPES[self.shape],
            is_layered: self.is_layered,
            kind: KINDS[self.kind],
            channel_bytes: self.channel_bytes,
            channels: self.channels,
            flags: self.flags,
            address_modes: self.address_modes.map(|mode| MODES[mode]),
            border: self.border,
            level_bias,
            min_level,
            max_level,
            levels: self.levels.iter().map(level).collect(),
            native: None,
        }
    }

    /// A texture unit reads what no checker sees, so every texel has to lie in saved memory.
    pub(crate) fn check(&self, launch: &Description) -> io::Result<()> {
        let has_size =
            |it: &Level| (0..3).all(|axis| (1..=MOST_TEXELS[axis]).contains(&it.size[axis]));
        let is_known = self.shape < SHAPES.len()
            && self.kind < KINDS.len()
            && self.address_modes.iter().all(|&mode| mode < MODES.len())
            && matches!((self.channel_bytes, self.channels), (1 | 2 | 4, 1 | 2 | 4))
            && self.flags < flag::NATIVE
            && (1..=abi::MAX_LEVELS).contains(&self.levels.len())
            && self.levels.iter().all(has_size);
        require(is_known, "a texture has a format that does not exist")?;
        let descriptor = self.descriptor(|address| address);
        let is_cube = matches!(descriptor.shape, Shape::Cube | Shape::Cubes);
        let fits = |level: &abi::Level| {
            let [width, height, depth] = level.size;
            let row = u64::from(width) * u64::from(self.channel_bytes * self.channels);
            let has_rows = height * depth == 1 || u64::from(level.row_pitch) >= row;
            let has_faces = !is_cube || depth.is_multiple_of(6);
            let room = |index: usize| launch.regions[index].end() - level.address;
            has_rows
                && has_faces
                && launch.region_at(level.address).map_or(0, room)
                    >= level_bytes(&descriptor, level)
        };
        let all_fit = descriptor.levels.iter().all(fits);
        require(all_fit, "a texture lies outside its memory")
    }
}
