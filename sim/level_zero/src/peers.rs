//! Which devices can reach each allocation of device memory.

use crate::handle::Handle;
use crate::{Status, memory, require};
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::ops::Range;

/// By the start: the end, and the devices.
static RESIDENT: RwLock<BTreeMap<usize, (usize, Vec<usize>)>> = RwLock::new(BTreeMap::new());

pub fn add(at: Range<usize>, owner: Handle) {
    RESIDENT.write().insert(at.start, (at.end, vec![owner.0]));
}

pub fn remove(start: usize) {
    RESIDENT.write().remove(&start);
}

/// For an argument of a kernel, which may hold pointers.
pub fn check_pointers(argument: &[u8], device: Handle) {
    let resident = RESIDENT.read();
    for address in argument
        .as_chunks()
        .0
        .iter()
        .map(|&it| usize::from_le_bytes(it))
    {
        let found = resident.range(..=address).next_back();
        require(
            found.is_none_or(|(_, (end, devices))| address >= *end || devices.contains(&device.0)),
            "a kernel was given a peer's memory that is not resident on its device",
        );
    }
}

pub extern "system" fn can_access(_: Handle, _: Handle, out: &mut u8) -> Status {
    *out = 1;
    Ok(())
}

pub extern "system" fn make_resident(
    _: Handle,
    device: Handle,
    start: usize,
    bytes: usize,
) -> Status {
    memory::check_allocated(start, bytes);
    if let Some((_, devices)) = RESIDENT.write().get_mut(&start) {
        devices.push(device.0);
    }
    Ok(())
}
