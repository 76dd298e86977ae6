//! The log of calls. A call gets one line when it begins and another when it returns, and a finished trace
//! keeps only the last of them.

use crate::Outcome;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::io::{self, BufRead, Write};
use std::time::Duration;

/// How the line of a call's beginning ends.
pub const UNFINISHED: &str = "<unfinished>";

pub fn line(
    time: Duration,
    thread: u64,
    function: &str,
    arguments: &str,
    ending: impl Display,
) -> String {
    let (seconds, process) = (time.as_secs_f64(), std::process::id());
    format!("{seconds:11.6} {process}/{thread} {function}({arguments}) {ending}\n")
}

pub struct Entry {
    pub seconds: f64,
    process: u32,
    thread: u64,
    pub function: String,
}

impl Entry {
    fn parse(line: &[u8]) -> Option<Self> {
        let head = line.split(|&byte| byte == b'(').next()?;
        let mut words = str::from_utf8(head).ok()?.split_whitespace();
        let (seconds, (process, thread)) = (words.next()?, words.next()?.split_once('/')?);
        Some(Self {
            seconds: seconds.parse().ok()?,
            process: process.parse().ok()?,
            thread: thread.parse().ok()?,
            function: words.next()?.to_owned(),
        })
    }

    /// The beginning of a slice that has no end.
    pub fn event(&self) -> Value {
        json!({"ph": "B", "name": self.function, "cat": Outcome::Unfinished, "pid": self.process,
               "tid": self.thread, "ts": self.seconds * 1e6})
    }
}

fn is_beginning(line: &[u8]) -> bool {
    line.trim_ascii_end().ends_with(UNFINISHED.as_bytes())
}

/// The calls that never returned, by their lines' numbers.
pub fn unfinished(log: impl BufRead) -> io::Result<BTreeMap<usize, Entry>> {
    // A call may lie within another of its thread, by way of a callback.
    let mut open: HashMap<_, Vec<(usize, Entry)>> = HashMap::new();
    for (number, line) in log.split(b'\n').enumerate() {
        let line = line?;
        let Some(entry) = Entry::parse(&line) else {
            continue;
        };
        let calls = open.entry((entry.process, entry.thread)).or_default();
        if is_beginning(&line) {
            calls.push((number, entry));
        } else {
            calls.pop_if(|(_, begun)| begun.function == entry.function);
        }
    }
    Ok(open.into_values().flatten().collect())
}

/// It keeps those of the `unfinished` calls.
pub fn copy_without_beginnings(
    log: impl BufRead,
    unfinished: &BTreeMap<usize, Entry>,
    output: &mut dyn Write,
) -> io::Result<()> {
    for (number, line) in log.split(b'\n').enumerate() {
        let line = line?;
        if !is_beginning(&line) || unfinished.contains_key(&number) {
            output.write_all(&line)?;
            output.write_all(b"\n")?;
        }
    }
    Ok(())
}
