//! A block is a buffer, the memory behind it, and its range of the process's addresses.

use super::buffer::{Buffer, Kind, Storage};
use super::host::{self, Claim, Pages};
use super::space::{Listing, Located, Space, USER_SPACE_END};
use ash::vk;
use backend_api::{Error, Result, Share};

/// The size of a block is a multiple of this, and so of every size of page.
pub const GRANULE: u64 = 2 << 20;
/// Every device can allocate this much at once.
const PIECE: u64 = 1 << 30;
/// How often a buffer is made again because the process has something at its address.
const ATTEMPTS: usize = 8;

/// Dropped in the order of its fields: the addresses are free before Vulkan can reuse them.
pub struct Block {
    listing: Option<Listing>,
    claim: Option<Claim>,
    #[cfg(target_os = "linux")]
    moved: Option<super::remap::Moved>,
    placed: Option<Storage>,
    pub buffer: Buffer,
    pub storage: Option<Storage>,
    pieces: Option<Pieces>,
    pages: Option<Pages>,
    share: Option<Share>,
    /// As programs see it.
    pub address: u64,
}

/// Memory for a sparse buffer.
pub struct Pieces {
    pub pieces: Vec<Storage>,
    /// Imported memory is on its maker's budget.
    pub _share: Option<Share>,
}

impl Pieces {
    pub fn new(space: &'static Space, bytes: u64, is_shareable: bool) -> Result<Self> {
        let _share = Some(space.budget.take(bytes)?);
        let made = Self::made_by(space, bytes, |needs| match is_shareable {
            true => Storage::shareable(space.gpu, needs),
            false => Storage::allocate(space.gpu, needs, false),
        })?;
        Ok(Self { _share, ..made })
    }

    pub fn needs(space: &Space) -> Result<vk::MemoryRequirements> {
        Ok(Buffer::new(space.gpu, Kind::Sparse, GRANULE)?.needs())
    }

    pub fn made_by(
        space: &Space,
        bytes: u64,
        allocate: impl Fn(vk::MemoryRequirements) -> Result<Storage>,
    ) -> Result<Self> {
        let needs = Self::needs(space)?;
        let piece = |start| allocate(needs.size(PIECE.min(bytes - start)));
        let pieces = (0..bytes).step_by(PIECE as usize).map(piece);
        Ok(Self {
            pieces: pieces.collect::<Result<_>>()?,
            _share: None,
        })
    }

    pub fn bytes(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.bytes).sum()
    }

    /// Puts the first `bytes` at an offset of a sparse buffer.
    pub fn bind(&self, buffer: &Buffer, offset: u64, bytes: u64) -> Result<()> {
        let starts = (0..bytes).step_by(PIECE as usize);
        let binds = starts.zip(&self.pieces).map(|(start, piece)| {
            vk::SparseMemoryBind::default()
                .resource_offset(offset + start)
                .size(piece.bytes.min(bytes - start))
                .memory(piece.handle)
        });
        buffer.bind_sparse(&binds.collect::<Vec<_>>())
    }
}

impl Block {
    pub fn on_device(space: &'static Space, bytes: u64, is_shareable: bool) -> Result<Self> {
        let share = space.budget.take(bytes)?;
        let shareable = || Self::claimed(space, || Self::shareable(space, bytes)).ok();
        let plain = || Self::claimed(space, || Self::plain(space, bytes, false));
        // A driver may need a file descriptor for it, of which a process has few.
        let mut block = (is_shareable && space.gpu.shares_memory)
            .then(shareable)
            .flatten()
            .map_or_else(plain, Ok)?;
        block.share = Some(share);
        Ok(block.listed(space, false))
    }

    /// Addresses with nothing behind them yet.
    pub fn sparse(space: &'static Space, bytes: u64) -> Result<Self> {
        let make = || {
            Ok(Self::of(
                space,
                Buffer::new(space.gpu, Kind::Sparse, bytes)?,
            ))
        };
        Ok(Self::claimed(space, make)?.listed(space, false))
    }

    /// A part of device memory that outlives the block.
    pub fn within(
        space: &'static Space,
        storage: &Storage,
        offset: u64,
        bytes: u64,
    ) -> Result<Self> {
        let make = || {
            let buffer = Buffer::new(space.gpu, Kind::Plain, bytes)?;
            buffer.bind(storage, offset)?;
            Ok(Self::of(space, buffer))
        };
        Ok(Self::claimed(space, make)?.listed(space, false))
    }

    pub fn filled_bytes(&self) -> u64 {
        self.pieces
            .as_ref()
            .map_or(self.buffer.bytes, Pieces::bytes)
    }

    /// Puts memory behind the start of a sparse block.
    pub fn fill(&mut self, space: &'static Space, bytes: u64) -> Result<()> {
        let pieces = self.pieces.insert(Pieces::new(space, bytes, false)?);
        pieces.bind(&self.buffer, 0, bytes)
    }

    /// The host's memory, and where the driver has chosen to map it.
    #[cfg(target_os = "linux")]
    pub fn mapped(space: &Space, bytes: u64) -> Result<(Self, u64)> {
        let block = Self::claimed(space, || Self::plain(space, bytes, true))?;
        let mapping = block.storage.as_ref().ok_or(Error::InvalidValue)?.map()?;
        Ok((block, mapping))
    }

    /// The host's memory, which the host too finds at the block's address.
    pub fn on_host(space: &'static Space, bytes: u64) -> Result<Self> {
        let shown = Self::placed_or_imported(space, bytes);
        // Linux's `amdgpu` imports only anonymous pages, which can't have a second address.
        #[cfg(target_os = "linux")]
        let shown = shown.or_else(|_| Self::moved(space, bytes));
        Ok(shown?.listed(space, true))
    }

    /// Moves the driver's own mapping to the block's address.
    #[cfg(target_os = "linux")]
    fn moved(space: &Space, bytes: u64) -> Result<Self> {
        let (mut block, mapping) = Self::mapped(space, bytes)?;
        // SAFETY: the block has both the mapping and its claim, and frees its memory only after the mapping is back.
        match unsafe { super::remap::Moved::onto(block.address, mapping, bytes) } {
            Ok(moved) => block.moved = Some(moved),
            Err(error) => {
                std::mem::forget(block.storage.take());
                return Err(error);
            }
        }
        std::mem::forget(block.claim.take());
        Ok(block)
    }

    fn placed_or_imported(space: &Space, bytes: u64) -> Result<Self> {
        let support = space.gpu.support;
        let places = support.features.placed.memory_map_placed != 0;
        if !places && !support.imports_host_memory() {
            return Err(Error::Unsupported("host memory with one address"));
        }
        let mut block = Self::claimed(space, || {
            if places {
                return Self::plain(space, bytes, true);
            }
            let pages = Pages::new(bytes, space.place_for_import(bytes))?;
            // SAFETY: the block keeps the pages.
            let mut block = unsafe { Self::imported(space, pages.address(), bytes) }?;
            block.pages = Some(pages);
            Ok(block)
        })?;
        let alignment = host::page_bytes().max(support.placement_alignment);
        if !block.address.is_multiple_of(alignment) {
            return Err(Error::Unsupported("host memory with one address"));
        }
        if let (Some(pages), Some(claim)) = (&block.pages, &mut block.claim) {
            claim.show(pages)?;
        } else if let Some(storage) = &block.storage {
            // SAFETY: the block has claimed these addresses.
            unsafe { storage.place(block.address) }?;
            // The driver unmaps them now.
            std::mem::forget(block.claim.take());
            block.placed = block.storage.take();
        }
        Ok(block)
    }

    /// All of the memory that another Vulkan device has exported.
    #[cfg(unix)]
    pub fn external(space: &'static Space, file: &std::fs::File, bytes: u64) -> Result<Self> {
        let block = Self::claimed(space, || {
            let buffer = Buffer::new(space.gpu, Kind::External, bytes)?;
            if buffer.needs().size > bytes {
                return Err(Error::Unsupported(
                    "external memory whose size is not that of a buffer",
                ));
            }
            let storage = Storage::import_file(space.gpu, buffer.needs().size(bytes), file)?;
            Self::bound(space, buffer, storage)
        })?;
        Ok(block.listed(space, false))
    }

    fn of(space: &Space, buffer: Buffer) -> Self {
        Self {
            listing: None,
            claim: None,
            #[cfg(target_os = "linux")]
            moved: None,
            placed: None,
            address: space.in_program(buffer.on_device()),
            buffer,
            storage: None,
            pieces: None,
            pages: None,
            share: None,
        }
    }

    fn bound(space: &Space, buffer: Buffer, storage: Storage) -> Result<Self> {
        buffer.bind(&storage, 0)?;
        let mut block = Self::of(space, buffer);
        block.storage = Some(storage);
        Ok(block)
    }

    /// A program may export any allocation, without saying so beforehand.
    fn shareable(space: &Space, bytes: u64) -> Result<Self> {
        let buffer = Buffer::new(space.gpu, Kind::External, bytes)?;
        let storage = Storage::shareable(space.gpu, buffer.needs())?;
        Self::bound(space, buffer, storage)
    }

    fn plain(space: &Space, bytes: u64, on_host: bool) -> Result<Self> {
        let buffer = Buffer::new(space.gpu, Kind::Plain, bytes)?;
        let storage = Storage::allocate(space.gpu, buffer.needs(), on_host)?;
        Self::bound(space, buffer, storage)
    }

    /// # Safety
    ///
    /// The pages must stay mapped for as long as the block lives.
    pub unsafe fn imported(space: &Space, address: u64, bytes: u64) -> Result<Self> {
        let buffer = Buffer::new(space.gpu, Kind::Imported, bytes)?;
        // SAFETY: the caller's promise.
        let storage = unsafe { Storage::import(&buffer, address) }?;
        Self::bound(space, buffer, storage)
    }

    /// A block whose addresses can't be mistaken for the host's.
    pub fn claimed(space: &Space, make: impl Fn() -> Result<Self>) -> Result<Self> {
        // These keep the driver from choosing the same addresses again.
        let mut rejected = Vec::new();
        while rejected.len() < ATTEMPTS {
            let mut block = make()?;
            let end = block.address.saturating_add(block.buffer.bytes);
            if end <= USER_SPACE_END {
                block.claim = Claim::new(block.address, end);
            }
            if block.claim.is_some() {
                return Ok(block);
            }
            rejected.push(block);
        }
        let (address, bias) = (rejected[0].address, space.bias);
        log::warn!("the process has no room at {address:#x} for a buffer (bias {bias:#x})");
        Err(Error::OutOfMemory)
    }

    pub fn span(&self, space: &Space, in_host_memory: bool) -> Located {
        Located {
            buffer: self.buffer.handle,
            offset: 0,
            bytes: self.buffer.bytes,
            on_device: space.on_device(self.address),
            in_host_memory,
        }
    }

    fn listed(mut self, space: &'static Space, in_host_memory: bool) -> Self {
        self.listing = Some(space.list(self.address, self.span(space, in_host_memory)));
        self
    }
}
