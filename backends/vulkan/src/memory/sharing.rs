//! Device memory that other processes can open, as Vulkan's opaque file descriptors.

use super::block::{Block, Pieces};
use super::buffer::Storage;
use super::external::Part;
use super::space::Space;
use ash::{khr, vk};
use backend_api::{Error, IpcHandle, Memory, Parcel, Result};
use std::fs::File;
use std::os::fd::FromRawFd;

impl Storage {
    pub fn parcel(&self, offset: u64, bytes: u64) -> Result<Parcel> {
        if !self.is_shareable {
            return Err(Error::Unsupported("sharing this memory between processes"));
        }
        let support = self.gpu.support;
        let which = vk::MemoryGetFdInfoKHR::default()
            .memory(self.handle)
            .handle_type(vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD);
        // SAFETY: the extension is enabled, and each call gives a new descriptor.
        let file = self.gpu.call("vkGetMemoryFdKHR", |device| unsafe {
            let extension = khr::external_memory_fd::Device::new(&support.loader.instance, device);
            extension
                .get_memory_fd(&which)
                .map(|it| File::from_raw_fd(it))
        })?;
        Ok(Parcel {
            file,
            device: support.v11.device_uuid,
            whole_bytes: self.bytes,
            offset,
            bytes,
        })
    }
}

/// The whole of the owner's block is mapped, as on NVIDIA's driver.
pub fn open_allocation(space: &'static Space, handle: &IpcHandle) -> Result<Box<dyn Memory>> {
    let parcel = Parcel::fetch(handle, space.gpu.support.v11.device_uuid)?;
    Ok(Box::new(Part {
        block: Block::external(space, &parcel.file, parcel.whole_bytes)?,
        offset: parcel.offset,
        bytes: parcel.bytes,
    }))
}

/// Vulkan can't tell the size of a file's memory, so the program gets a wrapper that does.
pub fn export_pieces(pieces: &Pieces) -> Result<File> {
    match &pieces.pieces[..] {
        [only] => only.parcel(0, only.bytes)?.wrap(),
        _ => Err(Error::Unsupported(
            "sharing more than 1 GiB under one handle",
        )),
    }
}

pub fn import_pieces(space: &Space, wrapper: &File) -> Result<Pieces> {
    let Parcel {
        file, whole_bytes, ..
    } = Parcel::unwrap(wrapper, space.gpu.support.v11.device_uuid)?;
    let needs = Pieces::needs(space)?;
    let pieces = vec![Storage::import_file(
        space.gpu,
        needs.size(whole_bytes),
        &file,
    )?];
    Ok(Pieces {
        pieces,
        _share: None,
    })
}
