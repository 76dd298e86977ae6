//! What Linux says of the machine and of this thread.

use std::fs;
use std::time::Duration;

pub fn processor_name() -> Option<String> {
    entry("/proc/cpuinfo", "model name")
}

pub fn cache_bytes() -> Option<u32> {
    Some((number("/proc/cpuinfo", "cache size")? * 1024.0) as u32)
}

/// The first word or words after `key:` in one of the kernel's tables.
fn entry(file: &str, key: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    Some(
        pairs
            .find(|(name, _)| name.trim() == key)?
            .1
            .trim()
            .to_owned(),
    )
}

pub fn number(file: &str, key: &str) -> Option<f64> {
    entry(file, key)?.split_whitespace().next()?.parse().ok()
}

/// The bytes that the machine has, and those that are free, within the control group's limit.
pub fn memory() -> (u64, u64) {
    let limits = [
        "/sys/fs/cgroup/memory.max",
        "/sys/fs/cgroup/memory/memory.limit_in_bytes",
    ];
    let limit = limits
        .iter()
        .find_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
    let bytes = |key| {
        let kibibytes = number("/proc/meminfo", key).map_or(4 << 20, |number| number as u64);
        (kibibytes << 10).min(limit.unwrap_or(u64::MAX))
    };
    (bytes("MemTotal"), bytes("MemAvailable"))
}

pub fn current_core() -> i32 {
    // SAFETY: it only reads a number.
    unsafe { libc::sched_getcpu() }
}

/// Processor time, which does not depend on the machine's load.
pub fn thread_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: it only writes `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
