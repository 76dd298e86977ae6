//! What an ELF file tells the dynamic loader. Only its headers are read, since it may be gigabytes long.

use object::elf::{DT_RPATH, DT_RUNPATH, DT_SONAME, DT_STRTAB, FileHeader64, PT_LOAD};
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{Endianness, ReadCache, ReadRef};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Dynamic {
    pub soname: Option<OsString>,
    /// The folders that are searched even before `LD_LIBRARY_PATH`.
    pub rpath: Vec<PathBuf>,
}

impl Dynamic {
    /// `None` unless it is a dynamically linked file of 64 bits.
    pub fn read(path: &Path) -> Option<Self> {
        let length = path.metadata().ok().filter(|it| it.is_file())?.len();
        let file = &ReadCache::new(File::open(path).ok()?);
        let header = FileHeader64::<Endianness>::parse(file).ok()?;
        let endian = header.endian().ok()?;
        let segments = header.program_headers(endian, file).ok()?;
        let entries = (segments.iter()).find_map(|it| it.dynamic(endian, file).ok().flatten())?;
        let value = |tag| {
            let entry = entries.iter().find(|it| it.tag32(endian) == Some(tag))?;
            Some(entry.d_val(endian))
        };
        let address = value(DT_STRTAB)?;
        let mut loaded = segments.iter().filter(|it| it.p_type(endian) == PT_LOAD);
        let strings = loaded.find_map(|segment| {
            let within = address.checked_sub(segment.p_vaddr(endian))?;
            (within < segment.p_filesz(endian)).then_some(())?;
            within.checked_add(segment.p_offset(endian))
        })?;
        let text = |tag| {
            let start = strings.checked_add(value(tag)?)?;
            let bytes = file.read_bytes_at_until(start..length, 0).ok()?;
            Some(OsStr::from_bytes(bytes))
        };
        let rpath = text(DT_RPATH).filter(|_| value(DT_RUNPATH).is_none());
        let folders = rpath.iter().flat_map(std::env::split_paths);
        Some(Self {
            soname: text(DT_SONAME).map(OsStr::to_owned),
            rpath: folders.flat_map(|folder| expand(folder, path)).collect(),
        })
    }
}

/// The loader follows links to find a program's own folder, but not a library's. So this gives both.
fn expand(folder: PathBuf, file: &Path) -> Vec<PathBuf> {
    let mut origins = ["$ORIGIN", "${ORIGIN}"].iter();
    let Some(rest) = origins.find_map(|origin| folder.strip_prefix(origin).ok()) else {
        return vec![folder];
    };
    let files = file.canonicalize().into_iter().chain([file.into()]);
    files.map(|file| file.with_file_name(rest)).collect()
}
