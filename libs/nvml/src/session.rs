//! Initialisation, shutdown, versions and device handles.

use crate::answer::{List, Out, write_text};
use crate::types::nvmlDevice_t;
use crate::{Error, Result};
use nvml_inventory::{Device, Inventory};
use std::ffi::c_char;
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static INVENTORY: OnceLock<Inventory> = OnceLock::new();
static USERS: AtomicU32 = AtomicU32::new(0);

/// Far from the small numbers that a confused program would pass.
const FIRST_HANDLE: usize = 0x4e56_0000;

pub fn inventory() -> Result<&'static Inventory> {
    INVENTORY
        .get()
        .filter(|_| USERS.load(Relaxed) > 0)
        .ok_or(Error::UNINITIALIZED)
}

pub fn handle(index: usize) -> nvmlDevice_t {
    nvmlDevice_t((FIRST_HANDLE + index) as *mut _)
}

pub fn index(handle: nvmlDevice_t) -> Result<usize> {
    let index = handle.0.addr().wrapping_sub(FIRST_HANDLE);
    inventory()?
        .devices
        .get(index)
        .map(|_| index)
        .ok_or(Error::INVALID_ARGUMENT)
}

pub fn device(handle: nvmlDevice_t) -> Result<&'static Device> {
    Ok(&inventory()?.devices[index(handle)?])
}

pub fn ask_driver(free_memory: bool) -> Result<Inventory> {
    let command = ptx_service::find_command().map_err(std::io::Error::other);
    command
        .and_then(|command| Inventory::fetch(&command, free_memory))
        .map_err(|error| {
            let _ = writeln!(
                std::io::stderr(),
                "zluda: NVML cannot list the devices: {error}"
            );
            Error::DRIVER_NOT_LOADED
        })
}

pub fn init() -> Result {
    if INVENTORY.get().is_none() {
        // Of threads that start together, the first to finish wins.
        let _ = INVENTORY.set(ask_driver(false)?);
    }
    USERS.fetch_add(1, Relaxed);
    Ok(())
}

pub fn init_with_flags(_: u32) -> Result {
    init()
}

pub fn shut_down() -> Result {
    let users = USERS.fetch_update(Relaxed, Relaxed, |users| users.checked_sub(1));
    users.map(drop).map_err(|_| Error::UNINITIALIZED)
}

pub fn driver_version(version: List<c_char>, room: u32) -> Result {
    write_text(&version, room, inventory()?.driver_release())
}

pub fn nvml_version(version: List<c_char>, room: u32) -> Result {
    write_text(
        &version,
        room,
        &format!(
            "{}.{}",
            inventory()?.cuda_version / 1000,
            inventory()?.driver_release()
        ),
    )
}

pub fn cuda_version(version: Out<i32>) -> Result {
    version.set(inventory()?.cuda_version)
}
