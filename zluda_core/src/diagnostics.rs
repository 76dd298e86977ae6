//! Messages for the user: each goes to stderr once, and to the log behind `cuLogs*`.

use crate::handle::object;
use crate::{Handle, Object, Result};
use backend_api::thread::without_signals;
use parking_lot::Mutex;
use std::collections::{BTreeSet, VecDeque};
use std::fmt::Display;
use std::io::Write;
use std::sync::Arc;

/// As many as NVIDIA's driver keeps.
const KEPT_MESSAGES: usize = 100;
/// After this many different messages, stderr gets no more.
const SHOWN_MESSAGES: usize = 1000;

struct Log {
    recent: VecDeque<String>,
    total: u32,
    shown: BTreeSet<String>,
}

static LOG: Mutex<Log> = Mutex::new(Log {
    recent: VecDeque::new(),
    total: 0,
    shown: BTreeSet::new(),
});

pub fn report(message: impl Display) {
    let message = message.to_string();
    let mut log = LOG.lock();
    if log.shown.len() < SHOWN_MESSAGES && log.shown.insert(message.clone()) {
        show(&message);
    }
    drop(log);
    note(message);
}

/// Only for the log, which `zluda trace` shows.
pub(crate) fn note(message: String) {
    let mut log = LOG.lock();
    if log.recent.len() == KEPT_MESSAGES {
        log.recent.pop_front();
    }
    log.recent.push_back(message.clone());
    log.total = log.total.wrapping_add(1);
    drop(log);
    for subscription in Subscription::table().all() {
        if let Topic::Log(listener) = &subscription.topic {
            listener(&message);
        }
    }
}

/// A line on stderr that is not an error.
pub(crate) fn show(message: &str) {
    write(&format!("zluda: {message}\n"));
}

pub(crate) fn write(text: &str) {
    // A closed stderr is no reason to fail the program's call, or to end it.
    let _ = without_signals(|| std::io::stderr().write_all(text.as_bytes()));
}

/// The position after the newest message.
pub fn position() -> u32 {
    LOG.lock().total
}

/// The messages from a position on that are still kept, and the position after them.
pub fn since(position: Option<u32>) -> (Vec<String>, u32) {
    let log = LOG.lock();
    let wanted = position.map_or(usize::MAX, |from| log.total.wrapping_sub(from) as usize);
    let skipped = log.recent.len().saturating_sub(wanted);
    (
        log.recent.iter().skip(skipped).cloned().collect(),
        log.total,
    )
}

/// A callback that the program has registered.
pub struct Subscription {
    handle: Handle,
    topic: Topic,
}
object!(Subscription, INVALID_VALUE);

pub enum Topic {
    Log(Box<dyn Fn(&str) + Send + Sync>),
    /// Memory over budget on a device. No back end has a budget, so it never happens.
    Budget(i32),
}

impl Subscription {
    pub fn start(topic: Topic) -> Result<Arc<Self>> {
        Self::table().insert(|handle| Self { handle, topic })
    }

    pub fn topic(&self) -> &Topic {
        &self.topic
    }

    pub fn end(&self) -> Result {
        Self::table().remove(self.handle).map(drop)
    }
}
