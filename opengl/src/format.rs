//! The internal formats that CUDA takes, and how to move their texels unchanged.

use crate::names::*;
use cuda_types::CUarray_format as Cuda;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub cuda: Cuda,
    pub channels: u32,
    pub(crate) texel_bytes: usize,
    pub(crate) internal: u32,
    /// The `format` and `type` of a transfer.
    pub(crate) order: u32,
    pub(crate) element: u32,
}

/// For the suffixes 8, 16, 16F, 32F, 8UI, 16UI, 32UI, 8I, 16I and 32I: the type, and its bytes.
const ELEMENTS: [(Cuda, u32, usize); 10] = [
    (Cuda::CU_AD_FORMAT_UNSIGNED_INT8, UNSIGNED_BYTE, 1),
    (Cuda::CU_AD_FORMAT_UNSIGNED_INT16, UNSIGNED_SHORT, 2),
    (Cuda::CU_AD_FORMAT_HALF, HALF_FLOAT, 2),
    (Cuda::CU_AD_FORMAT_FLOAT, FLOAT, 4),
    (Cuda::CU_AD_FORMAT_UNSIGNED_INT8, UNSIGNED_BYTE, 1),
    (Cuda::CU_AD_FORMAT_UNSIGNED_INT16, UNSIGNED_SHORT, 2),
    (Cuda::CU_AD_FORMAT_UNSIGNED_INT32, UNSIGNED_INT, 4),
    (Cuda::CU_AD_FORMAT_SIGNED_INT8, BYTE, 1),
    (Cuda::CU_AD_FORMAT_SIGNED_INT16, SHORT, 2),
    (Cuda::CU_AD_FORMAT_SIGNED_INT32, INT, 4),
];
const FIRST_INTEGER: usize = 4;

struct Family {
    /// The format without a suffix, which has 8 bits.
    bare: u32,
    channels: u32,
    /// For fractions and floats, and for integers.
    transfer: [u32; 2],
    /// In the order of [`ELEMENTS`].
    sized: [u32; 10],
}

const FAMILIES: [Family; 7] = [
    Family {
        bare: RED,
        channels: 1,
        transfer: [RED, RED_INTEGER],
        sized: [
            0x8229, 0x822A, 0x822D, 0x822E, 0x8232, 0x8234, 0x8236, 0x8231, 0x8233, 0x8235,
        ],
    },
    Family {
        bare: RG,
        channels: 2,
        transfer: [RG, RG_INTEGER],
        sized: [
            0x822B, 0x822C, 0x822F, 0x8230, 0x8238, 0x823A, 0x823C, 0x8237, 0x8239, 0x823B,
        ],
    },
    Family {
        bare: RGBA,
        channels: 4,
        transfer: [RGBA, RGBA_INTEGER],
        sized: [
            0x8058, 0x805B, 0x881A, 0x8814, 0x8D7C, 0x8D76, 0x8D70, 0x8D8E, 0x8D88, 0x8D82,
        ],
    },
    Family {
        bare: ALPHA,
        channels: 1,
        transfer: [ALPHA, ALPHA_INTEGER],
        sized: [
            0x803C, 0x803E, 0x881C, 0x8816, 0x8D7E, 0x8D78, 0x8D72, 0x8D90, 0x8D8A, 0x8D84,
        ],
    },
    Family {
        bare: LUMINANCE,
        channels: 1,
        transfer: [RED, RED_INTEGER],
        sized: [
            0x8040, 0x8042, 0x881E, 0x8818, 0x8D80, 0x8D7A, 0x8D74, 0x8D92, 0x8D8C, 0x8D86,
        ],
    },
    Family {
        bare: INTENSITY,
        channels: 1,
        transfer: [RED, RED_INTEGER],
        sized: [
            0x804B, 0x804D, 0x881D, 0x8817, 0x8D7F, 0x8D79, 0x8D73, 0x8D91, 0x8D8B, 0x8D85,
        ],
    },
    Family {
        bare: LUMINANCE_ALPHA,
        channels: 2,
        transfer: [LUMINANCE_ALPHA, LUMINANCE_ALPHA_INTEGER_EXT],
        sized: [
            0x8045, 0x8048, 0x881F, 0x8819, 0x8D81, 0x8D7B, 0x8D75, 0x8D93, 0x8D8D, 0x8D87,
        ],
    },
];

impl Format {
    pub(crate) fn of(internal: u32) -> Option<Self> {
        let plain = match internal {
            // OpenGL 1.0 names a format by its count of channels.
            1 => LUMINANCE,
            2 => LUMINANCE_ALPHA,
            4 | SRGB8_ALPHA8 => RGBA,
            other => other,
        };
        FAMILIES.iter().find_map(|family| {
            let sized = family.sized.iter().position(|&format| format == plain);
            let index = sized.or((family.bare == plain).then_some(0))?;
            let (cuda, element, bytes) = ELEMENTS[index];
            Some(Self {
                cuda,
                channels: family.channels,
                texel_bytes: bytes * family.channels as usize,
                internal,
                order: family.transfer[usize::from(index >= FIRST_INTEGER)],
                element,
            })
        })
    }
}
