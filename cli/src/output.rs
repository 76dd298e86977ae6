//! Terminal output that escapes control characters from users' files, and does not panic on a closed pipe.

use anyhow::{Context, Result};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// Writes a line to the standard output.
pub fn say(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(line))
}

/// Writes a line to the standard error.
pub fn complain(line: impl Display) {
    let _ = writeln!(io::stderr(), "zluda: {}", printable(line));
}

pub fn say_json(value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(
        io::stdout(),
        "{}",
        serde_json::to_string_pretty(value)?
    )?)
}

/// A file for results, with its folder.
pub fn create(path: &Path) -> Result<File> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| File::create(path))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Escapes the characters that a terminal would interpret, or that XML cannot hold.
pub fn printable(text: impl Display) -> String {
    let mut safe = String::new();
    for c in text.to_string().chars() {
        if (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{fffe}' | '\u{ffff}') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

pub fn indented(text: impl Display) -> String {
    format!("  {}", text.to_string().trim_end().replace('\n', "\n  "))
}

pub fn mebibytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe)
}

/// Drops the error's source: its message already includes that, which would otherwise be shown twice.
pub fn walk_error(error: walkdir::Error) -> anyhow::Error {
    anyhow::anyhow!("{error}")
}
