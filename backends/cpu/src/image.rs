//! Maps a kernel's shared object without the system's dynamic linker, whose cost for each library grows
//! with their number. A kernel imports nothing and has no variables, so all of it can be read-only.

use crate::mapping::{self, LARGEST_PAGE, Mapping, READ_EXECUTE, READ_WRITE};
use object::elf::{PF_W, PT_GNU_RELRO, PT_LOAD, R_AARCH64_RELATIVE, R_X86_64_RELATIVE};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags};

const RELATIVE: RelocationFlags = RelocationFlags::Elf {
    r_type: match cfg!(target_arch = "x86_64") {
        true => R_X86_64_RELATIVE,
        false => R_AARCH64_RELATIVE,
    },
};

/// The pages, and the addresses of these symbols. `None` for an object that needs more than this does.
pub fn map<const N: usize>(code: &[u8], symbols: [&str; N]) -> Option<(Mapping, [u64; N])> {
    let file = ElfFile64::<Endianness>::parse(code).ok()?;
    let image = lay_out(&file)?;
    let alignment = file.sections().map(|section| section.align()).max()?;
    let alignment =
        Some(alignment.max(1)).filter(|&it| it.is_power_of_two() && it <= LARGEST_PAGE)?;
    let pages = Mapping::new(image.len() as u64, alignment, 0, READ_WRITE).ok()?;
    // SAFETY: the pages are new, and at least so long.
    let memory = unsafe { std::slice::from_raw_parts_mut(pages.start as *mut u8, image.len()) };
    memory.copy_from_slice(&image);
    for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let word = memory.get_mut(offset as usize..)?.first_chunk_mut();
        *word.filter(|_| relocation.flags() == RELATIVE)? =
            (pages.start.wrapping_add_signed(relocation.addend())).to_ne_bytes();
    }
    // With one protection, neighbouring kernels count as one of the process's 65,530 mappings.
    // SAFETY: the pages are ours.
    unsafe { mapping::protect(pages.start, pages.bytes, READ_EXECUTE) }.ok()?;
    let find = |name| file.dynamic_symbols().find(|it| it.name() == Ok(name));
    let addresses = symbols.map(|name| Some(pages.start + find(name)?.address()));
    (!addresses.contains(&None)).then(|| (pages, addresses.map(Option::unwrap_or_default)))
}

/// The segments at their offsets.
fn lay_out(file: &ElfFile64<'_>) -> Option<Vec<u8>> {
    let (order, headers) = (file.endian(), file.elf_program_headers());
    let of_kind = |kind| headers.iter().filter(move |it| it.p_type(order) == kind);
    let mut image = Vec::new();
    for segment in of_kind(PT_LOAD) {
        let (start, bytes) = (segment.p_vaddr(order), segment.p_memsz(order));
        let is_constant = segment.p_flags(order) & PF_W == 0
            || of_kind(PT_GNU_RELRO)
                .any(|it| it.p_vaddr(order) == start && it.p_memsz(order) >= bytes);
        if !is_constant || start < image.len() as u64 {
            return None;
        }
        image.resize(start as usize, 0);
        image.extend(segment.data(order, file.data()).ok()?);
        image.resize((start + bytes) as usize, 0);
    }
    Some(image)
}
