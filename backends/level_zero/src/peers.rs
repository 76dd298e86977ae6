//! Peer access. Our kernels make pointers from numbers, so the driver can't tell which allocations of a peer they
//! use: each has to be made resident on each visitor.

use crate::error::OrBackend;
use backend_api::Result;
use level_zero::{Context, Device};
use parking_lot::Mutex;
use std::collections::HashMap;

/// The devices that may reach one device's allocations.
pub struct Visitors {
    context: &'static Context,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    devices: Vec<Device>,
    /// The size of each, by its start.
    allocations: HashMap<usize, usize>,
}

/// Keeps an allocation open to the visitors.
pub struct Listing {
    visitors: &'static Visitors,
    start: usize,
}

impl Visitors {
    pub fn new(context: &'static Context) -> Self {
        let state = Mutex::default();
        Self { context, state }
    }

    /// # Safety
    /// The bytes are one whole allocation, which outlives the listing.
    pub unsafe fn list(&'static self, start: usize, bytes: usize) -> Result<Listing> {
        let mut state = self.state.lock();
        for &device in &state.devices {
            // SAFETY: the caller's promise.
            unsafe { self.context.make_resident(device, start..start + bytes) }.or_backend()?;
        }
        state.allocations.insert(start, bytes);
        Ok(Listing {
            visitors: self,
            start,
        })
    }

    pub fn admit(&self, device: Device) -> Result<()> {
        let mut state = self.state.lock();
        for (&start, &bytes) in &state.allocations {
            // SAFETY: the allocation has a listing.
            unsafe { self.context.make_resident(device, start..start + bytes) }.or_backend()?;
        }
        state.devices.push(device);
        Ok(())
    }

    /// What it can reach stays so until it is freed, since its kernels may still be running.
    pub fn dismiss(&self, device: Device) {
        self.state.lock().devices.retain(|&it| it != device);
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.visitors.state.lock().allocations.remove(&self.start);
    }
}
