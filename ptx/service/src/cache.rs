//! The disk cache of compiled kernels, one to a file. It also keeps refusals, and [`Mark`]s.
//!
//! A file is named after its key, and holds a checksum of the key and the kernel, then the kernel. Readers
//! take no lock, and treat any damage as a miss. Writers lock the *ledger*, a file with the total size,
//! which saves listing the folder on each write.

use crate::{os, protocol, setting};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// The number is the version of the format.
const SUBFOLDER: &str = "kernels-1";
const LEDGER: &str = "ledger";
/// The entry being written. A killed writer leaves it to the next one. The others are for when a virus
/// scanner holds that.
const PARTIALS: [&str; 4] = ["partial", "partial-2", "partial-3", "partial-4"];
const CHECKSUM_BYTES: usize = 16;

/// As on NVIDIA's driver.
const DEFAULT_LIMIT: u64 = 1 << 30;
/// A writer that is stopped, as in a debugger, must not stop the others.
const LOCK_TIME: Duration = Duration::from_secs(2);
const SCAN_TIME: Duration = Duration::from_millis(500);

pub type Key = u128;

pub fn key(parts: &[&[u8]]) -> Key {
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    parts.iter().for_each(|part| hasher.update(part));
    hasher.digest128()
}

#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub kernels: usize,
    pub bytes: u64,
}

/// One bit about a kernel, which outlasts the program if there is a cache.
pub struct Mark(pub(crate) Option<(Cache, Key)>);

impl Mark {
    pub fn is_set(&self) -> bool {
        (self.0.as_ref()).is_some_and(|(cache, key)| cache.get(*key) == Some(true))
    }

    pub fn set(&self, value: bool) {
        if let Some((cache, key)) = &self.0 {
            // Storing a kernel has already said why it fails.
            let _ = cache.put(*key, &value);
        }
    }
}

struct Entry {
    last_used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

impl Cache {
    /// Creates nothing until a kernel is stored.
    pub fn new(folder: &Path, limit: u64) -> Self {
        Self {
            folder: folder.join(SUBFOLDER),
            limit,
        }
    }

    /// Follows `ZLUDA_CACHE_DIR`, `CUDA_CACHE_MAXSIZE` and `CUDA_CACHE_DISABLE`. It is `None` for a
    /// user with no home folder.
    pub fn from_env() -> Option<Self> {
        let number = |name| {
            let text = setting(name)?;
            let number = text.to_string_lossy().trim().parse::<u64>();
            number
                .inspect_err(|_| log::warn!("{name} is ignored: {text:?} is not a number"))
                .ok()
        };
        let limit = match number("CUDA_CACHE_DISABLE") {
            None | Some(0) => number("CUDA_CACHE_MAXSIZE").unwrap_or(DEFAULT_LIMIT),
            Some(_) => 0,
        };
        let folder =
            setting("ZLUDA_CACHE_DIR").or_else(|| Some(os::user_cache_folder()?.join("zluda")));
        Some(Self::new(&std::path::absolute(folder?).ok()?, limit))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// In bytes.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn is_enabled(&self) -> bool {
        self.limit > 0
    }

    pub fn usage(&self) -> io::Result<Usage> {
        let entries = self.entries()?;
        let bytes = entries.iter().map(|entry| entry.bytes).sum();
        Ok(Usage {
            kernels: entries.len(),
            bytes,
        })
    }

    pub fn clear(&self) -> io::Result<()> {
        self.with_ledger(|ledger| write_ledger(ledger, self.shrink_to(0)?))
    }

    /// Fails, and says why, if kernels cannot be stored.
    pub fn check_writable(&self) -> io::Result<()> {
        self.with_ledger(|_| Ok(()))
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        let mut file = patiently(|| os::open_entry(&self.path(key))).ok()?;
        // CPU kernels run inside the program, so refuse a file that another user could have written.
        let metadata = file.metadata().ok()?;
        if !os::is_private(&metadata) || metadata.len() > self.limit {
            return None;
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (stored, kernel) = bytes.split_first_chunk()?;
        if *stored != checksum(key, kernel) {
            return None;
        }
        // The time only orders eviction, so a failure, as on a read-only disk, is harmless.
        let _ = file.set_modified(SystemTime::now());
        protocol::decode(kernel).ok()
    }

    pub(crate) fn put(&self, key: Key, kernel: &impl Serialize) -> io::Result<()> {
        let kernel = protocol::encode(kernel);
        let bytes = (CHECKSUM_BYTES + kernel.len()) as u64;
        let Some(room_for_others) = self.limit.checked_sub(bytes) else {
            return Ok(());
        };
        self.with_ledger(|ledger| {
            let others = match read_ledger(ledger) {
                Some(counted) if counted <= room_for_others => counted,
                // Evict an extra eighth, so that the folder is seldom listed.
                Some(_) => self.shrink_to(room_for_others - room_for_others / 8)?,
                None => self.shrink_to(room_for_others)?,
            };
            // Counted first: after a kill the ledger may then be too high, but never too low.
            write_ledger(ledger, others + bytes)?;
            let (partial, mut file) = patiently(|| self.open_partial())?;
            let written = file.write_all(&[&checksum(key, &kernel), &kernel[..]].concat());
            drop(file);
            let stored = written.and_then(|()| patiently(|| fs::rename(&partial, self.path(key))));
            stored.inspect_err(|_| drop(fs::remove_file(&partial)))
        })
    }

    fn open_partial(&self) -> io::Result<(PathBuf, File)> {
        let open = |name| {
            let (path, mut options) = (self.folder.join(name), os::private_file());
            let file = options
                .write(true)
                .create(true)
                .truncate(true)
                .open(&path)?;
            Ok((path, file))
        };
        let [first, others @ ..] = PARTIALS;
        others
            .into_iter()
            .fold(open(first), |opened, name| match opened {
                Err(error) if os::is_held(&error) => open(name),
                other => other,
            })
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{key:032x}"))
    }

    fn with_ledger(&self, work: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        os::create_private_folder(&self.folder)?;
        if !os::is_private(&self.folder.metadata()?) {
            return Err(io::Error::other("other users can write to it"));
        }
        let mut options = os::private_file();
        options.read(true).write(true).create(true);
        let ledger = patiently(|| options.open(self.folder.join(LEDGER)))?;
        let due = Instant::now() + LOCK_TIME;
        while let Err(error) = ledger.try_lock() {
            if !matches!(error, TryLockError::WouldBlock) || due < Instant::now() {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        let result = work(&ledger);
        // Closing unlocks it too, unless another thread has forked meanwhile.
        let _ = ledger.unlock();
        result
    }

    fn entries(&self) -> io::Result<Vec<Entry>> {
        let listing = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            other => other?,
        };
        let entries = listing.flatten().filter_map(|entry| {
            Key::from_str_radix(entry.file_name().to_str()?, 16).ok()?;
            let file = entry.metadata().ok()?;
            Some(Entry {
                last_used: file.modified().ok()?,
                bytes: file.len(),
                path: entry.path(),
            })
        });
        Ok(entries.collect())
    }

    /// Evicts the least recently used kernels, and gives the bytes that are left.
    fn shrink_to(&self, goal: u64) -> io::Result<u64> {
        let mut entries = self.entries()?;
        entries.sort_unstable_by_key(|entry| entry.last_used);
        let mut bytes = entries.iter().map(|entry| entry.bytes).sum();
        for entry in entries {
            if bytes <= goal && goal > 0 {
                break;
            }
            match fs::remove_file(entry.path) {
                Ok(()) => bytes -= entry.bytes,
                Err(error) if os::is_held(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(bytes)
    }
}

/// Tries again for as long as a virus scanner may hold a file.
fn patiently<T>(attempt: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let due = Instant::now() + SCAN_TIME;
    loop {
        match attempt() {
            Err(error) if os::is_held(&error) && Instant::now() < due => {
                std::thread::sleep(Duration::from_millis(5));
            }
            result => return result,
        }
    }
}

fn checksum(key: Key, kernel: &[u8]) -> [u8; CHECKSUM_BYTES] {
    self::key(&[&key.to_le_bytes(), kernel]).to_le_bytes()
}

fn read_ledger(mut ledger: &File) -> Option<u64> {
    let mut bytes = [0; 8];
    ledger.read_exact(&mut bytes).ok()?;
    Some(u64::from_le_bytes(bytes))
}

fn write_ledger(mut ledger: &File, bytes: u64) -> io::Result<()> {
    ledger.rewind()?;
    ledger.write_all(&bytes.to_le_bytes())
}
