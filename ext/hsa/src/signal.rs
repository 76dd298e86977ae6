use crate::query::value;
use crate::{Result, System};
use hsa_sys::{Functions, hsa_signal_condition_t, hsa_signal_t, hsa_wait_state_t};
use std::time::{Duration, Instant};

/// A number that agents change and wait for.
pub struct Signal<'a> {
    api: &'a Functions,
    pub(crate) handle: hsa_signal_t,
    ticks_per_second: u64,
}

impl<'a> Signal<'a> {
    pub fn new(system: &'a System, initial: i64) -> Result<Self> {
        let (api, ticks_per_second) = (&system.api, system.timestamp_frequency()?);
        // SAFETY: no list of consumers means that any agent may wait.
        let handle =
            value(|out| Ok(unsafe { api.hsa_signal_create?(initial, 0, std::ptr::null(), out) }))?;
        Ok(Self {
            api,
            handle,
            ticks_per_second,
        })
    }

    pub fn store(&self, value: i64) -> Result<()> {
        // SAFETY: the signal is alive.
        unsafe { self.api.hsa_signal_store_screlease?(self.handle, value) };
        Ok(())
    }

    /// Returns whether the signal took that value in time.
    pub fn wait_for(&self, value: i64, timeout: Duration) -> Result<bool> {
        let (wait, start) = (self.api.hsa_signal_wait_scacquire?, Instant::now());
        let equal = hsa_signal_condition_t::HSA_SIGNAL_CONDITION_EQ;
        // The runtime may return early.
        loop {
            let left = timeout.saturating_sub(start.elapsed());
            let ticks = (left.as_secs_f64() * self.ticks_per_second as f64) as u64;
            // SAFETY: the signal is alive.
            let seen = unsafe {
                wait(
                    self.handle,
                    equal,
                    value,
                    ticks,
                    hsa_wait_state_t::HSA_WAIT_STATE_BLOCKED,
                )
            };
            if seen == value || left.is_zero() {
                return Ok(seen == value);
            }
        }
    }
}

impl Drop for Signal<'_> {
    fn drop(&mut self) {
        // SAFETY: the signal is ours to destroy.
        let _ = self
            .api
            .hsa_signal_destroy
            .map(|destroy| unsafe { destroy(self.handle) });
    }
}
