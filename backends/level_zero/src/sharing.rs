//! Memory that other processes can open.

use crate::device::Gpu;
use crate::error::OrBackend;
use crate::physical::Pages;
use backend_api::{Error, IpcHandle, LentFile, Memory, Parcel, Result};
use level_zero::{Buffer, PhysicalMemory};
use std::fs::File;
use std::os::fd::BorrowedFd;

/// `file` is one that the driver keeps open.
pub fn parcel(gpu: &Gpu, file: level_zero::Result<i32>, bytes: u64) -> Result<Parcel> {
    // SAFETY: the caller has the memory, for which the driver keeps the file.
    let copy = unsafe { BorrowedFd::borrow_raw(file.or_backend()?) }.try_clone_to_owned();
    Ok(Parcel {
        file: copy
            .map_err(|error| Error::System(error.to_string()))?
            .into(),
        device: gpu.info.uuid,
        whole_bytes: bytes,
        offset: 0,
        bytes,
    })
}

pub struct Opened {
    buffer: Buffer<'static, u8>,
}

impl Opened {
    pub fn new(gpu: &'static Gpu, handle: &IpcHandle) -> Result<Self> {
        let parcel = Parcel::fetch(handle, gpu.info.uuid)?;
        let (file, bytes) = (LentFile::new(&parcel.file)?, parcel.bytes as usize);
        // SAFETY: the owner has stated the device and the size.
        let buffer =
            unsafe { Buffer::open(&gpu.platform.context, gpu.device, file.descriptor(), bytes) };
        Ok(Self {
            buffer: buffer.or_backend()?,
        })
    }
}

// SAFETY: it gives no host address.
unsafe impl Memory for Opened {
    fn address(&self) -> u64 {
        self.buffer.as_ffi() as u64
    }

    fn bytes(&self) -> u64 {
        self.buffer.bytes() as u64
    }

    fn host_address(&self) -> Option<u64> {
        None
    }
}

pub fn open_pages(gpu: &'static Gpu, wrapper: &File) -> Result<Pages> {
    let parcel = Parcel::unwrap(wrapper, gpu.info.uuid)?;
    let (file, context) = (LentFile::new(&parcel.file)?, &gpu.platform.context);
    // SAFETY: the owner has stated the device and the size.
    let memory = unsafe {
        PhysicalMemory::open(
            context,
            gpu.device,
            parcel.bytes as usize,
            file.descriptor(),
        )
    };
    Ok(Pages::of(gpu, memory.or_backend()?, parcel.bytes, None))
}
