//! The files of a trace. `docs/tracing.md` describes them.
//!
//! All processes of a program append to the same files, a whole line with each write and with no buffer.
//! So a crash loses no call, and a forked child needs no care.
#![forbid(unsafe_code)]

mod log;
mod modules;
mod span;
mod summary;
mod work;
mod writer;

pub use modules::{modules_in, units_with};
pub use span::{Extent, Span, SpanKind};
pub use summary::{Summary, finish};
pub use work::{Work, WorkKind};
pub use writer::{Call, Writer};

use serde::{Deserialize, Serialize};
use std::path::Path;
use std::{fs, io};

/// The setting that names the folder.
pub const FOLDER_SETTING: &str = "ZLUDA_TRACE_DIR";
/// The setting that names the driver that gets the calls.
pub const DRIVER_SETTING: &str = "ZLUDA_TRACE_DRIVER";

const MANIFEST: &str = "trace.json";
const LOG: &str = "calls.log";
const TIMELINE: &str = "timeline.json";
const MODULES: &str = "modules";

const FORMAT: &str = "zluda-trace";
/// Version 1 had only calls that returned, and a number of its own for each unit of a module.
const VERSION: u32 = 2;

fn microseconds(time: std::time::Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: String,
    version: u32,
    /// Since 1970. All other times count from here.
    start_microseconds: u64,
}

impl Manifest {
    fn read(folder: &Path) -> io::Result<Self> {
        let manifest = serde_json::from_slice(&fs::read(folder.join(MANIFEST))?).ok();
        manifest
            .filter(|manifest: &Self| {
                manifest.format == FORMAT && (1..=VERSION).contains(&manifest.version)
            })
            .ok_or_else(|| {
                io::Error::other(format!(
                    "its {MANIFEST} is not that of a trace of version {VERSION} or earlier"
                ))
            })
    }
}

/// What a call's result means to someone who looks for a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It hung or crashed, or the program ended meanwhile.
    Unfinished,
    Failed,
    Unsupported,
    /// A function or table that the program asked for and did not get, which it may never need.
    Missing,
    /// Success, or an answer such as "not ready".
    Normal,
}

/// A complete event of the Trace Event Format, with times in microseconds.
#[derive(Serialize, Deserialize)]
struct Event<Text> {
    ph: char,
    name: Text,
    cat: Outcome,
    pid: u32,
    tid: u64,
    ts: f64,
    dur: f64,
    args: Details<Text>,
}

#[derive(Serialize, Deserialize)]
struct Details<Text> {
    arguments: Text,
    result: Text,
    /// What tells this call from others of its function, such as a kernel's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<Text>,
    /// What the driver said about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Text>,
}

/// Starts a trace in a folder that is new, empty or holds an earlier trace, which it replaces.
pub fn start(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    if folder.join(MANIFEST).exists() {
        Manifest::read(folder)?;
        for removal in [
            fs::remove_dir_all(folder.join(MODULES)),
            fs::remove_file(folder.join(LOG)),
            fs::remove_file(folder.join(TIMELINE)),
        ] {
            removal.or_else(|error| {
                if error.kind() == io::ErrorKind::NotFound {
                    Ok(())
                } else {
                    Err(error)
                }
            })?;
        }
    } else if folder.read_dir()?.next().is_some() {
        return Err(io::Error::other(
            "it holds other files: name a new or empty folder",
        ));
    }
    Writer::open(folder).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::{Duration, SystemTime};

    fn record(folder: &Path, calls: &[(&str, &str, Outcome)]) {
        start(folder).unwrap();
        let writer = Writer::open(folder).unwrap();
        for &(function, result, outcome) in calls {
            let (start, duration) = (SystemTime::now(), Duration::from_millis(1));
            let call = Call {
                function,
                arguments: "name: \"k\"",
                subject: None,
                reason: None,
                result,
                outcome,
                thread: 1,
                start,
                duration,
            };
            writer.record(&call).unwrap();
        }
    }

    #[test]
    fn the_summary_puts_trouble_first_and_the_timeline_is_json() {
        let folder = tempfile::tempdir().unwrap();
        let unsupported = ("cuGLInit", "CUDA_ERROR_NOT_SUPPORTED", Outcome::Unsupported);
        let failed = ("cuMemAlloc_v2", "CUDA_ERROR_OUT_OF_MEMORY", Outcome::Failed);
        record(
            folder.path(),
            &[
                ("cuInit", "CUDA_SUCCESS", Outcome::Normal),
                unsupported,
                failed,
                failed,
            ],
        );
        let summary = finish(folder.path()).unwrap().to_string();
        let place = |text| {
            summary
                .find(text)
                .unwrap_or_else(|| panic!("no {text} in {summary}"))
        };
        assert!(
            place("2  cuMemAlloc_v2") < place("cuGLInit") && place("cuGLInit") < place("cuInit")
        );
        let timeline = fs::read(folder.path().join(TIMELINE)).unwrap();
        let events: Vec<serde_json::Value> = serde_json::from_slice(&timeline).unwrap();
        assert_eq!(events.len(), 4);
    }

    #[test]
    fn the_devices_work_is_summed_up_by_time() {
        let folder = tempfile::tempdir().unwrap();
        record(
            folder.path(),
            &[("cuInit", "CUDA_SUCCESS", Outcome::Normal)],
        );
        let writer = Writer::open(folder.path()).unwrap();
        for (name, milliseconds) in [("quick", 1), ("_Z4slowPi", 5), ("quick", 2)] {
            let work = Work {
                kind: WorkKind::Kernel,
                name,
                details: "",
                device: 0,
                stream: milliseconds,
                start: SystemTime::now(),
                duration: Duration::from_millis(milliseconds),
                call: Some((1, SystemTime::now())),
            };
            writer.record_work(&work).unwrap();
        }
        let summary = finish(folder.path()).unwrap();
        let rows = "        1  _Z4slowPi (5.0ms)\n        2  quick (3.0ms)\n";
        assert!(summary.to_string().ends_with(rows), "{summary}");
        assert_eq!(summary.calls(), 1);
    }

    #[test]
    fn only_calls_that_never_returned_stay_unfinished() {
        let folder = tempfile::tempdir().unwrap();
        start(folder.path()).unwrap();
        let writer = Writer::open(folder.path()).unwrap();
        for (thread, function) in [(1, "cuCtxDestroy"), (2, "cuInit"), (1, "cuInit")] {
            writer.begin(thread, function, "flags: 0").unwrap();
        }
        let call = Call {
            function: "cuInit",
            arguments: "flags: 0",
            subject: None,
            reason: None,
            result: "CUDA_SUCCESS",
            outcome: Outcome::Normal,
            thread: 1,
            start: SystemTime::now(),
            duration: Duration::ZERO,
        };
        writer.record(&call).unwrap();
        for _ in 0..2 {
            let summary = finish(folder.path()).unwrap().to_string();
            let expected = "Calls that never returned:\n        1  cuCtxDestroy (first at";
            assert!(summary.starts_with(expected), "{summary}");
            let log = fs::read_to_string(folder.path().join(LOG)).unwrap();
            let calls = log.lines().map(|line| line.split_once('/').unwrap().1);
            let expected = [
                "1 cuCtxDestroy(flags: 0) <unfinished>",
                "2 cuInit(flags: 0) <unfinished>",
                "1 cuInit(flags: 0) = CUDA_SUCCESS <0.0ns>",
            ];
            assert_eq!(Vec::from_iter(calls), expected);
            let timeline = fs::read(folder.path().join(TIMELINE)).unwrap();
            let events: Vec<serde_json::Value> = serde_json::from_slice(&timeline).unwrap();
            assert_eq!(events.len(), 3);
        }
    }

    #[test]
    fn a_torn_last_line_costs_only_itself() {
        let folder = tempfile::tempdir().unwrap();
        record(
            folder.path(),
            &[("cuInit", "CUDA_SUCCESS", Outcome::Normal); 2],
        );
        let timeline = fs::File::options()
            .write(true)
            .open(folder.path().join(TIMELINE))
            .unwrap();
        timeline
            .set_len(timeline.metadata().unwrap().len() - 9)
            .unwrap();
        assert_eq!(finish(folder.path()).unwrap().calls(), 1);
    }

    #[test]
    fn only_a_trace_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        for _ in 0..2 {
            record(
                folder.path(),
                &[("cuInit", "CUDA_SUCCESS", Outcome::Normal)],
            );
            assert_eq!(finish(folder.path()).unwrap().calls(), 1);
        }
        fs::write(folder.path().join(MANIFEST), "someone's notes").unwrap();
        assert!(start(folder.path()).is_err());
        fs::remove_file(folder.path().join(MANIFEST)).unwrap();
        assert!(start(folder.path()).is_err());
        assert!(folder.path().join(LOG).exists());
    }
}
