//! The device's work in the timeline: a track for each stream, and an arrow from each call to its work.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::time::{Duration, SystemTime};

/// Tracks are numbered like threads, and no thread's number is this high.
const FIRST_TRACK: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkKind {
    Kernel,
    Copy,
    Fill,
}

/// Work that has ended.
pub struct Work<'a> {
    pub kind: WorkKind,
    pub name: &'a str,
    pub details: &'a str,
    pub device: u32,
    pub stream: u64,
    pub start: SystemTime,
    pub duration: Duration,
    /// The thread of the call that caused it, and a time within that call.
    pub call: Option<(u64, SystemTime)>,
}

/// What the summary reads of a piece of work.
#[derive(Deserialize)]
pub(crate) struct WorkEvent {
    pub name: String,
    #[serde(rename = "cat")]
    _kind: WorkKind,
    pub dur: f64,
}

impl Work<'_> {
    pub(crate) fn track_name(&self) -> Value {
        let name = format!("stream {} of device {}", self.stream, self.device);
        json!({"ph": "M", "name": "thread_name", "pid": std::process::id(),
               "tid": FIRST_TRACK + self.stream, "args": {"name": name}})
    }

    /// `arrow` is a number that this process has not used yet, and `time` gives the timeline's microseconds.
    pub(crate) fn events(&self, arrow: u32, time: impl Fn(SystemTime) -> f64) -> Vec<Value> {
        let (process, track, start) = (
            std::process::id(),
            FIRST_TRACK + self.stream,
            time(self.start),
        );
        let work = json!({"ph": "X", "name": self.name, "cat": self.kind, "pid": process, "tid": track, "ts": start,
                          "dur": crate::microseconds(self.duration), "args": {"details": self.details}});
        let id = u64::from(process) << 24 ^ u64::from(arrow);
        let end = |(phase, track, time): (&str, u64, f64)| {
            json!({"ph": phase, "name": "call", "cat": "arrow", "id": id, "bp": "e",
                   "pid": process, "tid": track, "ts": time})
        };
        let ends =
            (self.call).map(|(thread, called)| [("s", thread, time(called)), ("f", track, start)]);
        [work]
            .into_iter()
            .chain(ends.into_iter().flatten().map(end))
            .collect()
    }
}
