//! Device memory without an address. Intel's driver maps a handle only once, so each further mapping needs another.

use crate::device::Gpu;
use crate::error::OrBackend;
use backend_api::{Error, Physical, Result, Share};
use level_zero::PhysicalMemory;
use parking_lot::Mutex;
use std::mem::ManuallyDrop;
use std::sync::Arc;

/// Held for as long as a handle is mapped.
pub type Claim = Arc<()>;

pub struct Pages {
    pub gpu: &'static Gpu,
    memory: PhysicalMemory<'static>,
    claim: Claim,
    aliases: Mutex<Vec<(ManuallyDrop<PhysicalMemory<'static>>, Claim)>>,
    bytes: u64,
    /// Imported memory is on its maker's budget.
    _share: Option<Share>,
}

impl Pages {
    pub fn new(gpu: &'static Gpu, bytes: u64) -> Result<Self> {
        let share = gpu.budget.take(bytes)?;
        let memory = PhysicalMemory::new(&gpu.platform.context, gpu.device, bytes as usize);
        Ok(Self::of(gpu, memory.or_backend()?, bytes, Some(share)))
    }

    pub fn of(
        gpu: &'static Gpu,
        memory: PhysicalMemory<'static>,
        bytes: u64,
        share: Option<Share>,
    ) -> Self {
        Self {
            gpu,
            memory,
            claim: Claim::default(),
            aliases: Mutex::default(),
            bytes,
            _share: share,
        }
    }

    /// Gives `map` a handle that is not mapped.
    pub fn claim(&self, map: impl FnOnce(&PhysicalMemory<'_>) -> Result<()>) -> Result<Claim> {
        let mut aliases = self.aliases.lock();
        let is_free = |claim: &Claim| Arc::strong_count(claim) == 1;
        if is_free(&self.claim) {
            return map(&self.memory).map(|()| self.claim.clone());
        }
        let index = aliases.iter().position(|alias| is_free(&alias.1));
        let index = index.unwrap_or(aliases.len());
        if index == aliases.len() {
            aliases.push((self.alias()?, Claim::default()));
        }
        let (memory, claim) = &aliases[index];
        map(memory).map(|()| claim.clone())
    }

    fn alias(&self) -> Result<ManuallyDrop<PhysicalMemory<'static>>> {
        if !self.gpu.has_aliases {
            return Err(Error::Unsupported(
                "mapping memory at two addresses under Linux's i915 driver, only under xe",
            ));
        }
        // SAFETY: these are the memory's device and size, and the alias is kept beside it.
        let alias = unsafe { self.memory.alias(self.gpu.device, self.bytes() as usize) };
        alias.or_backend().map_err(|error| match error {
            Error::Failed(why) => {
                log::debug!("{why}");
                Error::Unsupported(
                    "mapping memory at two addresses, which needs a newer driver from Intel",
                )
            }
            other => other,
        })
    }
}

impl Physical for Pages {
    fn bytes(&self) -> u64 {
        self.bytes
    }

    #[cfg(target_os = "linux")]
    fn export(&self) -> Result<std::fs::File> {
        crate::sharing::parcel(self.gpu, self.memory.file(), self.bytes)?.wrap()
    }
}
