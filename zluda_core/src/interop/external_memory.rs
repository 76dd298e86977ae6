//! Memory that Vulkan has exported, and the buffers and arrays in it.

use crate::context::Context;
use crate::error::{OrCuda, unsupported};
use crate::handle::object;
use crate::memory::map::{Allocation, Origin};
use crate::stream::capture;
use crate::texture::{MipmappedArray, Shape};
use crate::{Handle, Object, Result, valid};
use backend_api::{Memory, MemoryKind};
use std::fs::File;
use std::sync::Arc;

pub struct ExternalMemory {
    handle: Handle,
    context: Arc<Context>,
    bytes: u64,
    memory: Box<dyn backend_api::ExternalMemory>,
}
object!(ExternalMemory, INVALID_HANDLE);

impl ExternalMemory {
    pub fn import(file: File, bytes: u64, dedicated: bool) -> Result<Arc<Self>> {
        let context = Context::current()?;
        valid(bytes > 0)?;
        let memory = context
            .device
            .backend
            .import_external(file, bytes, dedicated)
            .or_cuda()?;
        let imported = Self::table().insert(|handle| Self {
            handle,
            context,
            bytes,
            memory,
        })?;
        imported.context.own(&*imported);
        Ok(imported)
    }

    /// Its buffers and arrays stay until they are freed.
    pub fn destroy(&self) -> Result {
        self.context.disown(self.handle)
    }

    fn map(&self, offset: u64, bytes: u64) -> Result<Box<dyn Memory>> {
        self.context.check()?;
        capture::refuse_unsafe_call()?;
        valid(
            bytes > 0
                && offset
                    .checked_add(bytes)
                    .is_some_and(|end| end <= self.bytes),
        )?;
        self.memory.map(offset, bytes).or_cuda()
    }

    pub fn buffer(&self, offset: u64, bytes: u64) -> Result<u64> {
        let memory = self.map(offset, bytes)?;
        let allocation = Allocation::of(
            memory,
            bytes,
            MemoryKind::Device,
            &self.context,
            Origin::External,
        );
        Ok(allocation.insert().address)
    }

    pub fn mipmap(&self, offset: u64, shape: Shape, levels: u32) -> Result<Arc<MipmappedArray>> {
        let layout = (self.memory.image_layout())
            .ok_or_else(|| unsupported("images in the external memory of a GPU"))?;
        valid(offset.is_multiple_of(layout.row_alignment))?;
        MipmappedArray::external(self.context.clone(), shape, levels, layout, |bytes| {
            self.map(offset, bytes)
        })
    }
}
