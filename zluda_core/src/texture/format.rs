//! What a texel is made of.

use crate::error::unsupported;
use crate::{Error, Result, valid};
use cuda_types::{CUarray_format as F, CUresourceViewFormat as View};
use ptx_abi::texture::ChannelKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub cuda: F,
    pub channels: u32,
    pub(super) kind: ChannelKind,
    pub(super) channel_bytes: u32,
    /// The format itself says that integers are read as fractions.
    pub(super) normalized: bool,
}

/// In the order of `CUresourceViewFormat`, which has each with 1, 2 and 4 channels.
const PLAIN: [(F, ChannelKind, u32); 8] = [
    (F::CU_AD_FORMAT_UNSIGNED_INT8, ChannelKind::Unsigned, 1),
    (F::CU_AD_FORMAT_SIGNED_INT8, ChannelKind::Signed, 1),
    (F::CU_AD_FORMAT_UNSIGNED_INT16, ChannelKind::Unsigned, 2),
    (F::CU_AD_FORMAT_SIGNED_INT16, ChannelKind::Signed, 2),
    (F::CU_AD_FORMAT_UNSIGNED_INT32, ChannelKind::Unsigned, 4),
    (F::CU_AD_FORMAT_SIGNED_INT32, ChannelKind::Signed, 4),
    (F::CU_AD_FORMAT_HALF, ChannelKind::Float, 2),
    (F::CU_AD_FORMAT_FLOAT, ChannelKind::Float, 4),
];

/// From `CU_AD_FORMAT_UNORM_INT8X1` on, likewise.
const NORMALIZED: [(ChannelKind, u32); 4] = [
    (ChannelKind::Unsigned, 1),
    (ChannelKind::Unsigned, 2),
    (ChannelKind::Signed, 1),
    (ChannelKind::Signed, 2),
];

impl Format {
    pub fn new(cuda: F, channels: u32) -> Result<Self> {
        if let Some(&(_, kind, channel_bytes)) = PLAIN.iter().find(|plain| plain.0 == cuda) {
            valid(matches!(channels, 1 | 2 | 4))?;
            return Ok(Self {
                cuda,
                channels,
                kind,
                channel_bytes,
                normalized: false,
            });
        }
        let index = cuda.0.wrapping_sub(F::CU_AD_FORMAT_UNORM_INT8X1.0);
        if let Some(&(kind, channel_bytes)) = NORMALIZED.get(index as usize / 3) {
            valid(channels == 1 << (index % 3))?;
            return Ok(Self {
                cuda,
                channels,
                kind,
                channel_bytes,
                normalized: true,
            });
        }
        let compressed_or_video =
            F::CU_AD_FORMAT_BC1_UNORM.0..=F::CU_AD_FORMAT_YUV444_16bit_SemiPlanar.0;
        valid(compressed_or_video.contains(&cuda.0) || cuda == F::CU_AD_FORMAT_UNORM_INT_101010_2)?;
        Err(unsupported("block-compressed and packed texture formats"))
    }

    pub(super) fn of_view(view: View) -> Result<Self> {
        valid(view.0 <= View::CU_RES_VIEW_FORMAT_UNSIGNED_BC7.0)?;
        let index = view.0.checked_sub(1).ok_or(Error::INVALID_VALUE)?;
        let plain = PLAIN
            .get(index as usize / 3)
            .map_or(F::CU_AD_FORMAT_BC1_UNORM, |plain| plain.0);
        Self::new(plain, 1 << (index % 3))
    }

    /// For a video format with a plane of luma and one of chroma: the format of a sample, and how
    /// many rows of luma share one of chroma.
    pub(super) fn planar(cuda: F) -> Option<(F, u64)> {
        match cuda {
            F::CU_AD_FORMAT_NV12 => Some((F::CU_AD_FORMAT_UNSIGNED_INT8, 2)),
            F::CU_AD_FORMAT_NV16 => Some((F::CU_AD_FORMAT_UNSIGNED_INT8, 1)),
            F::CU_AD_FORMAT_P010 | F::CU_AD_FORMAT_P016 => {
                Some((F::CU_AD_FORMAT_UNSIGNED_INT16, 2))
            }
            F::CU_AD_FORMAT_P210 | F::CU_AD_FORMAT_P216 => {
                Some((F::CU_AD_FORMAT_UNSIGNED_INT16, 1))
            }
            _ => None,
        }
    }

    pub fn texel_bytes(self) -> u64 {
        (self.channels * self.channel_bytes).into()
    }
}
