//! Allocations that other processes map. Exporting one moves its pages into a file in memory.

use crate::mapping::{self, Mapping, READ_WRITE, memory_file, system_error};
use crate::memory::SLACK;
use backend_api::{Error, IpcHandle, Memory, Result};
use parking_lot::Mutex;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};

/// What holds an allocation's pages once they are exported.
#[derive(Default)]
pub struct Export(Mutex<Option<File>>);

impl Export {
    pub fn handle(&self, pages: &Mapping, offset: u64, bytes: u64) -> Result<IpcHandle> {
        let mut slot = self.0.lock();
        let file = match &mut *slot {
            Some(file) => file,
            empty => empty.insert(move_to_file(pages)?),
        };
        let inode = file.metadata().map_err(system_error)?.ino();
        let words = [
            HANDLE_FORMAT,
            std::process::id().into(),
            file.as_raw_fd() as u64,
            inode,
            offset,
            bytes,
            0,
            0,
        ];
        Ok(std::array::from_fn(|byte| {
            words[byte / 8].to_le_bytes()[byte % 8]
        }))
    }
}

fn move_to_file(pages: &Mapping) -> Result<File> {
    let Mapping { start, bytes } = *pages;
    let file = memory_file(c"zluda-ipc", bytes)?;
    // SAFETY: the pages are ours, and the driver exports only memory that no work uses.
    unsafe {
        file.write_all_at(
            std::slice::from_raw_parts(start as *const u8, bytes as usize),
            0,
        )
        .map_err(system_error)?;
        mapping::replace(start, bytes, READ_WRITE, Some(&file))?;
    }
    Ok(file)
}

/// A handle is this, the process, its file descriptor, the file's inode, an offset and a size.
const HANDLE_FORMAT: u64 = u64::from_le_bytes(*b"zludcpu1");

pub struct Imported {
    pages: Mapping,
    offset: u64,
    bytes: u64,
}

impl Imported {
    pub fn new(handle: &IpcHandle) -> Result<Self> {
        let words: Vec<_> = handle
            .as_chunks()
            .0
            .iter()
            .map(|&word| u64::from_le_bytes(word))
            .collect();
        let [HANDLE_FORMAT, process, descriptor, inode, offset, bytes, ..] = words[..] else {
            return Err(Error::InvalidValue);
        };
        let path = format!("/proc/{process}/fd/{descriptor}");
        // The descriptor of a stale handle may be anything by now.
        let found = fs::metadata(&path)
            .ok()
            .filter(|found| found.is_file() && found.ino() == inode);
        found.ok_or(Error::InvalidValue)?;
        let file = File::options()
            .read(true)
            .write(true)
            .open(path)
            .map_err(|_| Error::InvalidValue)?;
        Self::of_file(&file, offset, bytes)
    }

    pub fn of_file(file: &File, offset: u64, bytes: u64) -> Result<Self> {
        let size = file.metadata().map_err(system_error)?.len();
        if offset.saturating_add(bytes) > size {
            return Err(Error::InvalidValue);
        }
        let pages = Mapping::new(size + SLACK, 1, 0, READ_WRITE)?;
        // SAFETY: the pages are new.
        unsafe { mapping::replace(pages.start, size, READ_WRITE, Some(file)) }?;
        Ok(Self {
            pages,
            offset,
            bytes,
        })
    }
}

// SAFETY: `of_file` checked that the bytes lie in the file, which is mapped until this is dropped.
unsafe impl Memory for Imported {
    fn address(&self) -> u64 {
        self.pages.start + self.offset
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn host_address(&self) -> Option<u64> {
        Some(self.address())
    }
}
