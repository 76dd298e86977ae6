//! What NVML and `nvidia-smi` know of the devices. What a device is comes from the driver's public API, so
//! they cannot disagree with it. What it is doing comes from the system.
//!
//! The driver is queried in a separate `zluda` process, for two reasons. Frameworks count devices through
//! NVML because that leaves CUDA uninitialised, so that they can still fork. And NVML must also show the
//! devices that `CUDA_VISIBLE_DEVICES` hides.

mod card;
mod driver;
mod files;
mod host;
mod readings;

pub use readings::Sensor;

use serde::{Deserialize, Serialize};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

/// The hidden subcommand of `zluda` that prints [`Inventory::describe`].
pub const SUBCOMMAND: &str = "inventory";
/// Its option that asks for [`Device::free_memory`], which takes a context on each device.
pub const FREE_MEMORY_OPTION: &str = "free-memory";

#[derive(Clone, Serialize, Deserialize)]
pub struct Inventory {
    pub cuda_version: i32,
    pub devices: Vec<Device>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    pub uuid: [u8; 16],
    /// Domain, bus and device.
    pub pci: [u32; 3],
    pub capability: [u32; 2],
    pub total_memory: u64,
    pub free_memory: Option<u64>,
    pub clock_khz: u32,
    pub memory_clock_khz: u32,
    pub memory_bus_bits: u32,
    pub has_host_virtual_memory: bool,
    /// Whether it can reach each device's memory.
    pub peers: Vec<bool>,
}

impl Device {
    pub fn uuid_text(&self) -> String {
        let digits = format!("{:032x}", u128::from_be_bytes(self.uuid));
        let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]);
        format!("GPU-{}", groups.join("-"))
    }

    pub fn pci_text(&self) -> String {
        let [domain, bus, device] = self.pci;
        format!("{domain:08X}:{bus:02X}:{device:02X}.0")
    }
}

/// Reads `[domain:]bus:device[.function]`, in hexadecimal of any width.
pub fn parse_pci(address: &str) -> Option<[u32; 3]> {
    let numbers = address.strip_suffix(".0").unwrap_or(address).split(':');
    let numbers = numbers.map(|number| u32::from_str_radix(number, 16).ok());
    match numbers.collect::<Option<Vec<_>>>()?[..] {
        [bus, device] => Some([0, bus, device]),
        [domain, bus, device] => Some([domain, bus, device]),
        _ => None,
    }
}

/// The program that a process was started as.
pub fn process_name(id: u32) -> Option<String> {
    let command = std::fs::read(format!("/proc/{id}/cmdline")).ok()?;
    Some(String::from_utf8_lossy(command.split(|&byte| byte == 0).next()?).into())
}

impl Inventory {
    /// Programs compare this with NVIDIA's releases, so it is NVIDIA's first for our major CUDA version.
    pub fn driver_release(&self) -> &'static str {
        match self.cuda_version / 1000 {
            ..=11 => "450.80.02",
            12 => "525.60.13",
            // Programs take a later release as a promise that the host can hold virtual memory.
            _ if !self.devices.iter().all(|it| it.has_host_virtual_memory) => "550.54.14",
            _ => "580.65.06",
        }
    }

    /// Starts the driver in this process, and gives the inventory as text.
    pub fn describe(driver: &Path, free_memory: bool) -> io::Result<String> {
        let driver = cuda_client::Driver::open(driver).map_err(io::Error::other)?;
        let inventory = driver::inventory(&driver, free_memory);
        let inventory =
            inventory.map_err(|error| io::Error::other(format!("the driver answers {error:?}")))?;
        Ok(serde_json::to_string(&inventory)?)
    }

    /// Has the `zluda` command ask the driver. An error holds what it complained of.
    pub fn fetch(command: &Path, free_memory: bool) -> io::Result<Self> {
        let output = Command::new(command)
            .arg(SUBCOMMAND)
            .args(free_memory.then(|| format!("--{FREE_MEMORY_OPTION}")))
            .env_remove("CUDA_VISIBLE_DEVICES")
            .stdin(Stdio::null())
            .output()?;
        serde_json::from_slice(&output.stdout).map_err(|_| {
            io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned())
        })
    }
}
