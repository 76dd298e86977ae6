//! An Intel GPU's files under `/dev` and `/sys`, in a folder that `sim/render_node` shows in their place.

use super::chips::Xe;
use anyhow::Result;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

const SLOT: &str = "0000:03:00.0";

pub fn fill(root: &Path, chip: &Xe, memory: u64) -> Result<()> {
    let Xe {
        id,
        revision,
        version,
        cores,
        engines,
        threads,
    } = chip;
    let device = format!("sys/devices/pci0000:00/{SLOT}");
    let facts = format!(
        "id={id}\nrevision={revision}\nversion={version}\ncores={cores}\nengines={engines}\n\
         threads={threads}\nmemory={memory}\n"
    );
    let files = [
        ("chip".into(), facts),
        ("dev/dri/renderD128".into(), String::new()),
        (
            format!("{device}/drm/renderD128/uevent"),
            "MAJOR=226\nMINOR=128\nDEVNAME=dri/renderD128\n".into(),
        ),
        (
            format!("{device}/uevent"),
            format!("DRIVER=xe\nPCI_SLOT_NAME={SLOT}\n"),
        ),
        (format!("{device}/vendor"), "0x8086\n".into()),
        (format!("{device}/device"), format!("{id:#06x}\n")),
        (format!("{device}/revision"), format!("{revision:#04x}\n")),
        (format!("{device}/subsystem_vendor"), "0x8086\n".into()),
        (format!("{device}/subsystem_device"), "0x0000\n".into()),
    ];
    for (name, text) in files {
        fs::write(with_folder(root, &name)?, text)?;
    }
    let node = format!("{device}/drm/renderD128");
    let links = [
        ("sys/dev/char/226:128".into(), format!("../../../{node}")),
        (
            "sys/class/drm/renderD128".into(),
            format!("../../../{node}"),
        ),
        (
            format!("sys/bus/pci/devices/{SLOT}"),
            format!("../../../../{device}"),
        ),
        (format!("{node}/device"), format!("../../../{SLOT}")),
        (format!("{device}/subsystem"), "../../../bus/pci".into()),
        (
            format!("dev/dri/by-path/pci-{SLOT}-render"),
            "../renderD128".into(),
        ),
    ];
    for (name, target) in links {
        symlink(target, with_folder(root, &name)?)?;
    }
    Ok(())
}

fn with_folder(root: &Path, name: &str) -> Result<std::path::PathBuf> {
    let path = root.join(name);
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(path)
}
