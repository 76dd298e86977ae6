//! What the logs of calls have in common. Each library has its own format, settings and callback.

use parking_lot::Mutex;
use std::ffi::c_void;
use std::fs::File;
use std::io::{self, Write};
use std::time::{SystemTime, UNIX_EPOCH};

/// Where a log's text goes.
pub enum Sink {
    Stdout,
    Stderr,
    File(File),
    Stream(CStream),
}

/// A `FILE *` of the program.
pub struct CStream(*mut c_void);

// SAFETY: C's streams have locks of their own.
unsafe impl Send for CStream {}

impl Sink {
    /// Replaces the file. `%i` in its name stands for the process's id.
    pub fn create(name: &str) -> io::Result<Self> {
        File::create(name.replace("%i", &std::process::id().to_string())).map(Self::File)
    }

    /// What a variable of the environment names: `stdout`, `stderr` or a file.
    pub fn named(name: &str) -> io::Result<Self> {
        match name {
            "stdout" => Ok(Self::Stdout),
            "stderr" => Ok(Self::Stderr),
            _ => Self::create(name),
        }
    }

    /// # Safety
    /// The pointer is to a `FILE` that stays open for as long as the log writes to it.
    pub unsafe fn stream(file: *mut c_void) -> Self {
        Self::Stream(CStream(file))
    }

    fn write(&mut self, text: &[u8]) -> io::Result<()> {
        match self {
            Self::Stdout => {
                let mut stdout = io::stdout().lock();
                stdout.write_all(text).and_then(|()| stdout.flush())
            }
            Self::Stderr => io::stderr().write_all(text),
            Self::File(file) => file.write_all(text),
            Self::Stream(CStream(file)) => {
                // SAFETY: the promise of `stream`.
                unsafe {
                    libc::fwrite(text.as_ptr().cast(), 1, text.len(), file.cast());
                    libc::fflush(file.cast());
                }
                Ok(())
            }
        }
    }
}

/// The sinks of one log. Entries from several threads never mix.
#[derive(Default)]
pub struct Sinks(Mutex<Vec<Sink>>);

impl Sinks {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn replace(&self, sinks: impl IntoIterator<Item = Sink>) {
        *self.0.lock() = sinks.into_iter().collect();
    }

    /// A full disk or a closed pipe must not fail the call that is logged.
    pub fn write(&self, entry: &str) {
        for sink in self.0.lock().iter_mut() {
            _ = sink.write(entry.as_bytes());
        }
    }
}

/// The date and the time of day in UTC, such as `2026-12-31` and `21:30:05`.
pub fn now() -> [String; 2] {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    calendar(elapsed.unwrap_or_default().as_secs())
}

fn calendar(seconds: u64) -> [String; 2] {
    let text =
        humantime::format_rfc3339_seconds(UNIX_EPOCH + std::time::Duration::from_secs(seconds));
    let text = text.to_string();
    let (date, time) = text.split_once('T').unwrap_or_default();
    [date, time.trim_end_matches('Z')].map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_named_for_the_process_and_gets_each_entry() {
        let folder = tempfile::tempdir().unwrap();
        let sinks = Sinks::new();
        sinks.replace([Sink::named(&format!("{}/%i.log", folder.path().display())).unwrap()]);
        sinks.write("one\n");
        sinks.write("two\n");
        let path = folder.path().join(format!("{}.log", std::process::id()));
        assert_eq!(std::fs::read_to_string(path).unwrap(), "one\ntwo\n");
    }

    #[test]
    fn a_time_has_its_date_apart() {
        assert_eq!(calendar(1_709_251_199), ["2024-02-29", "23:59:59"]);
    }
}
