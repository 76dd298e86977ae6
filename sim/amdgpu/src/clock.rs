//! The simulated GPU's clocks. They follow the host's, so that timed waits in kernels end on time.

pub const SHADER_HZ: u64 = 1_000_000_000;
pub const REALTIME_HZ: u64 = 100_000_000;

/// `CLOCK_MONOTONIC`, which is also the time that HIP compares timestamps with.
pub fn nanoseconds() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(crate) fn shader_cycles() -> u64 {
    nanoseconds() / (1_000_000_000 / SHADER_HZ)
}

pub(crate) fn realtime() -> u64 {
    nanoseconds() / (1_000_000_000 / REALTIME_HZ)
}
