//! Each checked process has a file with one [`Entry`] on each line. A finding is written when it first
//! happens, so that a crash or a hang loses none.

use crate::finding::Finding;
use crate::settings;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    /// A kernel has been launched for the first time.
    Checked,
    /// They are numbered in the order of the file, from 0.
    Found(Box<Finding>),
    Repeated {
        finding: usize,
        times: u64,
    },
    /// Something could not be checked.
    Note(String),
}

/// Names sort by time. Containers share process numbers.
static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
    let time = SystemTime::now().duration_since(UNIX_EPOCH);
    let nanoseconds = time.unwrap_or_default().as_nanos();
    settings::folder().join(format!("{nanoseconds:024}-{}", std::process::id()))
});

pub(crate) fn write(entry: &Entry) {
    let line = serde_json::to_string(entry).unwrap_or_default() + "\n";
    // No file stays open, since programs close descriptors that they don't know.
    let file = File::options().create(true).append(true).open(&*PATH);
    if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
        let path = PATH.display();
        let _ = write!(
            std::io::stderr(),
            "zluda: cannot write {path}: {error}: {line}"
        );
    }
}

/// Gives its number.
pub(crate) fn add(finding: Finding) -> usize {
    static COUNT: Mutex<usize> = Mutex::new(0);
    let mut count = COUNT.lock();
    write(&Entry::Found(Box::new(finding)));
    *count += 1;
    *count - 1
}
