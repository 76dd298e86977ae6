//! CUDA's virtual memory. A reservation is a sparse buffer.

use super::block::{Block, GRANULE, Pieces};
#[cfg(target_os = "linux")]
use super::host_pieces::{HostPieces, View};
use crate::device::Shared;
use ash::vk;
use backend_api::{Access, Error, Physical, Result, VirtualMemory, downcast};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;

pub struct Reservations {
    shared: &'static Shared,
    /// By the address that the program was given.
    blocks: Mutex<BTreeMap<u64, Arc<Block>>>,
    /// By the mapping's address.
    #[cfg(target_os = "linux")]
    host_views: Mutex<BTreeMap<u64, View>>,
}

impl Reservations {
    pub fn new(shared: &'static Shared) -> Self {
        Self {
            shared,
            blocks: Mutex::default(),
            #[cfg(target_os = "linux")]
            host_views: Mutex::default(),
        }
    }

    fn holding(&self, address: u64) -> Result<Arc<Block>> {
        let blocks = self.blocks.lock();
        let found = blocks.range(..=address).next_back();
        Ok(found.ok_or(Error::InvalidValue)?.1.clone())
    }
}

impl Physical for Pieces {
    fn bytes(&self) -> u64 {
        Pieces::bytes(self)
    }

    #[cfg(target_os = "linux")]
    fn export(&self) -> Result<std::fs::File> {
        super::sharing::export_pieces(self)
    }
}

impl VirtualMemory for Reservations {
    fn granularity(&self) -> u64 {
        GRANULE
    }

    fn is_shareable(&self) -> bool {
        self.shared.gpu.shares_sparse_memory
    }

    #[cfg(target_os = "linux")]
    fn import(&self, file: std::fs::File) -> Result<Box<dyn Physical>> {
        Ok(Box::new(super::sharing::import_pieces(
            self.shared.space,
            &file,
        )?))
    }

    fn reserve(&self, bytes: u64, alignment: u64, _hint: u64) -> Result<u64> {
        let alignment = alignment.max(GRANULE);
        let block = Block::sparse(self.shared.space, bytes.saturating_add(alignment))?;
        // Only whole pages of the buffer can be bound.
        if !block.address.is_multiple_of(block.buffer.needs().alignment) {
            return Err(Error::Unsupported("aligned reservations of addresses"));
        }
        let address = block.address.next_multiple_of(alignment);
        self.blocks.lock().insert(address, Arc::new(block));
        Ok(address)
    }

    fn release(&self, address: u64, _bytes: u64) -> Result<()> {
        let block = self.blocks.lock().remove(&address);
        block.map(drop).ok_or(Error::InvalidValue)
    }

    fn create(&self, bytes: u64, shareable: bool) -> Result<Box<dyn Physical>> {
        let Shared { pools, space, .. } = self.shared;
        Ok(Box::new(
            pools.with_room(|| Pieces::new(space, bytes, shareable))?,
        ))
    }

    #[cfg(target_os = "linux")]
    fn has_host_memory(&self) -> bool {
        HostPieces::are_possible(self.shared.space)
    }

    #[cfg(target_os = "linux")]
    fn create_on_host(&self, bytes: u64, shareable: bool) -> Result<Box<dyn Physical>> {
        backend_api::refuse_sharing_host_memory(shareable)?;
        let Shared { pools, space, .. } = self.shared;
        Ok(Box::new(pools.with_room(|| HostPieces::new(space, bytes))?))
    }

    fn map(&self, address: u64, bytes: u64, memory: &dyn Physical) -> Result<()> {
        let block = self.holding(address)?;
        #[cfg(target_os = "linux")]
        if let Ok(memory) = downcast::<HostPieces>(memory) {
            // SAFETY: the block has claimed these addresses, and the driver maps only into unused ones.
            let view = unsafe { memory.show_at(address) }?;
            memory
                .pieces
                .bind(&block.buffer, address - block.address, bytes)?;
            self.host_views.lock().insert(address, view);
            return Ok(());
        }
        downcast::<Pieces>(memory)?.bind(&block.buffer, address - block.address, bytes)
    }

    fn unmap(&self, address: u64, bytes: u64) -> Result<()> {
        let block = self.holding(address)?;
        #[cfg(target_os = "linux")]
        self.host_views.lock().remove(&address);
        let nothing = vk::SparseMemoryBind::default()
            .resource_offset(address - block.address)
            .size(bytes);
        block.buffer.bind_sparse(&[nothing])
    }

    /// Vulkan has no protection: what is mapped can be read and written.
    fn set_access(&self, _address: u64, _bytes: u64, _access: Access) -> Result<()> {
        Ok(())
    }
}
