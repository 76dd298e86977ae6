//! Memory of Mesa's software drivers, which export it as a plain file.

use crate::ipc::Imported;
use backend_api::{Error, ExternalMemory, ImageLayout, Memory, Result};
use std::fs::File;
use std::os::unix::fs::{FileExt, FileTypeExt};

/// The file starts with its own size and the offset of the memory. That offset is also in the word
/// before the memory.
pub struct SoftwareMemory {
    file: File,
    start: u64,
}

impl SoftwareMemory {
    pub fn new(file: File, bytes: u64) -> Result<Self> {
        let found = file.metadata().map_err(|_| Error::InvalidValue)?;
        let kind = found.file_type();
        if kind.is_dir() || kind.is_fifo() || kind.is_socket() || kind.is_char_device() {
            return Err(Error::InvalidValue);
        }
        let word = |offset| {
            let mut word = [0; 8];
            file.read_exact_at(&mut word, offset).ok()?;
            Some(u64::from_ne_bytes(word))
        };
        let start = word(8)
            .filter(|&start| {
                word(0) == Some(found.len()) && start.checked_sub(8).and_then(word) == Some(start)
            })
            .ok_or(Error::Unsupported(
                "external memory from any driver but Mesa's lavapipe",
            ))?;
        if start.saturating_add(bytes) > found.len() {
            return Err(Error::InvalidValue);
        }
        Ok(Self { file, start })
    }
}

impl ExternalMemory for SoftwareMemory {
    fn map(&self, offset: u64, bytes: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Imported::of_file(
            &self.file,
            self.start + offset,
            bytes,
        )?))
    }

    fn image_layout(&self) -> Option<ImageLayout> {
        Some(ImageLayout::LLVMPIPE)
    }
}
