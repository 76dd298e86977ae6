//! Numbers in Linux's files, and the rates at which they change.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Over a shorter time, counters move too little to give a rate.
const SHORTEST: Duration = Duration::from_millis(100);
/// An average over a longer time no longer says what is going on now.
const LONGEST: Duration = Duration::from_secs(10);

pub fn number(file: &Path) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    match text.trim().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.trim().parse().ok(),
    }
}

pub fn first_number(folder: &Path, files: &[&str]) -> Option<u64> {
    files.iter().find_map(|file| number(&folder.join(file)))
}

pub fn children(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

#[derive(Clone, Copy)]
struct Sample {
    time: Instant,
    counters: [u64; 2],
    ratio: Option<f64>,
}

/// How much the first of a file's counters has grown for each step of the second, since the last call.
/// Only a call with no recent one before it waits.
pub fn growth(file: &Path, read: impl Fn() -> Option<[u64; 2]>) -> Option<f64> {
    static LAST: Mutex<BTreeMap<PathBuf, Sample>> = Mutex::new(BTreeMap::new());
    let samples = || LAST.lock().unwrap_or_else(PoisonError::into_inner);
    let last = samples().get(file).copied();
    let before = match last {
        Some(last) if last.time.elapsed() < SHORTEST => return last.ratio,
        Some(last) if last.time.elapsed() < LONGEST => last.counters,
        _ => read().inspect(|_| std::thread::sleep(SHORTEST))?,
    };
    let (time, counters) = (Instant::now(), read()?);
    let [part, whole] = [0, 1].map(|index| counters[index].checked_sub(before[index]));
    let ratio = part.zip(whole.filter(|&whole| whole > 0));
    let ratio = ratio.map(|(part, whole)| part as f64 / whole as f64);
    samples().insert(
        file.into(),
        Sample {
            time,
            counters,
            ratio,
        },
    );
    ratio
}

/// Milliwatts, from a file that counts microjoules.
pub fn power_from_energy(file: &Path) -> Option<u64> {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let watts = growth(file, || {
        Some([number(file)?, START.elapsed().as_micros() as u64])
    })?;
    Some((watts * 1000.0) as u64)
}

#[cfg(all(test, unix))]
pub fn made_up(files: &[(&str, &str)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (file, text) in files {
        let file = root.path().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    root
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    #[test]
    fn growth_leaves_out_what_was_counted_before() {
        let calls = Cell::new(0);
        let read = || {
            calls.set(calls.get() + 1);
            Some([900 + calls.get(), 1000 + 4 * calls.get()])
        };
        assert_eq!(
            [(); 2].map(|()| super::growth("counters".as_ref(), read)),
            [Some(0.25); 2]
        );
    }
}
