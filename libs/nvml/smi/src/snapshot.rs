//! The chosen devices and their processes, at one moment.

use crate::clock::Time;
use nvml_inventory::{Device, Inventory, process_name};
use std::cell::OnceCell;

const MEBIBYTE: u64 = 1 << 20;

pub struct Snapshot<'a> {
    pub inventory: &'a Inventory,
    pub time: Time,
    chosen: &'a [usize],
    /// It takes a context on each device, so it waits until a field needs it.
    with_free_memory: OnceCell<Option<Inventory>>,
}

/// A device, or a process on a device.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub index: usize,
    pub device: &'a Device,
    /// Its ID and bytes.
    pub process: Option<(u32, u64)>,
}

impl<'a> Snapshot<'a> {
    pub fn new(inventory: &'a Inventory, chosen: &'a [usize]) -> Self {
        Self {
            inventory,
            time: Time::now(),
            chosen,
            with_free_memory: OnceCell::new(),
        }
    }

    pub fn cuda_version(&self) -> String {
        let version = self.inventory.cuda_version;
        format!("{}.{}", version / 1000, version % 1000 / 10)
    }

    pub fn gpus(&self) -> impl Iterator<Item = Row<'_>> {
        self.chosen.iter().map(|&index| Row {
            snapshot: self,
            index,
            device: &self.inventory.devices[index],
            process: None,
        })
    }

    pub fn processes(&self) -> impl Iterator<Item = Row<'_>> {
        self.gpus().flat_map(|gpu| {
            let processes = gpu.device.processes().into_iter().flatten();
            processes.map(move |process| Row {
                process: Some(process),
                ..gpu
            })
        })
    }
}

impl Row<'_> {
    pub fn total_mebibytes(&self) -> u64 {
        self.device.total_memory / MEBIBYTE
    }

    pub fn free_mebibytes(&self) -> Option<u64> {
        let fetched = &self.snapshot.with_free_memory;
        let fetch = || fetched.get_or_init(|| crate::ask_driver(true).ok()).clone();
        Some(self.device.free_memory_now(fetch)? / MEBIBYTE)
    }

    pub fn used_mebibytes(&self) -> Option<u64> {
        Some(
            self.total_mebibytes()
                .saturating_sub(self.free_mebibytes()?),
        )
    }

    pub fn process_mebibytes(&self) -> Option<u64> {
        Some(self.process?.1 / MEBIBYTE)
    }

    /// Another process chooses it, so it must not steer the terminal or start a line.
    pub fn process_name(&self) -> Option<String> {
        Some(process_name(self.process?.0)?.replace(char::is_control, "?"))
    }
}
