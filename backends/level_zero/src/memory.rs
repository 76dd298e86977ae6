use crate::device::Gpu;
use crate::error::OrBackend;
use crate::peers::Listing;
use backend_api::{Memory, MemoryKind, Result, Share};
use level_zero::{Buffer, Placement};

pub struct Allocation {
    /// Dropped before the buffer.
    _listing: Option<Listing>,
    buffer: Buffer<'static, u8>,
    /// Device memory has one.
    share: Option<Share>,
    #[cfg(target_os = "linux")]
    offer: (&'static Gpu, parking_lot::Mutex<Option<backend_api::Offer>>),
}

impl Allocation {
    pub fn new(gpu: &'static Gpu, kind: MemoryKind, bytes: u64) -> Result<Self> {
        let (placement, share) = match kind {
            MemoryKind::Device => (Placement::Device(gpu.device), Some(gpu.budget.take(bytes)?)),
            MemoryKind::Managed => (Placement::Shared(gpu.device), None),
            MemoryKind::Pinned => (Placement::Host, None),
        };
        let (context, bytes) = (&gpu.platform.context, bytes as usize);
        // A program may export any allocation, without saying so beforehand.
        let buffer = match share.is_some() && gpu.info.abilities.ipc_memory {
            true => Buffer::shareable(context, gpu.device, bytes),
            false => Buffer::new(context, placement, bytes),
        };
        let buffer = buffer.or_backend()?;
        // SAFETY: the listing is dropped first.
        let list = |_| unsafe { gpu.visitors.list(buffer.as_ffi().addr(), bytes) };
        Ok(Self {
            _listing: share.as_ref().map(list).transpose()?,
            buffer,
            share,
            #[cfg(target_os = "linux")]
            offer: (gpu, Default::default()),
        })
    }
}

// SAFETY: host and shared buffers are the host's to use, at the same address, until they are dropped.
unsafe impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.buffer.as_ffi() as u64
    }

    fn bytes(&self) -> u64 {
        self.buffer.bytes() as u64
    }

    fn host_address(&self) -> Option<u64> {
        self.share.is_none().then(|| self.address())
    }

    #[cfg(target_os = "linux")]
    fn export(&self) -> Result<backend_api::IpcHandle> {
        let (gpu, mut slot) = (self.offer.0, self.offer.1.lock());
        if !gpu.info.abilities.ipc_memory {
            return Err(backend_api::Error::Unsupported(
                "sharing memory between processes",
            ));
        }
        let parcel =
            || crate::sharing::parcel(gpu, self.buffer.file(&gpu.platform.context), self.bytes());
        Ok(match &mut *slot {
            Some(offer) => offer.0,
            none => none.insert(parcel()?.offer()?).0,
        })
    }
}
