//! The files in which Linux's `amdgpu` driver describes a card. What is missing is "not supported".

use crate::types::nvmlDevice_t;
use crate::{Error, Result, session};
use std::fs;
use std::path::{Path, PathBuf};

const AMD: u64 = 0x1002;

pub struct Card {
    sys: PathBuf,
    folder: PathBuf,
    pci: [u32; 3],
}

fn number(file: &Path) -> Result<u64> {
    let text = fs::read_to_string(file).map_err(|_| Error::NOT_SUPPORTED)?;
    let (digits, radix) = text
        .trim()
        .strip_prefix("0x")
        .map_or((text.trim(), 10), |digits| (digits, 16));
    u64::from_str_radix(digits, radix).map_err(|_| Error::NOT_SUPPORTED)
}

fn children(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

impl Card {
    pub fn of(handle: nvmlDevice_t) -> Result<Self> {
        Self::at(Path::new("/sys"), session::device(handle)?.pci)
    }

    fn at(sys: &Path, pci @ [domain, bus, device]: [u32; 3]) -> Result<Self> {
        let folder = sys.join(format!(
            "bus/pci/devices/{domain:04x}:{bus:02x}:{device:02x}.0"
        ));
        let card = Self {
            sys: sys.into(),
            folder,
            pci,
        };
        if card.number("vendor")? == AMD {
            Ok(card)
        } else {
            Err(Error::NOT_SUPPORTED)
        }
    }

    pub fn number(&self, file: &str) -> Result<u64> {
        number(&self.folder.join(file))
    }

    /// The first of these readings that the card has, in multiples of `unit`.
    pub fn sensor(&self, files: &[&str], unit: u64) -> Result<u32> {
        let monitor = children(self.folder.join("hwmon"))
            .next()
            .ok_or(Error::NOT_SUPPORTED)?;
        let reading = files
            .iter()
            .find_map(|file| number(&monitor.join(file)).ok());
        Ok((reading.ok_or(Error::NOT_SUPPORTED)? / unit) as u32)
    }

    /// The device's and the subsystem's, each with the vendor in the low half.
    pub fn pci_ids(&self) -> Result<(u32, u32)> {
        let id = |device, vendor| Ok((self.number(device)? << 16 | self.number(vendor)?) as u32);
        Ok((
            id("device", "vendor")?,
            id("subsystem_device", "subsystem_vendor")?,
        ))
    }

    /// The processes that hold memory on the card, with their bytes.
    pub fn processes(&self) -> Result<Vec<(u32, u64)>> {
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
        let usage = format!(
            "vram_{}",
            number(&node.ok_or(Error::NOT_SUPPORTED)?.join("gpu_id"))?
        );
        let user = |process: PathBuf| {
            let bytes = number(&process.join(&usage))
                .ok()
                .filter(|&bytes| bytes > 0)?;
            Some((process.file_name()?.to_str()?.parse().ok()?, bytes))
        };
        Ok(children(compute.join("proc")).filter_map(user).collect())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_card_is_read_from_its_files() {
        let sys = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("bus/pci/devices/0000:0a:00.0/vendor", "0x1002\n"),
            (
                "bus/pci/devices/0000:0a:00.0/hwmon/hwmon3/power1_input",
                "35000000\n",
            ),
            ("bus/pci/devices/0000:00:00.0/vendor", "0x8086\n"),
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
        ] {
            let file = sys.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        let card = Card::at(sys.path(), [0, 10, 0]).unwrap();
        assert_eq!(
            card.sensor(&["power1_average", "power1_input"], 1000),
            Ok(35000)
        );
        assert_eq!(card.sensor(&["pwm1"], 1), Err(Error::NOT_SUPPORTED));
        assert_eq!(card.processes(), Ok(vec![(77, 8192)]));
        assert!(Card::at(sys.path(), [0, 0, 0]).is_err());
    }
}
