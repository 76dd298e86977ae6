//! The runtime's description of a texel, and the driver's.

use crate::prelude::*;
use {CUarray_format as Format, cudaChannelFormatKind as Kind};

/// Formats whose number of channels is given apart, with a channel's bits.
const PLAIN: [(Kind, i32, Format); 8] = [
    (
        Kind::cudaChannelFormatKindUnsigned,
        8,
        Format::CU_AD_FORMAT_UNSIGNED_INT8,
    ),
    (
        Kind::cudaChannelFormatKindUnsigned,
        16,
        Format::CU_AD_FORMAT_UNSIGNED_INT16,
    ),
    (
        Kind::cudaChannelFormatKindUnsigned,
        32,
        Format::CU_AD_FORMAT_UNSIGNED_INT32,
    ),
    (
        Kind::cudaChannelFormatKindSigned,
        8,
        Format::CU_AD_FORMAT_SIGNED_INT8,
    ),
    (
        Kind::cudaChannelFormatKindSigned,
        16,
        Format::CU_AD_FORMAT_SIGNED_INT16,
    ),
    (
        Kind::cudaChannelFormatKindSigned,
        32,
        Format::CU_AD_FORMAT_SIGNED_INT32,
    ),
    (
        Kind::cudaChannelFormatKindFloat,
        16,
        Format::CU_AD_FORMAT_HALF,
    ),
    (
        Kind::cudaChannelFormatKindFloat,
        32,
        Format::CU_AD_FORMAT_FLOAT,
    ),
];

/// Both APIs list the normalised formats in one order, and likewise the compressed ones.
fn all() -> impl Iterator<Item = (Kind, i32, Format)> {
    let run = |kind: Kind, format: Format, count, bits: fn(u32) -> i32| {
        (0..count).map(move |at| (Kind(kind.0 + at), bits(at), Format(format.0 + at)))
    };
    let normalised = run(
        Kind::cudaChannelFormatKindUnsignedNormalized8X1,
        Format::CU_AD_FORMAT_UNORM_INT8X1,
        12,
        |at| 8 << (at / 3 % 2),
    );
    let compressed = run(
        Kind::cudaChannelFormatKindUnsignedBlockCompressed1,
        Format::CU_AD_FORMAT_BC1_UNORM,
        14,
        |at| 8 << u32::from(at / 2 == 5),
    );
    PLAIN.into_iter().chain(normalised).chain(compressed)
}

/// The format, and the number of channels.
pub fn for_driver(texel: cudaChannelFormatDesc) -> Result<(Format, u32)> {
    let bits = [texel.x, texel.y, texel.z, texel.w];
    let channels = bits.iter().take_while(|&&it| it == texel.x).count();
    let found = all().find(|&(kind, bits, _)| (kind, bits) == (texel.f, texel.x));
    let found = found.filter(|_| bits[channels..].iter().all(|&it| it == 0));
    let (.., format) = found.ok_or(code(cudaError::cudaErrorInvalidChannelDescriptor))?;
    Ok((format, channels as u32))
}

pub fn for_runtime(format: Format, channels: u32) -> Result<cudaChannelFormatDesc> {
    let found = all().find(|it| it.2 == format);
    let (f, bits, _) = found.ok_or(code(cudaError::cudaErrorInvalidChannelDescriptor))?;
    let [x, y, z, w] = [0, 1, 2, 3].map(|channel| if channel < channels { bits } else { 0 });
    Ok(cudaChannelFormatDesc { x, y, z, w, f })
}

pub fn describe(array: CUarray) -> Result<CUDA_ARRAY3D_DESCRIPTOR> {
    // SAFETY: it writes one description.
    answer(|found| unsafe { ready()?.cuArray3DGetDescriptor_v2(found, array) })
}

pub fn texel_bytes(array: CUarray) -> Result<usize> {
    let array = describe(array)?;
    Ok(for_runtime(array.Format, array.NumChannels)?.x as usize / 8 * array.NumChannels as usize)
}

#[test]
fn a_texel_keeps_its_description() {
    let texel = |[x, y, z, w]: [i32; 4], f| cudaChannelFormatDesc { x, y, z, w, f };
    let signed = Kind::cudaChannelFormatKindSignedNormalized16X2;
    assert_eq!(
        for_driver(texel([16, 16, 0, 0], signed)),
        Ok((Format::CU_AD_FORMAT_SNORM_INT16X2, 2))
    );
    let back = for_runtime(Format::CU_AD_FORMAT_BC6H_SF16, 3).unwrap();
    assert_eq!(
        (back.z, back.w, back.f),
        (16, 0, Kind::cudaChannelFormatKindSignedBlockCompressed6H)
    );
    assert!(for_driver(texel([32, 0, 32, 0], Kind::cudaChannelFormatKindFloat)).is_err());
}
