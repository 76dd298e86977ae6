use crate::device::Gpu;
use crate::error::OrBackend;
#[cfg(target_os = "linux")]
use crate::host_pages::{self, HostPages};
use crate::physical::{Claim, Pages};
use crate::platform::Platform;
use backend_api::{Access, Error, Physical, Result, VirtualMemory, downcast};
use level_zero::Reservation;
use level_zero::sys::ze_memory_access_attribute_t as Attribute;
use std::ops::Range;

pub enum Mapping {
    OnDevice {
        owner: &'static Gpu,
        _claim: Claim,
    },
    #[cfg(target_os = "linux")]
    OnHost,
}

fn range(address: u64, bytes: u64) -> Range<usize> {
    address as usize..(address + bytes) as usize
}

fn attribute(access: Access) -> Attribute {
    match access {
        Access::None => Attribute::ZE_MEMORY_ACCESS_ATTRIBUTE_NONE,
        Access::Read => Attribute::ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY,
        Access::ReadWrite => Attribute::ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE,
    }
}

/// # Safety
/// As for [`level_zero::Context::map`].
unsafe fn map(platform: &Platform, at: Range<usize>, memory: &dyn Physical) -> Result<Mapping> {
    #[cfg(target_os = "linux")]
    if let Ok(pages) = downcast::<HostPages>(memory) {
        // SAFETY: the caller's promise.
        return unsafe { pages.map(platform, at) }.map(|()| Mapping::OnHost);
    }
    let pages = downcast::<Pages>(memory)?;
    // SAFETY: the caller's promise.
    let _claim = pages.claim(|memory| unsafe {
        (platform.context.map(at, memory, attribute(Access::None))).or_backend()
    })?;
    let owner = pages.gpu;
    Ok(Mapping::OnDevice { owner, _claim })
}

impl VirtualMemory for &'static Gpu {
    fn granularity(&self) -> u64 {
        self.granularity.unwrap_or_default()
    }

    /// It takes what a second address takes.
    fn is_shareable(&self) -> bool {
        self.has_aliases && self.info.abilities.ipc_memory
    }

    #[cfg(target_os = "linux")]
    fn import(&self, file: std::fs::File) -> Result<Box<dyn Physical>> {
        Ok(Box::new(crate::sharing::open_pages(self, &file)?))
    }

    fn reserve(&self, bytes: u64, alignment: u64, hint: u64) -> Result<u64> {
        let alignment = alignment.max(self.granularity());
        let reserve = |bytes: u64, hint: u64| {
            Reservation::new(&self.platform.context, bytes as usize, hint as usize).or_backend()
        };
        // Level Zero takes no alignment, so a second try leaves room to move.
        let mut reservation = reserve(bytes, hint)?;
        if !(reservation.addresses().start as u64).is_multiple_of(alignment) {
            reservation = reserve(bytes.checked_add(alignment).ok_or(Error::OutOfMemory)?, 0)?;
        }
        let address = (reservation.addresses().start as u64).next_multiple_of(alignment);
        self.platform
            .reservations
            .lock()
            .insert(address, reservation);
        Ok(address)
    }

    fn release(&self, address: u64, _bytes: u64) -> Result<()> {
        let reservation = self.platform.reservations.lock().remove(&address);
        reservation.map(drop).ok_or(Error::InvalidValue)
    }

    fn create(&self, bytes: u64, _shareable: bool) -> Result<Box<dyn Physical>> {
        Ok(Box::new(Pages::new(self, bytes)?))
    }

    #[cfg(target_os = "linux")]
    fn has_host_memory(&self) -> bool {
        host_pages::are_possible(self.platform)
    }

    #[cfg(target_os = "linux")]
    fn create_on_host(&self, bytes: u64, shareable: bool) -> Result<Box<dyn Physical>> {
        backend_api::refuse_sharing_host_memory(shareable)?;
        Ok(Box::new(HostPages::new(self, bytes)?))
    }

    fn map(&self, address: u64, bytes: u64, memory: &dyn Physical) -> Result<()> {
        // SAFETY: the driver maps only into unused parts of a reservation, and keeps the memory.
        let mapping = unsafe { map(self.platform, range(address, bytes), memory) }?;
        self.platform.mappings.lock().insert(address, mapping);
        self.platform.seams.add(address);
        Ok(())
    }

    fn unmap(&self, address: u64, bytes: u64) -> Result<()> {
        self.platform.seams.remove(address);
        // SAFETY: the driver unmaps only what it mapped, when no work uses it.
        unsafe { self.platform.context.unmap(range(address, bytes)) }.or_backend()?;
        let _mapping = self.platform.mappings.lock().remove(&address);
        #[cfg(target_os = "linux")]
        if let Some(Mapping::OnHost) = _mapping {
            host_pages::fill_hole(range(address, bytes));
        }
        Ok(())
    }

    fn set_access(&self, address: u64, bytes: u64, access: Access) -> Result<()> {
        match self.platform.mappings.lock().get(&address) {
            // Intel's driver would unmap it, and fail to map it again.
            #[cfg(target_os = "linux")]
            Some(Mapping::OnHost) => return Ok(()),
            // That driver shows it to a peer only at another address.
            Some(Mapping::OnDevice { owner, .. }) if owner.device != self.device => {
                return Err(Error::Unsupported("peer access to virtual memory"));
            }
            _ => {}
        }
        // SAFETY: the driver passes one of its mappings.
        unsafe {
            self.platform
                .context
                .set_access(range(address, bytes), attribute(access))
        }
        .or_backend()
    }
}
