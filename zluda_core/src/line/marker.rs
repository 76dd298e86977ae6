//! An event that can be recorded in a line's backlog.
//!
//! The back end's event still looks complete until the record reaches the device, so queries and waits
//! first check whether it is held on the host.

use super::Line;
use backend_api::{Device, Event, Neighbours, Result, Waiter};
use parking_lot::{Condvar, Mutex};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

const NAP: Duration = Duration::from_millis(20);

/// One that was never recorded is complete.
#[derive(Default)]
pub(crate) struct Marker {
    timed: bool,
    /// The latest record. It is stored only after it is queued, so two lines never wait for each other.
    last: Mutex<Option<Arc<Point>>>,
}

/// One record of a marker.
pub(super) struct Point {
    pub event: Box<dyn Event>,
    /// The address of the event's device, if no other can wait for it.
    only_for: Option<usize>,
    /// `Some` while the record is in a backlog: the lines to resume when it leaves.
    held: Mutex<Option<Vec<Arc<Line>>>>,
    released: Condvar,
    /// Whether a polling kernel ran [in place](super::in_place) before it.
    pub follows_poll: AtomicBool,
}

impl Marker {
    pub fn new(timed: bool) -> Self {
        let last = Mutex::default();
        Self { timed, last }
    }

    pub(super) fn point(&self) -> Option<Arc<Point>> {
        self.last.lock().clone()
    }

    pub(super) fn move_on(
        &self,
        device: &dyn Device,
        record: impl FnOnce(&Arc<Point>) -> Result<()>,
    ) -> Result<()> {
        let mut last = self.last.lock();
        match &*last {
            // Only a backlog or a waiter could still need the old one.
            Some(point) if Arc::strong_count(point) == 1 => record(point),
            _ => {
                let point = Point::new(device, self.timed)?;
                record(&point).map(|()| *last = Some(point))
            }
        }
    }

    pub fn is_complete(&self) -> Result<bool> {
        match self.point() {
            Some(point) => Ok(!point.is_held() && point.event.is_complete()?),
            None => Ok(true),
        }
    }

    /// Whether work before it may still run. A fault of the whole device has ended that too.
    pub fn is_pending(&self) -> bool {
        self.is_complete() == Ok(false)
    }

    pub fn synchronize_unless(&self, waiter: &dyn Waiter) -> Result<bool> {
        (self.point()).map_or(Ok(true), |point| point.synchronize_unless(waiter))
    }

    /// Waits until it is not [pending](Self::is_pending).
    pub fn settle(&self) {
        let _ = self.synchronize_unless(&|| false);
    }

    /// Zero if `start` came later. Both are timed and were complete, unless recorded again since.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        match [self.point(), start.point()] {
            [Some(end), Some(start)] if !end.is_held() && !start.is_held() => {
                end.event.since(&*start.event)
            }
            _ => Ok(Duration::ZERO),
        }
    }
}

fn address_of(device: &dyn Device) -> usize {
    std::ptr::from_ref(device).addr()
}

impl Point {
    pub fn new(device: &dyn Device, timed: bool) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            event: device.create_event(timed)?,
            only_for: (device.neighbours() == Neighbours::Apart).then(|| address_of(device)),
            held: Mutex::default(),
            released: Condvar::new(),
            follows_poll: false.into(),
        }))
    }

    /// Whether the host has to do the waiting for a queue of this device.
    pub fn is_out_of_reach(&self, device: &dyn Device) -> bool {
        self.only_for.is_some_and(|it| it != address_of(device)) || self.may_be_behind_poll()
    }

    /// If so, a queue that waited for it could hold up what that kernel polls for.
    pub fn may_be_behind_poll(&self) -> bool {
        self.follows_poll.load(SeqCst) && self.event.is_complete() == Ok(false)
    }

    pub fn hold(&self) {
        *self.held.lock() = Some(Vec::new());
    }

    pub fn is_held(&self) -> bool {
        self.held.lock().is_some()
    }

    /// Says whether the line has to wait, in which case [`release`](Self::release) will give it.
    pub fn holds_up(&self, line: &Arc<Line>) -> bool {
        let mut held = self.held.lock();
        held.as_mut()
            .map(|lines| lines.push(line.clone()))
            .is_some()
    }

    pub fn release(&self) -> Vec<Arc<Line>> {
        let lines = self.held.lock().take();
        self.released.notify_all();
        lines.unwrap_or_default()
    }

    pub fn synchronize_unless(&self, waiter: &dyn Waiter) -> Result<bool> {
        while self.is_held() {
            if waiter.gives_up() {
                return Ok(false);
            }
            (self.released).wait_while_for(&mut self.held.lock(), |held| held.is_some(), NAP);
        }
        self.event.synchronize_unless(waiter)
    }
}
