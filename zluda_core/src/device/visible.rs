//! `CUDA_VISIBLE_DEVICES`.

use crate::{Error, Result, diagnostics};
use backend_api::Device;
use std::sync::Arc;

pub fn visible(
    devices: Vec<Arc<dyn Device>>,
    list: Option<String>,
) -> Result<Vec<Arc<dyn Device>>> {
    let Some(list) = list else { return Ok(devices) };
    let uuids: Vec<_> = devices.iter().map(|device| device.info().uuid).collect();
    let chosen = choose(&uuids, &list).inspect_err(|_| {
        diagnostics::report(format_args!(
            "CUDA_VISIBLE_DEVICES={list:?} names a device twice"
        ));
    })?;
    if chosen.is_empty() {
        // An empty list and -1 are how users ask a program not to use a device.
        if !list.is_empty() && !list.starts_with('-') {
            diagnostics::report(format_args!(
                "CUDA_VISIBLE_DEVICES={list:?} hides every device: `zluda info` lists them"
            ));
        }
        return Err(Error::NO_DEVICE);
    }
    Ok(chosen
        .into_iter()
        .map(|index| devices[index].clone())
        .collect())
}

/// The list ends at its first entry that names no device.
fn choose(uuids: &[[u8; 16]], list: &str) -> Result<Vec<usize>> {
    let mut chosen = Vec::new();
    for index in list.split(',').map_while(|entry| find(uuids, entry.trim())) {
        crate::ensure(!chosen.contains(&index), Error::INVALID_DEVICE)?;
        chosen.push(index);
    }
    Ok(chosen)
}

fn find(uuids: &[[u8; 16]], entry: &str) -> Option<usize> {
    let Some(prefix) = entry.strip_prefix("GPU-") else {
        return entry.parse().ok().filter(|&index| index < uuids.len());
    };
    let prefix = prefix.replace('-', "").to_ascii_lowercase();
    let text = |index: usize| format!("{:032x}", u128::from_be_bytes(uuids[index]));
    let mut matches = (0..uuids.len()).filter(|&index| text(index).starts_with(&prefix));
    matches.next().filter(|_| matches.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_orders_and_hides_devices() {
        let uuids = [[0xa1; 16], [0xa2; 16], [0x0b; 16]];
        for (list, chosen) in [
            ("2, 0", vec![2, 0]),
            ("", vec![]),
            ("0,2,-1,1", vec![0, 2]),
            ("1,7,0", vec![1]),
            ("GPU-0B0b0b0b-0b,GPU-a1", vec![2, 0]),
            ("GPU-a", vec![]),
        ] {
            assert_eq!(choose(&uuids, list), Ok(chosen), "{list}");
        }
        assert_eq!(choose(&uuids, "1,1"), Err(Error::INVALID_DEVICE));
    }

    #[test]
    fn any_list_gives_distinct_devices_that_exist() {
        let uuids = [[0xa1; 16], [0xa2; 16]];
        let pieces = [
            "0",
            "1",
            "2",
            ",",
            "-",
            " ",
            "GPU-",
            "a",
            "A2",
            "é",
            "99999999999999999999",
        ];
        for number in 0..pieces.len().pow(4) {
            let list: String = (0..4)
                .map(|place| pieces[number / pieces.len().pow(place) % pieces.len()])
                .collect();
            let chosen = choose(&uuids, &list).unwrap_or_default();
            assert!(
                matches!(chosen[..], [] | [0 | 1] | [0, 1] | [1, 0]),
                "{list}"
            );
        }
    }
}
