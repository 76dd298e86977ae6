//! Reads a user's file and finds the CUDA programs in it.

use crate::pipeline::guarded;
use anyhow::{Context, Result, ensure};
use ptx_image::{ImageError, Kind};
use ptx_syntax::{Program, Unit};
use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use zluda_core::settings::SETTINGS;

pub const HELP: &str = "PTX, a fatbin, a cubin, an executable, a library or an object file";
pub const NO_CODE: &str = "it holds no CUDA code";

/// Above the largest CUDA libraries.
const MAX_FILE_BYTES: u64 = 8 << 30;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).context("cannot open it")?;
    let metadata = file.metadata()?;
    // A pipe or a device may never end.
    let limit = if metadata.is_file() {
        MAX_FILE_BYTES
    } else {
        ptx_image::MAX_UNPACKED_BYTES as u64
    };
    let too_large = || format!("it passes the limit of {} MiB", limit >> 20);
    ensure!(metadata.len() <= limit, too_large());
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(metadata.len() as usize + 1)?;
    file.take(limit + 1)
        .read_to_end(&mut bytes)
        .context("cannot read it")?;
    ensure!(bytes.len() as u64 <= limit, too_large());
    Ok(bytes)
}

/// Gives a file's programs one at a time, since together they may not fit in memory.
pub struct Programs<'a> {
    remaining: std::vec::IntoIter<Vec<&'a [u8]>>,
    with_ptx: HashSet<String>,
    with_machine_code: BTreeSet<String>,
}

impl<'a> Programs<'a> {
    /// `None` if the file holds no CUDA code.
    pub fn of(file: &'a [u8]) -> Option<Self> {
        let programs = ptx_image::programs_in_file(file);
        (!programs.is_empty()).then(|| Self::of_images(programs))
    }

    pub fn of_images(programs: Vec<Vec<&'a [u8]>>) -> Self {
        Self {
            remaining: programs.into_iter(),
            with_ptx: HashSet::new(),
            with_machine_code: BTreeSet::new(),
        }
    }

    /// The kernels that the programs so far hold only as NVIDIA machine code.
    pub fn kernels_without_ptx(&self) -> impl Iterator<Item = &String> {
        self.with_machine_code
            .iter()
            .filter(|&name| !self.with_ptx.contains(name))
    }

    fn load(&mut self, images: &[&[u8]]) -> Result<Program> {
        let mut units = Vec::new();
        for image in images {
            let texts = match ptx_image::ptx_units(image, SETTINGS.capability) {
                Err(ImageError::NoPtx) => {
                    self.with_machine_code
                        .extend(ptx_image::machine_code_kernels(image)?);
                    continue;
                }
                other => other?,
            };
            for text in texts {
                let unit = Arc::new(guarded(|| Unit::index(text))?);
                // As in the driver, PTX text (hand-written or from a JIT) is checked in full up front.
                if Kind::of(image) == Kind::Text {
                    guarded(|| ptx_lower::check(unit.clone()))?;
                }
                units.push(unit);
            }
        }
        let program = guarded(|| Program::link_partly(units))?;
        self.with_ptx
            .extend(program.kernels().iter().map(|kernel| kernel.name.clone()));
        Ok(program)
    }
}

impl Iterator for Programs<'_> {
    type Item = Result<Program>;

    fn next(&mut self) -> Option<Self::Item> {
        let images = self.remaining.next()?;
        Some(self.load(&images))
    }
}

/// Tells binaries and CUDA images from documents and data, by their first bytes.
pub fn may_hold_code(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(8).read_to_end(&mut start));
    read.is_err() // Reading it again reports why.
        || Kind::of(&start) != Kind::Text
        || start.starts_with(b"MZ")
        || start.starts_with(b"!<arch>")
        || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ptx"))
}
