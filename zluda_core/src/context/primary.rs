//! A device's primary context. Its handle lasts as long as the process, through resets.

use super::{Context, check_flags};
use crate::device::Device;
use crate::{Error, Handle, Object, Result, driver, ensure};
use cuda_private::activity::Notice;
use parking_lot::ReentrantMutex;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) struct Primary {
    handle: Handle,
    /// Reentrant, because ending a context calls the runtime's destructors.
    state: ReentrantMutex<State>,
}

#[derive(Default)]
struct State {
    users: Cell<u64>,
    flags: Cell<u32>,
}

impl Primary {
    pub fn new() -> Result<Self> {
        Ok(Self {
            handle: Context::table().reserve()?,
            state: ReentrantMutex::default(),
        })
    }
}

impl Device {
    pub fn primary_handle(&self) -> Handle {
        self.primary.handle
    }

    pub(super) fn with_primary(handle: Handle) -> Option<&'static Self> {
        driver::get()
            .ok()?
            .devices
            .iter()
            .find(|device| device.primary.handle == handle)
    }

    pub fn retain_primary(&'static self) -> Handle {
        let (handle, state) = (self.primary.handle, self.primary.state.lock());
        if Context::find(handle).is_err() {
            Context::table().put(handle, Context::new(handle, self, state.flags.get()));
            Context::find(handle)
                .iter()
                .for_each(|it| it.announce(Notice::ContextCreated));
        }
        state.users.update(|users| users + 1);
        handle
    }

    pub fn release_primary(&self) -> Result {
        let state = self.primary.state.lock();
        ensure(state.users.get() > 0, Error::INVALID_CONTEXT)?;
        if state.users.get() == 1 {
            self.reset_primary()?;
        }
        state.users.update(|users| users.saturating_sub(1));
        Ok(())
    }

    /// Its users stay counted, but it is inactive until the next one retains it.
    pub fn reset_primary(&self) -> Result {
        let state = self.primary.state.lock();
        if let Ok(context) = Context::find(self.primary.handle) {
            context.prepare_to_end();
            Context::table().take(context.handle)?.end();
        }
        state.flags.set(0);
        Ok(())
    }

    /// Its flags, and whether it is active.
    pub fn primary_state(&self) -> (u32, bool) {
        let state = self.primary.state.lock();
        Context::find(self.primary.handle).map_or((state.flags.get(), false), |context| {
            (context.flags.load(Relaxed), true)
        })
    }

    pub fn set_primary_flags(&self, flags: u32) -> Result {
        check_flags(flags)?;
        let state = self.primary.state.lock();
        state.flags.set(flags);
        Context::find(self.primary.handle).map_or(Ok(()), |context| context.set_flags(flags))
    }
}
