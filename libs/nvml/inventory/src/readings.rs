//! What a device is doing now. What the system does not tell is `None`.

use crate::card::Card;
use crate::driver::current_free_memory;
use crate::{Device, Inventory, host};
use backend_api::Budget;
use cuda_client::Driver;
use std::collections::BTreeMap;
use std::path::Path;

/// The units are NVML's: percent, degrees Celsius, milliwatts, megahertz and lanes.
#[derive(Clone, Copy)]
pub enum Sensor {
    Busy,
    MemoryBusy,
    Temperature,
    SlowdownTemperature,
    ShutdownTemperature,
    Power,
    PowerLimit,
    Fan,
    Clock,
    MemoryClock,
    LinkWidth,
    HighestLinkWidth,
}

impl Device {
    fn card(&self) -> Option<Card> {
        Card::at(Path::new("/sys"), self.pci)
    }

    /// Our CPU device and Mesa's software Vulkan. CUDA has no attribute that says so.
    fn runs_on_host(&self) -> bool {
        self.uuid.starts_with(b"zluda-cpu") || self.name.starts_with("llvmpipe")
    }

    pub fn read(&self, sensor: Sensor) -> Option<u32> {
        let reading = match self.runs_on_host() {
            true => host::read(Path::new("/"), sensor),
            false => self.card()?.read(sensor),
        };
        reading?.try_into().ok()
    }

    /// The device's and the subsystem's, each with the vendor in the low half.
    pub fn pci_ids(&self) -> Option<(u32, u32)> {
        self.card()?.pci_ids()
    }

    /// Uses the cheapest source: the thread's own context, Linux's files, or an inventory with free memory.
    pub fn free_memory_now(&self, fetch: impl FnOnce() -> Option<Inventory>) -> Option<u64> {
        let own = Driver::of_this_process().and_then(|driver| current_free_memory(&driver).ok());
        own.and_then(|(uuid, free)| (uuid == self.uuid).then_some(free))
            .or_else(|| {
                Some(
                    self.total_memory
                        .saturating_sub(self.card()?.number("mem_info_vram_used")?),
                )
            })
            .or_else(|| {
                fetch()?
                    .devices
                    .iter()
                    .find(|it| it.uuid == self.uuid)?
                    .free_memory
            })
    }

    /// The bytes that each process holds, by its ID.
    pub fn processes(&self) -> Option<BTreeMap<u32, u64>> {
        let mut processes = Budget::holders(&self.uuid)?;
        // Linux's count is the fuller one, but it leaves out what is held through Vulkan.
        processes.extend(
            self.card()
                .and_then(|card| card.processes())
                .unwrap_or_default(),
        );
        Some(processes)
    }
}
