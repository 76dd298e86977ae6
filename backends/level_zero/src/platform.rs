//! What all devices of one driver share. It lasts as long as the process.

use crate::registration::Imports;
use crate::signal::Signals;
use crate::transfer::fits_one_command;
use crate::virtual_memory::Mapping;
use backend_api::Seams;
use level_zero::sys::ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME;
use level_zero::{Context, Driver, Reservation};
use parking_lot::Mutex;
use std::collections::HashMap;

pub struct Platform {
    pub driver: Driver,
    pub context: Context,
    pub driver_version: u32,
    pub signals: Signals,
    pub seams: Seams,
    /// `None` if the driver cannot map the program's own memory.
    pub imports: Option<Imports>,
    /// By the aligned address that was handed out.
    pub reservations: Mutex<HashMap<u64, Reservation<'static>>>,
    /// By their address.
    pub mappings: Mutex<HashMap<u64, Mapping>>,
}

impl Platform {
    pub fn new(driver: Driver) -> level_zero::Result<Self> {
        let wanted = ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME.strip_suffix(b"\0");
        let can_import = driver
            .extensions()?
            .iter()
            .any(|name| Some(name.as_bytes()) == wanted);
        Ok(Self {
            driver,
            context: Context::new(driver)?,
            driver_version: driver.version()?,
            signals: Signals::default(),
            seams: Seams::new(fits_one_command),
            imports: can_import.then(Imports::default),
            reservations: Mutex::default(),
            mappings: Mutex::default(),
        })
    }
}
