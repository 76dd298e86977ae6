//! The default and the current pool of each location.

use super::{Pool, Properties};
use crate::device::Device;
use crate::memory::Location;
use crate::{Handle, Object, Result, valid};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// By location and by whether the memory is managed. The first device also has the host's.
#[derive(Default)]
pub(crate) struct DevicePools(Mutex<FxHashMap<(Location, bool), Choice>>);

struct Choice {
    default: Arc<Pool>,
    /// Once this is destroyed, the default is current again.
    current: Handle,
}

fn with_choice<T>(
    location: Location,
    managed: bool,
    action: impl FnOnce(&mut Choice) -> T,
) -> Result<T> {
    let mut choices = Device::get(location.ordinal().max(0))?.pools.0.lock();
    if let Some(choice) = choices.get_mut(&(location, managed)) {
        return Ok(action(choice));
    }
    let default = Pool::new(
        Properties {
            location,
            managed,
            shareable: false,
            max_bytes: 0,
        },
        true,
        None,
    )?;
    Ok(action(choices.entry((location, managed)).or_insert(
        Choice {
            default,
            current: Handle::NULL,
        },
    )))
}

impl Pool {
    pub fn default_of(location: Location, managed: bool) -> Result<Arc<Self>> {
        with_choice(location, managed, |choice| choice.default.clone())
    }

    pub fn current_of(location: Location, managed: bool) -> Result<Arc<Self>> {
        with_choice(location, managed, |choice| {
            Self::find(choice.current).unwrap_or_else(|_| choice.default.clone())
        })
    }

    pub fn make_current(&self, location: Location, managed: bool) -> Result {
        valid(
            (self.properties.location, self.properties.managed) == (location, managed)
                && !self.is_imported(),
        )?;
        with_choice(location, managed, |choice| choice.current = self.handle)
    }
}
