//! Events, and fences, which are the same thing here.

use crate::handle::{self, Handle};
use crate::{Error, Status, fault, require};
use parking_lot::{Condvar, Mutex};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// How soon a waiter notices that the device is lost.
const PATIENCE: Duration = Duration::from_millis(50);

pub struct Pool;

#[derive(Default)]
pub struct Event {
    signalled: Mutex<bool>,
    news: Condvar,
    /// The commands that have yet to signal it, or to get past their wait for it.
    pub users: AtomicU32,
}

impl Event {
    pub fn signal(&self) {
        *self.signalled.lock() = true;
        self.news.notify_all();
    }

    pub fn wait(&self, limit: Duration) -> Status {
        let (start, mut signalled) = (Instant::now(), self.signalled.lock());
        loop {
            fault::check()?;
            match limit.saturating_sub(start.elapsed()) {
                _ if *signalled => return Ok(()),
                Duration::ZERO => return Err(Error::ZE_RESULT_NOT_READY),
                left => self.news.wait_for(&mut signalled, left.min(PATIENCE)),
            };
        }
    }

    fn check_unused(&self) -> Status {
        fault::check()?;
        require(
            self.users.load(SeqCst) == 0,
            "an event was reset or destroyed while a command still needs it",
        );
        Ok(())
    }
}

pub extern "system" fn create_pool(
    _: Handle,
    _: usize,
    _: u32,
    _: usize,
    out: &mut Handle,
) -> Status {
    *out = Handle::new(Pool);
    Ok(())
}

pub extern "system" fn create(_: Handle, _: usize, out: &mut Handle) -> Status {
    *out = Handle::new(Event::default());
    Ok(())
}

pub extern "system" fn destroy(event: Handle) -> Status {
    event.get::<Event>().check_unused()?;
    handle::destroy::<Event>(event)
}

pub extern "system" fn signal(event: Handle) -> Status {
    event.get::<Event>().signal();
    Ok(())
}

pub extern "system" fn wait(event: Handle, nanoseconds: u64) -> Status {
    event.get::<Event>().wait(Duration::from_nanos(nanoseconds))
}

pub extern "system" fn query(event: Handle) -> Status {
    wait(event, 0)
}

pub extern "system" fn reset(event: Handle) -> Status {
    let event = event.get::<Event>();
    event
        .check_unused()
        .map(|()| *event.signalled.lock() = false)
}
