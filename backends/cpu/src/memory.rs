//! Allocations. Each has pages of its own, so a kernel that overruns one spares the program's heap.

use crate::mapping::{self, Mapping, READ_WRITE, memory_file, page_bytes, system_error};
use backend_api::{Budget, Error, IpcHandle, Memory, Result, Share};
use parking_lot::Mutex;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const HUGE_PAGE: u64 = 2 << 20;
/// Large arrays start this much further into their first huge page each, or the same index of all of
/// them would compete for one set of the caches. NVIDIA's start on a page, and programs rely on that.
const STAGGER: u64 = 4096;
const STAGGER_STEPS: u64 = 16;
/// On a GPU, reading a little past the end of an array goes unnoticed, and programs do it.
const SLACK: u64 = 1024;

pub struct Allocation {
    pages: Mapping,
    offset: u64,
    share: Share,
    /// What holds the pages once they are exported.
    file: Mutex<Option<File>>,
}

impl Allocation {
    pub fn new(bytes: u64, budget: &Arc<Budget>) -> Result<Self> {
        static LARGE_ONES: AtomicU64 = AtomicU64::new(0);
        let share = budget.take(bytes)?;
        let large = bytes >= HUGE_PAGE;
        let offset = if large {
            LARGE_ONES.fetch_add(1, Relaxed) % STAGGER_STEPS * STAGGER
        } else {
            0
        };
        let pages = Mapping::new(
            offset + bytes + SLACK,
            if large { HUGE_PAGE } else { 1 },
            0,
            READ_WRITE,
        )?;
        if large {
            // SAFETY: it is only advice, about our own pages.
            unsafe { libc::madvise(pages.start as _, pages.bytes as usize, libc::MADV_HUGEPAGE) };
        }
        Ok(Self {
            pages,
            offset,
            share,
            file: Mutex::default(),
        })
    }

    fn move_to_file(&self) -> Result<File> {
        let Mapping { start, bytes } = self.pages;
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
}

// SAFETY: the bytes lie in the pages, which are mapped until it is dropped.
unsafe impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.pages.start + self.offset
    }

    fn bytes(&self) -> u64 {
        self.share.bytes()
    }

    fn host_address(&self) -> Option<u64> {
        Some(self.address())
    }

    fn export(&self) -> Result<IpcHandle> {
        let mut slot = self.file.lock();
        let file = match &mut *slot {
            Some(file) => file,
            empty => empty.insert(self.move_to_file()?),
        };
        let inode = file.metadata().map_err(system_error)?.ino();
        let words = [
            HANDLE_FORMAT,
            std::process::id().into(),
            file.as_raw_fd() as u64,
            inode,
            self.offset,
            self.bytes(),
            0,
            0,
        ];
        Ok(std::array::from_fn(|byte| {
            words[byte / 8].to_le_bytes()[byte % 8]
        }))
    }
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

/// Kernels reach all of the program's memory, so there is nothing to pin.
pub struct Registered {
    address: u64,
    bytes: u64,
}

impl Registered {
    pub fn new(address: u64, bytes: u64) -> Result<Self> {
        let before = address % page_bytes();
        // SAFETY: with this flag it only checks that the pages are mapped.
        match unsafe {
            libc::msync(
                (address - before) as _,
                bytes.saturating_add(before) as usize,
                libc::MS_ASYNC,
            )
        } {
            0 => Ok(Self { address, bytes }),
            _ => Err(Error::InvalidValue),
        }
    }
}

// SAFETY: a program must keep memory for as long as it is registered.
unsafe impl Memory for Registered {
    fn address(&self) -> u64 {
        self.address
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn host_address(&self) -> Option<u64> {
        Some(self.address)
    }
}
