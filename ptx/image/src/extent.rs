use crate::{ImageError, Kind, MAX_IMAGE_BYTES, Result, cubin, fatbin, linked};

/// What the first bytes of an image say of its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The image has at least this many bytes: ask again with those.
    AtLeast(usize),
    Exactly(usize),
    /// It is text, and ends at a NUL.
    UntilNul,
    /// It is a [`crate::Wrapper`], which points to the images.
    Wrapper,
}

/// Measures an image that came as a pointer with no length. Start with an empty `prefix`.
///
/// It never asks for a byte beyond the end of a well-formed image, even of an empty string.
pub fn extent(prefix: &[u8]) -> Result<Extent> {
    let undecided = |(_, magic): &(_, [u8; 4])| prefix.len() < 4 && magic.starts_with(prefix);
    if Kind::MAGICS.iter().any(undecided) {
        return Ok(Extent::AtLeast(prefix.len() + 1));
    }
    let extent = match Kind::of(prefix) {
        Kind::Wrapper => Extent::Wrapper,
        Kind::Text => Extent::UntilNul,
        Kind::Fatbin => from_header(prefix, fatbin::HEADER_BYTES, fatbin::length)?,
        Kind::Linked => from_header(prefix, linked::HEADER_BYTES, linked::length)?,
        Kind::Elf => cubin::extent(prefix)?,
    };
    match extent {
        Extent::AtLeast(bytes) | Extent::Exactly(bytes) if bytes > MAX_IMAGE_BYTES => {
            Err(ImageError::TooLarge {
                what: "image",
                limit: MAX_IMAGE_BYTES,
            })
        }
        _ => Ok(extent),
    }
}

fn from_header(prefix: &[u8], bytes: usize, length: fn(&[u8]) -> Result<usize>) -> Result<Extent> {
    if prefix.len() < bytes {
        return Ok(Extent::AtLeast(bytes));
    }
    length(prefix).map(Extent::Exactly)
}
