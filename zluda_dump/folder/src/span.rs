//! What a thread does around its driver calls, in the timeline.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::time::{Duration, SystemTime};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpanKind {
    Nvtx,
    Library,
    Compile,
}

#[derive(Clone, Copy)]
pub enum Extent {
    Lasts(Duration),
    Moment,
    /// With a number of the process's own. Such spans may overlap, and end on another thread.
    Begins(u64),
    Ends(u64),
}

pub struct Span<'a> {
    pub kind: SpanKind,
    pub name: &'a str,
    pub thread: u64,
    pub time: SystemTime,
    pub extent: Extent,
}

/// What the summary reads of a span.
#[derive(Deserialize)]
pub(crate) struct SpanEvent {
    pub name: String,
    pub cat: SpanKind,
    pub dur: f64,
}

impl Span<'_> {
    /// `time` gives the timeline's microseconds.
    pub(crate) fn event(&self, time: impl Fn(SystemTime) -> f64) -> Value {
        let (phase, key, value) = match self.extent {
            Extent::Lasts(duration) => ("X", "dur", json!(crate::microseconds(duration))),
            Extent::Moment => ("i", "s", json!("t")),
            Extent::Begins(id) => ("b", "id2", json!({"local": id.to_string()})),
            Extent::Ends(id) => ("e", "id2", json!({"local": id.to_string()})),
        };
        json!({"ph": phase, "name": self.name, "cat": self.kind, "pid": std::process::id(),
               "tid": self.thread, "ts": time(self.time), key: value})
    }
}
