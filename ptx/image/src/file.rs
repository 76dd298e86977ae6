//! The images in a file of any kind.

use crate::bytes::until_nul;
use crate::{Kind, cubin, fatbin};
use object::LittleEndian as LE;
use object::read::elf::SectionHeader;
use std::ops::Range;

/// Holds a fatbin for each object file that was compiled with `-rdc=true`.
const RELOCATABLE_SECTION: &[u8] = b"__nv_relfatbin\0";

/// The programs in a file, each as the images whose PTX is linked together.
///
/// The file may be an image itself, or an executable, library, object file or archive of any
/// system. A binary file with no CUDA code gives nothing.
pub fn programs_in_file(file: &[u8]) -> Vec<Vec<&[u8]>> {
    let is_one_image = match Kind::of(file) {
        Kind::Linked => true,
        Kind::Elf => cubin::is_cubin(file),
        // More fatbins may follow the first, but a damaged one must be reported.
        Kind::Fatbin => fatbin::length(file).is_err() || !fatbin::has_first_entry(file),
        Kind::Text => file[until_nul(file).len()..].iter().all(|&byte| byte == 0),
        Kind::Wrapper => false,
    };
    if is_one_image {
        return vec![vec![file]];
    }
    let relocatable = relocatable_section(file).unwrap_or_default();
    let (linked, whole): (Vec<_>, _) =
        fatbins(file).partition(|at| relocatable.contains(&at.start));
    let linked: Vec<_> = linked.into_iter().map(|at| &file[at]).collect();
    let programs = whole.into_iter().map(|at| vec![&file[at]]).chain([linked]);
    programs.filter(|images| !images.is_empty()).collect()
}

/// A fatbin that the end of the file cuts short is listed too, so that reading it reports that.
fn fatbins(file: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut covered = 0;
    memchr::memmem::find_iter(file, &fatbin::MAGIC).filter_map(move |start| {
        let rest = &file[start..];
        let length = fatbin::length(rest).ok()?;
        (start >= covered && fatbin::has_first_entry(rest)).then(|| {
            covered = start + length.min(rest.len());
            start..covered
        })
    })
}

fn relocatable_section(file: &[u8]) -> Option<Range<usize>> {
    let mut sections = cubin::sections(file).ok()?.iter();
    let section = sections.find(|section| cubin::is_named(file, section, RELOCATABLE_SECTION))?;
    let (offset, size) = section.file_range(LE)?;
    Some(offset as usize..offset.saturating_add(size) as usize)
}
