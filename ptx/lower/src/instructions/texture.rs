//! Texture instructions. They work out coordinates, and leave the rest to the system's sampler.

use super::half::to_nearest;
use crate::kernel::{Callee, Textures};
use crate::operand::{Fit, pack};
use crate::statement::Statement;
use crate::system::{Image, Routine, Sampler};
use ptx_abi::texture::{Shape, flag, offset};
use ptx_ir::{Approximation, Expr, Op, Sign, Type};
use ptx_numeric::Format;
use ptx_syntax::Result;
use ptx_syntax::ast::{DataType, Operand};

#[derive(Clone, Copy)]
pub struct Geometry {
    pub dimensions: usize,
    pub layered: bool,
    pub cube: bool,
}

/// The operands in brackets, taken apart.
pub struct Lookup<'a> {
    pub image: Image<'a>,
    pub geometry: Geometry,
    pub layer: Expr<'a>,
    pub sample: Option<Expr<'a>>,
    pub coordinates: Vec<Expr<'a>>,
}

pub fn lookup<'a>(s: &Statement<'a, '_>, index: usize, ty: DataType) -> Result<Lookup<'a>> {
    let name = s.needs_one_of(&[
        "1d", "2d", "3d", "a1d", "a2d", "cube", "acube", "2dms", "a2dms",
    ])?;
    let (layered, cube) = (name.starts_with('a'), name.ends_with("cube"));
    let dimensions = if name.contains('1') {
        1
    } else if name.contains('2') {
        2
    } else {
        3
    };
    let (object, list) = match s.operand(index)? {
        Operand::Address(parts) if let [object, Operand::List(list)] = &parts[..] => {
            (object, &list[..])
        }
        Operand::Address(parts) if let [object, _] = &parts[..] => (object, &parts[1..]),
        _ => return Err(s.unknown("an operand other than `[object, coordinates]`")),
    };
    let has_sample = name.ends_with("ms");
    s.require(
        !has_sample || (s.opcode(), ty) == ("tex", DataType::S32),
        "only `tex` with `.s32` coordinates takes a sample's number",
    )?;
    let first = usize::from(has_sample) + usize::from(layered);
    s.require(list.len() >= first + dimensions, "a coordinate is missing")?;
    let coordinates = list[first..][..dimensions]
        .iter()
        .map(|item| s.read(item, ty, Fit::Exact))
        .collect::<Result<_>>()?;
    let layer = if layered {
        s.read(&list[first - 1], DataType::U32, Fit::Exact)?
    } else {
        s.b.i32(0)
    };
    let sample = has_sample.then(|| s.read(&list[0], DataType::U32, Fit::Exact));
    let image = Image(s.read(object, DataType::B64, Fit::Exact)?);
    Ok(Lookup {
        image,
        geometry: Geometry {
            dimensions,
            layered,
            cube,
        },
        layer,
        sample: sample.transpose()?,
        coordinates,
    })
}

/// The face that a direction points at, and a function that takes any vector to that face's plane.
fn cube_face<'a>(
    direction: &[Expr<'a>],
) -> (Expr<'a>, impl Fn(&[Expr<'a>]) -> [Expr<'a>; 2] + use<'a>) {
    let [x, y, z] = [0, 1, 2].map(|axis| direction[axis]);
    let on_z = !z.abs().below(x.abs()) & !z.abs().below(y.abs());
    let on_y = !on_z & !y.abs().below(x.abs());
    let major = on_z.select(z, on_y.select(y, x));
    let (negative, scale) = (major.is_negative(), major.like(0.5) / major.abs());
    let face =
        on_z.select(x.builder.i32(4), on_y.select(x.builder.i32(2), 0)) + negative.to(Type::I32);
    let project = move |v: &[Expr<'a>]| {
        let signed = |value: Expr<'a>| negative.select(-value, value);
        [
            on_z.select(signed(v[0]), on_y.select(v[0], signed(-v[2]))) * scale,
            on_y.select(signed(v[2]), -v[1]) * scale,
        ]
    };
    (face, project)
}

/// A vector with one element for each dimension, which may be padded.
fn per_dimension<'a>(
    s: &Statement<'a, '_>,
    index: usize,
    dimensions: usize,
    ty: DataType,
) -> Result<Vec<Expr<'a>>> {
    let operand = s.operand(index)?;
    let length = if let Operand::List(items) = operand {
        items.len().max(dimensions)
    } else {
        dimensions
    };
    Ok(s.read_vector(operand, length, ty, Fit::Exact)?[..dimensions].to_vec())
}

/// The mipmap level at which a step of either gradient is one texel.
fn level_of<'a>(image: Image<'a>, gradients: &[Vec<Expr<'a>>]) -> Expr<'a> {
    let b = image.0.builder;
    let length = |gradient: &Vec<Expr<'a>>| {
        gradient
            .iter()
            .zip(0..)
            .fold(b.float(Type::F32, 0.0), |sum, (&step, axis)| {
                let size = image
                    .size(b.i32(0), axis)
                    .convert(Op::IntToFloat(Sign::Unsigned), Type::F32);
                let texels = image
                    .has(flag::NORMALIZED_COORDINATES)
                    .select(step * size, step);
                texels.fma(texels, sum)
            })
    };
    length(&gradients[0])
        .binary(Op::FloatMax, length(&gradients[1]))
        .approximate(Approximation::Log2)
        * 0.5
}

/// Whether the device's own instruction serves this fetch.
fn is_native<'a>(textures: Textures, sampler: Sampler, image: Image<'a>) -> Expr<'a> {
    let b = image.0.builder;
    let is_native = match textures {
        Textures::Software => return b.bool(false),
        Textures::Either => image.has(flag::NATIVE),
        Textures::Native => b.bool(true),
    };
    // Linear memory has no image, yet programs do read it with `tex1D`.
    let may_lack_image = sampler.dimensions == 1 && !sampler.layered && !sampler.reads_buffer();
    match may_lack_image {
        true => is_native & !image.has(flag::BUFFER),
        false => is_native,
    }
}

/// Calls the native or the software sampler, and gives the four channels.
fn fetch<'a>(
    s: &Statement<'a, '_>,
    sampler: Sampler,
    is_native: Expr<'a>,
    arguments: &[Expr<'a>],
) -> [Expr<'a>; 4] {
    let b = s.b;
    let channels = [(); 4].map(|()| b.add_variable(Type::I32));
    let call = |routine| {
        let callee = s.function.context.function_id(Callee::System(routine));
        let call = b.effect(Op::Call(callee), arguments);
        for (index, &channel) in channels.iter().enumerate() {
            b.set(channel, call.result(index, Type::I32));
        }
        b.bool(true)
    };
    b.choose(
        is_native,
        || call(Routine::SampleNatively(sampler)),
        || call(Routine::Sample(sampler)),
    );
    channels.map(|channel| b.get(channel))
}

pub fn sample(s: &Statement<'_, '_>) -> Result<()> {
    let b = s.b;
    let gather = if s.opcode() == "tld4" {
        s.choice(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)])
    } else {
        None
    };
    s.require(
        gather.is_some() == (s.opcode() == "tld4"),
        "it needs a component",
    )?;
    let (mipmap, length) = (s.one_of(&["base", "level", "grad"]), s.vector_length());
    let (to, from) = (s.ty("u32 s32 f32 f16 f16x2")?, s.ty("s32 f32")?);
    s.require(length * to.count as usize == 4, "it gives four values")?;
    let Lookup {
        image,
        geometry,
        mut layer,
        sample,
        mut coordinates,
    } = lookup(s, 1, from)?;
    let gradient = |index| per_dimension(s, index, geometry.dimensions, DataType::F32);
    let mut gradients = if mipmap == Some("grad") {
        vec![gradient(2)?, gradient(3)?]
    } else {
        Vec::new()
    };
    if geometry.cube {
        s.require(from == DataType::F32, "a cube map takes float coordinates")?;
        let (face, project) = cube_face(&coordinates);
        coordinates = project(&coordinates)
            .map(|coordinate| coordinate + 0.5)
            .to_vec();
        gradients
            .iter_mut()
            .for_each(|gradient| *gradient = project(gradient).to_vec());
        layer = layer.min(image.size(b.i32(0), 2) / 6 - 1, Sign::Unsigned) * 6 + face;
    }
    let (level, next) = match mipmap {
        Some("grad") => (level_of(image, &gradients), 4),
        Some("level") if from == DataType::S32 => (
            s.source(2, from)?
                .convert(Op::IntToFloat(Sign::Signed), Type::F32),
            3,
        ),
        Some("level") => (s.source(2, from)?, 3),
        _ => (b.float(Type::F32, 0.0), 2),
    };
    let dimensions = coordinates.len();
    let has_offsets = matches!(s.syntax.operands.get(next), Some(Operand::List(_)));
    let offsets = if has_offsets {
        per_dimension(s, next, dimensions, DataType::S32)?
    } else {
        vec![b.i32(0); dimensions]
    };
    let depth = next + usize::from(has_offsets);
    if s.operand_count() > depth {
        // CUDA can't turn the comparison on for a texture, so the hardware ignores the depth.
        s.source(depth, DataType::F32)?;
    }
    // CUDA's textures have one sample. Any other reads as zero.
    let exists = sample.map_or(b.bool(true), |sample| sample.equals(0));
    let sampler = Sampler {
        dimensions: dimensions as u32,
        integer_coordinates: from == DataType::S32,
        float_result: !to.is_integer(),
        mipmapped: matches!(mipmap, Some("level" | "grad")),
        cube: geometry.cube,
        layered: geometry.layered || geometry.cube,
        gather,
    };
    let textures = match offsets.iter().all(|it| it.as_constant() == Some(0)) {
        true => s.function.context.textures,
        false => Textures::Software,
    };
    let arguments = [vec![image.0, layer, level], coordinates, offsets].concat();
    let texel = fetch(s, sampler, is_native(textures, sampler, image), &arguments);
    let channel = |index: usize| exists.select(texel[index], 0);
    let channels = [0, 1, 2, 3].map(|index| {
        if to.bits == 16 {
            to_nearest(Format::F16, channel(index).cast(Type::F32))
        } else {
            channel(index)
        }
    });
    let (values, resident) = s.destinations()?;
    s.put(resident, b.bool(true))?;
    s.write_vector(
        values,
        &channels
            .chunks(to.count as usize)
            .map(pack)
            .collect::<Vec<_>>(),
        to,
        Fit::Exact,
    )
}

pub fn query(s: &Statement<'_, '_>) -> Result<()> {
    s.ty("b32")?;
    let image = Image(
        s.location(s.operand(1)?)
            .and_then(|_| match s.operand(1)? {
                Operand::Address(parts) => s.read(&parts[0], DataType::B64, Fit::Exact),
                other => s.read(other, DataType::B64, Fit::Exact),
            })?,
    );
    let last = image.word(offset::LEVEL_COUNT) - 1;
    let level = if s.flag("level") {
        s.source(2, DataType::U32)?.min(last, Sign::Unsigned)
    } else {
        s.b.i32(0)
    };
    let asked = s.take(Some).ok_or_else(|| s.missing("a property"))?;
    let (is_surface, slices) = (s.opcode() == "suq", image.size(level, 2));
    let is = |shape: Shape| image.word(offset::SHAPE).equals(shape as u32);
    s.result(match asked {
        "width" => image.size(level, 0),
        // NVIDIA gives the layers as the next dimension, and mostly 0 for one that is missing.
        "height" => image
            .size(level, 1)
            .unless(is(Shape::Lines), slices)
            .unless(is(Shape::Line), u32::from(!is_surface)),
        "depth" if is_surface => {
            slices.unless(is(Shape::Line) | is(Shape::Lines) | is(Shape::Plane), 0)
        }
        "depth" => is(Shape::Slices).select(slices, is(Shape::Cubes).select(slices / 6, 0)),
        "array_size" => slices,
        "num_mipmap_levels" => last + 1,
        "num_samples" => s.b.i32(1),
        "normalized_coords" => image.has(flag::NORMALIZED_COORDINATES).to(Type::I32),
        "filter_mode" => image.has(flag::LINEAR_FILTER).to(Type::I32),
        _ => return Err(s.unsupported(format!("the property `.{asked}`"))),
    })
}

/// CUDA's objects carry no type, so NVIDIA's assembler answers "no" for all of them.
pub fn is_type(s: &Statement<'_, '_>) -> Result<()> {
    s.needs_one_of(&["texref", "samplerref", "surfref"])?;
    s.source(1, DataType::B64)?;
    s.result(s.b.bool(false))
}
