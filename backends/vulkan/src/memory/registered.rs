//! The program's own memory. Kernels find it at another address.

use super::block::Block;
use super::host;
use super::space::{Listing, Located, Space, USER_SPACE_END};
use backend_api::{Error, Memory, Result};

pub struct Registered {
    on_host: Listing,
    on_device: Listing,
    bytes: u64,
    #[cfg(target_os = "linux")]
    _mirror: Option<super::mirror::Mirror>,
    _block: Block,
}

impl Registered {
    pub fn new(space: &'static Space, address: u64, bytes: u64) -> Result<Self> {
        let support = space.gpu.support;
        let page = match support.imports_host_memory() {
            true => support.import_alignment,
            false => host::page_bytes(),
        };
        let before = address % page;
        let whole = (before + bytes).next_multiple_of(page);
        if !host::is_mapped(address, bytes) || space.locate(address).is_some() {
            return Err(Error::InvalidValue);
        }
        // SAFETY: a program must keep memory for as long as it is registered.
        let make = || unsafe { Block::imported(space, address - before, whole) };
        // A software device gives two registrations in one page the same addresses.
        let imported = match support.is_software() {
            _ if !support.imports_host_memory() => Err(Error::Unsupported("registering memory")),
            true => make(),
            false => Block::claimed(space, make),
        };
        #[cfg(not(target_os = "linux"))]
        let block = imported?;
        // Linux's `amdgpu` imports no pages of a file.
        #[cfg(target_os = "linux")]
        let (block, mirror) = match imported {
            Err(Error::Unsupported(_) | Error::InvalidValue) => {
                let (block, mapping) = Block::mapped(space, whole)?;
                // SAFETY: as above, and the block is dropped last.
                let mirror =
                    unsafe { super::mirror::Mirror::new(address, mapping + before, bytes) }?;
                (block, Some(mirror))
            }
            imported => (imported?, None),
        };
        if block.address >= USER_SPACE_END {
            return Err(Error::Unsupported(
                "registering memory at so low an address",
            ));
        }
        let span = Located {
            bytes,
            ..block.span(space, true).skip(before)
        };
        Ok(Self {
            on_host: space.list(address, span),
            on_device: space.list(block.address + before, span),
            bytes,
            #[cfg(target_os = "linux")]
            _mirror: mirror,
            _block: block,
        })
    }
}

// SAFETY: a program must keep memory for as long as it is registered.
unsafe impl Memory for Registered {
    fn address(&self) -> u64 {
        self.on_device.address
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn host_address(&self) -> Option<u64> {
        Some(self.on_host.address)
    }
}
