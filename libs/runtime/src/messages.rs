//! A status code says little, so a library also tells the user why a call failed.

use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::io::Write;

/// Each cause is shown once for each function.
#[cold]
pub fn report_once(function: &'static str, cause: String) {
    static SHOWN: Mutex<BTreeSet<(&str, String)>> = Mutex::new(BTreeSet::new());
    if SHOWN.lock().insert((function, cause.clone())) {
        // In one piece, since the processes of a job share the stream.
        let line = format!("zluda: {function}: {cause}\n");
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
