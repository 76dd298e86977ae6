//! Lists of what is known to fail: lines of `DEVICE[,DEVICE...] PROGRAM: REASON`.

use anyhow::{Context, Result};
use std::collections::BTreeMap;

/// Each program that is known to fail on the device, with the reason.
pub fn known_failures<'a>(list: &'a str, device: &str) -> Result<BTreeMap<&'a str, &'a str>> {
    let mut known = BTreeMap::new();
    for line in list
        .lines()
        .map(str::trim)
        .filter(|l| !l.is_empty() && !l.starts_with('#'))
    {
        let parsed = line
            .split_once(": ")
            .and_then(|(case, reason)| Some((case.split_once(' ')?, reason)));
        let ((devices, program), reason) =
            parsed.with_context(|| format!("{line:?} is not `DEVICES PROGRAM: REASON`"))?;
        if devices.split(',').any(|listed| listed == device) {
            known.insert(program.trim(), reason);
        }
    }
    Ok(known)
}
