use crate::{
    Details, Event, FORMAT, LOG, MANIFEST, MODULES, Manifest, Outcome, Span, TIMELINE, VERSION,
    Work, log, microseconds, modules,
};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// A call that has returned. Its texts hold no line breaks.
pub struct Call<'a> {
    pub function: &'a str,
    pub arguments: &'a str,
    pub subject: Option<&'a str>,
    pub reason: Option<&'a str>,
    pub result: &'a str,
    pub outcome: Outcome,
    pub thread: u64,
    pub start: SystemTime,
    pub duration: Duration,
}

pub struct Writer {
    folder: PathBuf,
    start: SystemTime,
    log: File,
    timeline: File,
    next_module: AtomicU32,
    next_arrow: AtomicU32,
    /// The streams whose tracks have been named.
    tracks: Mutex<BTreeSet<u64>>,
}

impl Writer {
    /// Joins the trace in a folder, or starts one there.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let folder = std::path::absolute(folder)?;
        fs::create_dir_all(folder.join(MODULES))?;
        let append = |name| {
            File::options()
                .create(true)
                .read(true)
                .append(true)
                .open(folder.join(name))
        };
        let (log, mut timeline) = (append(LOG)?, append(TIMELINE)?);

        timeline.lock()?;
        if timeline.metadata()?.len() == 0 {
            let start_microseconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
            let manifest = Manifest {
                format: FORMAT.into(),
                version: VERSION,
                start_microseconds,
            };
            fs::write(
                folder.join(MANIFEST),
                serde_json::to_string_pretty(&manifest)? + "\n",
            )?;
            timeline.write_all(b"[\n")?;
        }
        // Wine reports an error even though it unlocks.
        let _ = timeline.unlock();
        let start = UNIX_EPOCH + Duration::from_micros(Manifest::read(&folder)?.start_microseconds);
        Ok(Self {
            folder,
            start,
            log,
            timeline,
            next_module: AtomicU32::new(1),
            next_arrow: AtomicU32::new(1),
            tracks: Mutex::default(),
        })
    }

    /// Notes a call that has not returned yet.
    pub fn begin(&self, thread: u64, function: &str, arguments: &str) -> io::Result<()> {
        let time = self.start.elapsed().unwrap_or_default();
        let line = log::line(time, thread, function, arguments, log::UNFINISHED);
        (&self.log).write_all(line.as_bytes())
    }

    pub fn record(&self, call: &Call<'_>) -> io::Result<()> {
        let Call {
            function,
            arguments,
            subject,
            reason,
            result,
            thread,
            duration,
            ..
        } = *call;
        let (time, process) = (
            call.start.duration_since(self.start).unwrap_or_default(),
            process::id(),
        );
        let ending = format_args!("= {result} <{duration:.1?}>");
        let line = log::line(time, thread, function, arguments, ending);
        (&self.log).write_all(line.as_bytes())?;

        let mut line = serde_json::to_vec(&Event {
            ph: 'X',
            name: function,
            cat: call.outcome,
            pid: process,
            tid: thread,
            ts: microseconds(time),
            dur: microseconds(duration),
            args: Details {
                arguments,
                result,
                subject,
                reason,
            },
        })?;
        line.extend(b",\n");
        (&self.timeline).write_all(&line)
    }

    pub fn record_work(&self, work: &Work<'_>) -> io::Result<()> {
        let mut tracks = self.tracks.lock().unwrap_or_else(PoisonError::into_inner);
        let name = tracks.insert(work.stream).then(|| work.track_name());
        let time = |time| self.microseconds_to(time);
        let events = work.events(self.next_arrow.fetch_add(1, Relaxed), time);
        let lines = String::from_iter(name.iter().chain(&events).map(|it| format!("{it},\n")));
        (&self.timeline).write_all(lines.as_bytes())
    }

    pub fn record_span(&self, span: &Span<'_>) -> io::Result<()> {
        let event = span.event(|time| self.microseconds_to(time));
        (&self.timeline).write_all(format!("{event},\n").as_bytes())
    }

    fn microseconds_to(&self, time: SystemTime) -> f64 {
        microseconds(time.duration_since(self.start).unwrap_or_default())
    }

    /// Adds a unit to a module, or else starts one. Gives its number, and the file's path within the folder.
    pub fn save_unit(&self, ptx: &str, module: Option<u32>) -> io::Result<(u32, String)> {
        let mut unit = 1;
        loop {
            let number = module.unwrap_or_else(|| self.next_module.fetch_add(1, Relaxed));
            unit += u32::from(module.is_some());
            let name = format!("{MODULES}/{}", modules::file_name(number, unit));
            match File::create_new(self.folder.join(&name)) {
                // Another process took that number, or an earlier unit did.
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                file => return file?.write_all(ptx.as_bytes()).map(|()| (number, name)),
            }
        }
    }
}
