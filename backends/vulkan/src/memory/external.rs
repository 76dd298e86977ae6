//! Memory that the program's own Vulkan device has exported as a file descriptor.

use super::block::Block;
use super::space::Space;
use ash::khr;
use backend_api::{Error, ExternalMemory, ImageLayout, Memory, Result};
use std::fs::File;

pub struct Exported {
    space: &'static Space,
    file: File,
    bytes: u64,
}

impl Exported {
    pub fn new(space: &'static Space, file: File, bytes: u64, dedicated: bool) -> Result<Self> {
        let support = space.gpu.support;
        if !support.extensions.contains(&khr::external_memory_fd::NAME) {
            return Err(Error::Unsupported("external memory"));
        }
        // An import would have to describe the very buffer or image, which CUDA is not told.
        if dedicated && !support.is_software() {
            return Err(Error::Unsupported("dedicated external memory"));
        }
        let memory = Self { space, file, bytes };
        memory.map(0, bytes)?;
        Ok(memory)
    }
}

impl ExternalMemory for Exported {
    fn map(&self, offset: u64, bytes: u64) -> Result<Box<dyn Memory>> {
        let block = Block::external(self.space, &self.file, self.bytes)?;
        Ok(Box::new(Part {
            block,
            offset,
            bytes,
        }))
    }

    fn image_layout(&self) -> Option<ImageLayout> {
        let is_lavapipe = self.space.gpu.support.is_lavapipe();
        is_lavapipe.then_some(ImageLayout::LLVMPIPE)
    }
}

pub(super) struct Part {
    pub block: Block,
    pub offset: u64,
    pub bytes: u64,
}

// SAFETY: it gives no host address.
unsafe impl Memory for Part {
    fn address(&self) -> u64 {
        self.block.address + self.offset
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn host_address(&self) -> Option<u64> {
        None
    }
}
