//! Finds the PTX in whatever a program hands to the driver: PTX text, a fatbin, a cubin, or the
//! output of our own `cuLinkComplete`. No size in an image is trusted.
#![forbid(unsafe_code)]

pub mod advice;
mod bytes;
mod cubin;
mod extent;
mod fatbin;
mod file;
mod linked;
pub mod twin;

pub use extent::{Extent, extent};
pub use file::programs_in_file;
pub use linked::pack;

/// The largest image.
pub const MAX_IMAGE_BYTES: usize = 2 << 30;
/// The most that is unpacked from one image.
pub const MAX_UNPACKED_BYTES: usize = 512 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImageError {
    #[error("the image is not valid: {0}")]
    Invalid(String),
    #[error("{}", advice::about_missing_ptx(advice::Origin::Unknown, false))]
    NoPtx,
    #[error("the {what} passes the limit of {} MiB", limit >> 20)]
    TooLarge { what: &'static str, limit: usize },
}

impl ImageError {
    fn invalid(why: impl ToString) -> Self {
        Self::Invalid(why.to_string())
    }
}

type Result<T> = std::result::Result<T, ImageError>;

/// What an image is, told by its first four bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A [`Wrapper`].
    Wrapper,
    Fatbin,
    /// A cubin, or a host's executable, library or object file.
    Elf,
    /// What [`pack`] wrote.
    Linked,
    Text,
}

impl Kind {
    const MAGICS: [(Self, [u8; 4]); 4] = [
        (Self::Wrapper, 0x4662_43b1_u32.to_le_bytes()),
        (Self::Fatbin, fatbin::MAGIC),
        (Self::Elf, object::elf::ELFMAG),
        (Self::Linked, linked::MAGIC),
    ];

    pub fn of(image: &[u8]) -> Self {
        let mut magics = Self::MAGICS.into_iter();
        let found = magics.find(|(_, magic)| image.starts_with(magic));
        found.map_or(Self::Text, |(kind, _)| kind)
    }
}

/// What the CUDA runtime passes in place of a fatbin.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Wrapper {
    pub magic: u32,
    /// 1, or 2 after separate compilation.
    pub version: u32,
    pub fatbin: *const u8,
    /// In version 2, one fatbin for each object file and then a null. They hold the PTX.
    pub objects: *const *const u8,
}

/// The PTX of an image, as units to be linked together. There is at least one.
///
/// From a fatbin it takes the highest target that is not above `capability` (such as 86), else the
/// lowest above it.
pub fn ptx_units(image: &[u8], capability: u32) -> Result<Vec<String>> {
    match Kind::of(image) {
        Kind::Wrapper => Err(ImageError::invalid(
            "a fatbin wrapper only has meaning in the memory of its own program",
        )),
        Kind::Fatbin => fatbin::ptx_units(image, capability),
        Kind::Elf => cubin::ptx_units(image),
        Kind::Linked => linked::unpack(image),
        Kind::Text => {
            let text = bytes::until_nul(image);
            bytes::Budget::default().spend(text.len())?;
            Ok(vec![bytes::text(text.to_vec())])
        }
    }
}

/// Quicker than [`ptx_units`], which it foretells for all but damaged images.
pub fn has_ptx(image: &[u8]) -> bool {
    let is_listed = Kind::of(image) == Kind::Fatbin && fatbin::lists_ptx(image);
    is_listed || ptx_units(image, 0) != Err(ImageError::NoPtx)
}

pub fn is_only_link_time_ir(image: &[u8]) -> bool {
    Kind::of(image) == Kind::Fatbin && fatbin::is_only_link_time_ir(image)
}

/// The kernels that an image holds as NVIDIA machine code, sorted by name.
pub fn machine_code_kernels(image: &[u8]) -> Result<Vec<String>> {
    let mut names = match Kind::of(image) {
        Kind::Fatbin => fatbin::machine_code_kernels(image)?,
        Kind::Elf => cubin::kernels(image)?,
        Kind::Wrapper | Kind::Linked | Kind::Text => Vec::new(),
    };
    names.sort_unstable();
    names.dedup();
    Ok(names)
}
