//! Which of two back ends has the better GPU.

use backend_api::{DeviceInfo, PciAddress};
use std::path::Path;

/// With these, a user has chosen among one runtime's GPUs.
const CHOICES: [&str; 3] = [
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "ZE_AFFINITY_MASK",
];

/// What all back ends tell alike.
#[derive(Clone, Copy)]
pub struct Standing {
    pub is_integrated: bool,
    pub memory: u64,
    pub pci: PciAddress,
}

impl Standing {
    pub fn of(info: &DeviceInfo) -> Self {
        Self {
            is_integrated: info.abilities.integrated,
            memory: info.total_memory,
            pci: info.pci,
        }
    }

    /// Whether this GPU is clearly better than those of a preferred back end, whose best comes first.
    pub fn beats(self, preferred: &[Self]) -> bool {
        let is_known = self.pci != PciAddress::default();
        let is_one_of_them = is_known && preferred.iter().any(|it| it.pci == self.pci);
        let is_weaker = |it: &Self| it.is_integrated || it.memory < self.memory / 3 * 2;
        !self.is_integrated && !is_one_of_them && preferred.first().is_some_and(is_weaker)
    }
}

/// Whether it is worth starting further runtimes, which takes time.
pub fn may_be_beaten(found: &[Standing]) -> bool {
    let has_chosen = CHOICES.iter().any(|name| std::env::var_os(name).is_some());
    let is_integrated = found.first().is_some_and(|it| it.is_integrated);
    !has_chosen && (is_integrated || has_other_card("/".as_ref(), found))
}

/// Whether Linux shows another GPU that may be discrete. Intel's integrated ones are on bus 0.
fn has_other_card(root: &Path, found: &[Standing]) -> bool {
    let nodes = root
        .join("dev/dri")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let mut slots = nodes.filter_map(|node| {
        let name = node.file_name().into_string().ok()?;
        name.starts_with("renderD").then_some(())?;
        let device = root.join("sys/class/drm").join(name).join("device");
        Some(device.read_link().ok()?.file_name()?.to_str()?.to_owned())
    });
    slots.any(|slot| {
        !slot.starts_with("0000:00:") && found.iter().all(|it| it.pci.to_string() != slot)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Bus 0 makes it an integrated one.
    fn gpu(bus: u32, gibibytes: u64) -> Standing {
        Standing {
            is_integrated: bus == 0,
            memory: gibibytes << 30,
            pci: PciAddress {
                domain: 0,
                bus,
                device: 0,
            },
        }
    }

    #[test]
    fn a_later_back_end_wins_only_with_a_clearly_better_gpu() {
        assert!(gpu(3, 4).beats(&[gpu(0, 64)]));
        assert!(gpu(3, 16).beats(&[gpu(4, 6)]));
        assert!(!gpu(3, 16).beats(&[gpu(4, 12)]));
        assert!(!gpu(0, 64).beats(&[gpu(4, 6)]));
        assert!(!gpu(0, 64).beats(&[gpu(0, 16)]));
        assert!(!gpu(3, 16).beats(&[gpu(4, 6), gpu(3, 16)]));
    }

    #[test]
    #[cfg(unix)]
    fn only_another_card_is_a_reason_to_look_further() {
        let root = tempfile::tempdir().unwrap();
        let add = |node: &str, slot: &str| {
            let class = root.path().join("sys/class/drm").join(node);
            std::fs::create_dir_all(root.path().join("dev/dri").join(node)).unwrap();
            std::fs::create_dir_all(&class).unwrap();
            std::os::unix::fs::symlink(format!("../../../{slot}"), class.join("device")).unwrap();
            has_other_card(root.path(), &[gpu(3, 8)])
        };
        assert!(!add("renderD128", "0000:03:00.0"));
        assert!(!add("renderD129", "0000:00:02.0"));
        assert!(add("renderD130", "0000:07:00.0"));
    }
}
