//! The files in which Linux's `amdgpu`, `i915` and `xe` drivers describe a card.

use crate::Sensor;
use crate::files::{children, first_number, number, power_from_energy};
use std::fs;
use std::path::{Path, PathBuf};

pub struct Card {
    sys: PathBuf,
    folder: PathBuf,
    pci: [u32; 3],
}

impl Card {
    pub fn at(sys: &Path, pci @ [domain, bus, device]: [u32; 3]) -> Option<Self> {
        const DISPLAY: u64 = 0x03;
        const ACCELERATOR: u64 = 0x12;
        let folder = sys.join(format!(
            "bus/pci/devices/{domain:04x}:{bus:02x}:{device:02x}.0"
        ));
        // A device that is on no bus has the address of the host's bridge.
        matches!(number(&folder.join("class"))? >> 16, DISPLAY | ACCELERATOR).then(|| Self {
            sys: sys.into(),
            folder,
            pci,
        })
    }

    pub fn number(&self, file: &str) -> Option<u64> {
        number(&self.folder.join(file))
    }

    pub fn read(&self, sensor: Sensor) -> Option<u64> {
        const FULL_FAN: u64 = 255;
        let monitor = children(self.folder.join("hwmon")).next();
        let monitored = |files: &[&str], unit| Some(first_number(monitor.as_ref()?, files)? / unit);
        match sensor {
            Sensor::Busy => self.number("gpu_busy_percent"),
            Sensor::MemoryBusy => self.number("mem_busy_percent"),
            // Some cards have only the second sensor.
            Sensor::Temperature => monitored(&["temp1_input", "temp2_input"], 1000),
            Sensor::SlowdownTemperature => monitored(&["temp1_crit", "temp2_crit"], 1000),
            Sensor::ShutdownTemperature => monitored(&["temp1_emergency", "temp2_emergency"], 1000),
            Sensor::Power => monitored(&["power1_average", "power1_input"], 1000).or_else(|| {
                let mut counters = ["energy1_input", "energy2_input"].into_iter();
                counters.find_map(|file| power_from_energy(&monitor.as_ref()?.join(file)))
            }),
            Sensor::PowerLimit => monitored(&["power1_max", "power1_cap", "power2_max"], 1000),
            Sensor::Fan => Some(monitored(&["pwm1"], 1)? * 100 / FULL_FAN),
            Sensor::Clock => monitored(&["freq1_input"], 1_000_000)
                .or_else(|| self.number("tile0/gt0/freq0/act_freq"))
                .or_else(|| {
                    children(self.folder.join("drm"))
                        .find_map(|node| number(&node.join("gt_act_freq_mhz")))
                }),
            Sensor::MemoryClock => monitored(&["freq2_input"], 1_000_000),
            Sensor::LinkWidth => self.number("current_link_width"),
            Sensor::HighestLinkWidth => self.number("max_link_width"),
        }
    }

    /// The device's and the subsystem's, each with the vendor in the low half.
    pub fn pci_ids(&self) -> Option<(u32, u32)> {
        let id = |device, vendor| Some((self.number(device)? << 16 | self.number(vendor)?) as u32);
        Some((
            id("device", "vendor")?,
            id("subsystem_device", "subsystem_vendor")?,
        ))
    }

    /// The processes that hold memory through AMD's compute driver, with their bytes.
    pub fn processes(&self) -> Option<Vec<(u32, u64)>> {
        let compute = self.sys.join("class/kfd/kfd");
        let [domain, bus, device] = self.pci;
        let place = [
            format!("domain {domain}"),
            format!("location_id {}", bus << 8 | device << 3),
        ];
        let node = children(compute.join("topology/nodes")).find(|node| {
            let properties = fs::read_to_string(node.join("properties")).unwrap_or_default();
            place
                .iter()
                .all(|wanted| properties.lines().any(|line| line == wanted))
        });
        let usage = format!("vram_{}", number(&node?.join("gpu_id"))?);
        let user = |process: PathBuf| {
            let bytes = number(&process.join(&usage)).filter(|&bytes| bytes > 0)?;
            Some((process.file_name()?.to_str()?.parse().ok()?, bytes))
        };
        Some(children(compute.join("proc")).filter_map(user).collect())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_card_is_read_from_its_files() {
        let sys = crate::files::made_up(&[
            ("bus/pci/devices/0000:0a:00.0/class", "0x030000\n"),
            (
                "bus/pci/devices/0000:0a:00.0/hwmon/hwmon3/power1_input",
                "35000000\n",
            ),
            ("bus/pci/devices/0000:00:00.0/class", "0x060000\n"),
            ("bus/pci/devices/0000:03:00.0/class", "0x030000\n"),
            (
                "bus/pci/devices/0000:03:00.0/hwmon/hwmon1/temp2_input",
                "51000\n",
            ),
            (
                "bus/pci/devices/0000:03:00.0/drm/card1/gt_act_freq_mhz",
                "2400\n",
            ),
            (
                "class/kfd/kfd/topology/nodes/0/properties",
                "location_id 0\ndomain 0\n",
            ),
            (
                "class/kfd/kfd/topology/nodes/1/properties",
                "location_id 2560\ndomain 0\n",
            ),
            ("class/kfd/kfd/topology/nodes/1/gpu_id", "4660\n"),
            ("class/kfd/kfd/proc/77/vram_4660", "8192\n"),
            ("class/kfd/kfd/proc/78/vram_4660", "0\n"),
        ]);
        let amd = Card::at(sys.path(), [0, 10, 0]).unwrap();
        assert_eq!(amd.read(Sensor::Power), Some(35000));
        assert_eq!(amd.read(Sensor::Fan), None);
        assert_eq!(amd.processes(), Some(vec![(77, 8192)]));
        let intel = Card::at(sys.path(), [0, 3, 0]).unwrap();
        assert_eq!(intel.read(Sensor::Temperature), Some(51));
        assert_eq!(intel.read(Sensor::Clock), Some(2400));
        assert_eq!(intel.processes(), None);
        assert!(Card::at(sys.path(), [0, 0, 0]).is_none());
    }
}
