//! Work that is being timed. A thread looks at it every moment, and reports what has ended.

use super::{Audience, Errand, Topic, clock};
use crate::line::{Stopwatch, crew};
use crate::stream::Stream;
use crate::{Result, driver};
use backend_api::{Event, steady_time};
use cuda_private::activity::{Activity, Name, Notice, Origin, Work};
use parking_lot::Mutex;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(1);
/// The host may learn of an end this many nanoseconds after it.
const LATE_NEWS: u64 = 500_000;

struct Pending {
    name: String,
    work: Work,
    origin: Origin,
    audience: Audience,
    device: u32,
    context: u64,
    stream: u64,
    /// The line holds it too, until all of the work is in the device's queue.
    watch: Arc<Stopwatch>,
    last_seen_running: u64,
}

struct Waiting {
    /// By the stream that really runs it.
    streams: BTreeMap<u64, VecDeque<Pending>>,
    has_thread: bool,
}

static WAITING: Mutex<Waiting> = Mutex::new(Waiting {
    streams: BTreeMap::new(),
    has_thread: false,
});
/// It is held while reporting.
static REPORTED: Mutex<Reported> = Mutex::new(Reported {
    last: BTreeMap::new(),
    ends: BTreeMap::new(),
});

struct Reported {
    /// For each device, its last work and when that started.
    last: BTreeMap<u32, (Arc<Stopwatch>, u64)>,
    /// For each stream that has more work, when its last ended.
    ends: BTreeMap<u64, u64>,
}

impl Stream {
    /// A stopwatch for the line to run around this work, if an observer wants it.
    #[inline(always)]
    pub(crate) fn watch(
        &self,
        describe: impl FnOnce() -> (String, Work),
    ) -> Result<Option<Arc<Stopwatch>>> {
        match super::is_observed() {
            true => self.start_watching(describe()),
            false => Ok(None),
        }
    }

    #[cold]
    fn start_watching(&self, (name, work): (String, Work)) -> Result<Option<Arc<Stopwatch>>> {
        let (audience, device) = (Topic::of(&work).audience(), self.context.device);
        if audience.is_empty() {
            return Ok(None);
        }
        let watch = Arc::new(self.context.outcome(Stopwatch::new(&*device.backend))?);
        let Errand { origin, stream } = Errand::current();
        let mut waiting = WAITING.lock();
        waiting
            .streams
            .entry(self.id)
            .or_default()
            .push_back(Pending {
                name,
                work,
                origin,
                audience,
                device: device.ordinal as u32,
                context: self.context.id,
                stream: stream.unwrap_or(self.id),
                watch: watch.clone(),
                last_seen_running: 0,
            });
        if !std::mem::replace(&mut waiting.has_thread, true) {
            crew::run(keep_collecting);
        }
        Ok(Some(watch))
    }
}

fn keep_collecting() {
    loop {
        std::thread::sleep(PAUSE);
        collect();
        let mut waiting = WAITING.lock();
        if waiting.streams.is_empty() || driver::get().is_err() {
            return waiting.has_thread = false;
        }
    }
}

/// Reports all work that has ended.
pub fn collect() {
    if driver::get().is_err() {
        return;
    }
    let Reported { last, ends } = &mut *REPORTED.lock();
    let (mut ended, now) = (take_ended(), steady_time());
    // Neighbours in time give each other's distance most exactly.
    ended.sort_by_key(|it| it.watch.submitted());
    for pending in ended {
        let before = last.get(&pending.device);
        // Work that a fault has dropped or cut short has no time.
        if let Some([start, end]) = pending.times(before, ends.get(&pending.stream), now) {
            ends.insert(pending.stream, end);
            pending.report(start, end);
            last.insert(pending.device, (pending.watch, start));
        }
    }
    let waiting = WAITING.lock();
    ends.retain(|stream, _| waiting.streams.contains_key(stream));
}

/// It holds no lock while it asks the devices, so launches go on.
fn take_ended() -> Vec<Pending> {
    let streams = Vec::from_iter(WAITING.lock().streams.keys().copied());
    let mut ended = Vec::new();
    for stream in streams {
        let oldest = || WAITING.lock().streams.get_mut(&stream)?.pop_front();
        let mut unfinished = None;
        while let Some(mut pending) = oldest() {
            if !pending.has_ended() {
                unfinished = Some(pending);
                break;
            }
            ended.push(pending);
        }
        let streams = &mut WAITING.lock().streams;
        let rest = streams.entry(stream).or_default();
        unfinished.into_iter().for_each(|it| rest.push_front(it));
        if rest.is_empty() {
            streams.remove(&stream);
        }
    }
    ended
}

impl Pending {
    fn has_ended(&mut self) -> bool {
        let now = steady_time();
        if Arc::get_mut(&mut self.watch).is_none() {
            return false;
        }
        let is_running = self.watch.end.is_complete() == Ok(false);
        if is_running {
            self.last_seen_running = now;
        }
        !is_running
    }

    fn times(
        &self,
        before: Option<&(Arc<Stopwatch>, u64)>,
        stream_free: Option<&u64>,
        now: u64,
    ) -> Option<[u64; 2]> {
        let nanoseconds =
            |from: &dyn Event, to: &dyn Event| Some(to.since(from).ok()?.as_nanos() as i64);
        let (submitted, start) = (self.watch.submitted()?, &*self.watch.start);
        let last_start =
            before.and_then(|(watch, time)| match nanoseconds(&*watch.start, start)? {
                0 => Some((*time, -nanoseconds(start, &*watch.start)?)),
                later => Some((*time, later)),
            });
        let duration = nanoseconds(start, &*self.watch.end)? as u64;
        let ended = self.last_seen_running.saturating_sub(LATE_NEWS)..=now;
        Some(clock::place(
            last_start,
            duration,
            submitted.max(*stream_free.unwrap_or(&0)),
            ended,
        ))
    }

    fn report(&self, start: u64, end: u64) {
        self.audience.tell(&Notice::Ended(&Activity {
            name: Name::new(&self.name),
            work: self.work,
            origin: self.origin,
            device: self.device,
            context: self.context,
            stream: self.stream,
            start,
            end,
        }));
    }
}
