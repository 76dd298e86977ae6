//! Several PTX units in one image: what `cuLinkComplete` gives. Programs store these on disk.
//!
//! The header is the magic number, a `u32` version and a `u64` count of all bytes. Each unit then
//! has a `u64` length and its text. Numbers are little-endian.

use crate::bytes::{Budget, number, slice, text};
use crate::{ImageError, Result};

pub const MAGIC: [u8; 4] = *b"\x7fPTX";
pub const HEADER_BYTES: usize = 16;
const VERSION: u32 = 1;

/// An image from which [`crate::ptx_units`] gives these units back.
pub fn pack(units: &[impl AsRef<str>]) -> Vec<u8> {
    let units = units.iter().map(|unit| unit.as_ref().as_bytes());
    let length = HEADER_BYTES + units.clone().map(|unit| 8 + unit.len()).sum::<usize>();
    let mut image = Vec::with_capacity(length);
    image.extend(MAGIC);
    image.extend(VERSION.to_le_bytes());
    image.extend((length as u64).to_le_bytes());
    for unit in units {
        image.extend((unit.len() as u64).to_le_bytes());
        image.extend(unit);
    }
    image
}

pub fn length(image: &[u8]) -> Result<usize> {
    if number::<4>(image, 4)? != VERSION as usize {
        return Err(ImageError::invalid(
            "another version of this driver linked it. Clear the program's own cache of kernels",
        ));
    }
    Ok(number::<8>(image, 8)?.max(HEADER_BYTES))
}

pub fn unpack(image: &[u8]) -> Result<Vec<String>> {
    let mut rest = &slice(image, 0, length(image)?)?[HEADER_BYTES..];
    Budget::default().spend(rest.len())?;
    let mut units = Vec::new();
    while !rest.is_empty() {
        let unit = slice(rest, 8, number::<8>(rest, 0)?)?;
        units.push(text(unit.to_vec()));
        rest = &rest[8 + unit.len()..];
    }
    if units.is_empty() {
        return Err(ImageError::invalid("nothing was linked into it"));
    }
    Ok(units)
}
