//! Cubins: ELF files of NVIDIA machine code. Those built with `-lineinfo` or `-G` keep their PTX.

use crate::bytes::{Budget, text};
use crate::{Extent, ImageError, Result};
use object::LittleEndian as LE;
use object::elf::{FileHeader64, STT_FUNC};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};

type Header = FileHeader64<LE>;

const MACHINE_CUDA: u16 = 190;
/// A linked cubin has one for each unit, with a numeric suffix.
const PTX_SECTION: &[u8] = b".nv_debug_ptx_txt";
/// The bit of a symbol's `st_other` that marks a kernel.
const ENTRY: u8 = 0x10;

impl From<object::Error> for ImageError {
    fn from(error: object::Error) -> Self {
        Self::invalid(error)
    }
}

pub fn is_cubin(elf: &[u8]) -> bool {
    header(elf).is_ok()
}

pub fn sections(elf: &[u8]) -> Result<SectionTable<'_, Header>> {
    Ok(Header::parse(elf)?.sections(LE, elf)?)
}

/// A section's name, read no further than `prefix`, since hostile names may be huge and shared.
pub fn is_named(
    elf: &[u8],
    section: &<Header as FileHeader>::SectionHeader,
    prefix: &[u8],
) -> bool {
    let name = || {
        let header = Header::parse(elf).ok()?;
        let index = header.shstrndx(LE, elf).ok()? as usize;
        let names = header.section_headers(LE, elf).ok()?.get(index)?;
        names
            .data(LE, elf)
            .ok()?
            .get(section.sh_name(LE) as usize..)
    };
    name().is_some_and(|name| name.starts_with(prefix))
}

pub fn extent(prefix: &[u8]) -> Result<Extent> {
    if prefix.len() < size_of::<Header>() {
        return Ok(Extent::AtLeast(size_of::<Header>()));
    }
    let header = header(prefix)?;
    let end =
        |offset: u64, size| usize::try_from(offset.saturating_add(size)).unwrap_or(usize::MAX);
    let table = |offset, count: u16, size: u16| end(offset, u64::from(count) * u64::from(size));
    // With very many sections, the count is 0 here and the first section's header has it.
    let section_count = header.e_shnum(LE).max(1);
    let mut tables = table(header.e_shoff(LE), section_count, header.e_shentsize(LE))
        .max(table(
            header.e_phoff(LE),
            header.e_phnum(LE),
            header.e_phentsize(LE),
        ))
        .max(size_of::<Header>());
    if prefix.len() >= tables {
        let bytes =
            (header.shnum(LE, prefix)? as u64).saturating_mul(header.e_shentsize(LE).into());
        tables = tables.max(end(header.e_shoff(LE), bytes));
    }
    if prefix.len() < tables {
        return Ok(Extent::AtLeast(tables));
    }
    // Sections of NVIDIA's own types can have a size and no bytes, as those of shared memory do.
    let sections = header.section_headers(LE, prefix)?.iter();
    let standard = sections.filter(|section| section.sh_type(LE) < object::elf::SHT_LOOS);
    let ranges = standard.filter_map(|section| section.file_range(LE));
    let ends = ranges.map(|(offset, size)| end(offset, size));
    Ok(Extent::Exactly(ends.fold(tables, usize::max)))
}

pub fn ptx_units(cubin: &[u8]) -> Result<Vec<String>> {
    header(cubin)?;
    let mut budget = Budget::default();
    let mut units = Vec::new();
    for section in sections(cubin)?.iter() {
        if is_named(cubin, section, PTX_SECTION) {
            let lines = section.data(LE, cubin)?;
            budget.spend(lines.len())?;
            let with_newlines = lines.iter().map(|&b| if b == 0 { b'\n' } else { b });
            units.extend(modules(&text(with_newlines.collect())).map(String::from));
        }
    }
    if units.is_empty() {
        return Err(ImageError::NoPtx);
    }
    Ok(units)
}

/// The linker may put the text of several modules in one section.
fn modules(text: &str) -> impl Iterator<Item = &str> {
    let later = text.match_indices("\n.version").map(|(at, _)| at + 1);
    let first = text.find(".version").unwrap_or(0);
    let ends = later.filter(move |&at| at > first).chain([text.len()]);
    ends.scan(0, |start, end| {
        Some(&text[std::mem::replace(start, end)..end])
    })
}

pub fn kernels(cubin: &[u8]) -> Result<Vec<String>> {
    header(cubin)?;
    let symbols = sections(cubin)?.symbols(LE, cubin, object::elf::SHT_SYMTAB)?;
    let mut budget = Budget::default();
    let is_kernel = |symbol: &&object::elf::Sym64<LE>| {
        symbol.st_type() == STT_FUNC && symbol.st_other() & ENTRY != 0 && !symbol.is_undefined(LE)
    };
    let names = symbols.iter().filter(is_kernel).map(|symbol| {
        let name = symbols.symbol_name(LE, symbol)?;
        budget.spend(name.len())?;
        Ok(text(name.to_vec()))
    });
    names.collect()
}

fn header(cubin: &[u8]) -> Result<&Header> {
    let header = Header::parse(cubin)?;
    if header.e_machine(LE) != MACHINE_CUDA {
        return Err(ImageError::invalid("it is an ELF file, but not a cubin"));
    }
    Ok(header)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_section_is_split_before_each_later_version() {
        let split = |text| Vec::from_iter(super::modules(text));
        assert_eq!(
            split("\n\n.version 9.0\na\n.version 8.0\nb"),
            ["\n\n.version 9.0\na\n", ".version 8.0\nb"]
        );
        assert_eq!(split(".version 9.0\na"), [".version 9.0\na"]);
    }
}
