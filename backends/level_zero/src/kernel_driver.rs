//! What depends on Linux's driver for the GPU, of which Level Zero tells nothing.

use backend_api::PciAddress;
use std::fs;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelDriver {
    /// Whether it resets a GPU that a kernel keeps busy.
    pub has_time_limit: bool,
    /// Whether a buffer can have several addresses. Upstream `i915` gives each one.
    pub has_aliases: bool,
}

impl KernelDriver {
    /// `sys` is where sysfs is.
    pub fn of(sys: &Path, pci: PciAddress) -> Self {
        let device = sys.join(format!("bus/pci/devices/{pci}"));
        let driver = fs::read_link(device.join("driver")).unwrap_or_default();
        let is_i915 = driver.ends_with("i915");
        let watchdog = fs::read_to_string(sys.join("module/i915/parameters/enable_hangcheck"));
        // Intel's own build for data centres, which binds addresses as `xe` does.
        let is_extended = || {
            let mut nodes = device
                .join("drm")
                .read_dir()
                .into_iter()
                .flatten()
                .flatten();
            nodes.any(|node| node.path().join("prelim_uapi_version").exists())
        };
        Self {
            has_time_limit: !(is_i915 && watchdog.is_ok_and(|it| it.trim() == "N")),
            has_aliases: !is_i915 || is_extended(),
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn survey(driver: &str, files: &[(&str, &str)]) -> [bool; 2] {
        let sys = tempfile::tempdir().unwrap();
        let device = sys.path().join("bus/pci/devices/0000:00:00.0");
        fs::create_dir_all(device.join("drm/card0")).unwrap();
        fs::create_dir_all(sys.path().join("module/i915/parameters")).unwrap();
        std::os::unix::fs::symlink(format!("../drivers/{driver}"), device.join("driver")).unwrap();
        for (name, text) in files {
            fs::write(sys.path().join(name), text).unwrap();
        }
        let found = KernelDriver::of(sys.path(), PciAddress::default());
        [found.has_time_limit, found.has_aliases]
    }

    #[test]
    fn each_driver_has_its_own_limits() {
        let no_watchdog = [("module/i915/parameters/enable_hangcheck", "N\n")];
        let extended = [(
            "bus/pci/devices/0000:00:00.0/drm/card0/prelim_uapi_version",
            "2.0\n",
        )];
        assert_eq!(survey("i915", &[]), [true, false]);
        assert_eq!(survey("i915", &no_watchdog), [false, false]);
        assert_eq!(survey("i915", &extended), [true, true]);
        assert_eq!(survey("xe", &no_watchdog), [true, true]);
    }
}
