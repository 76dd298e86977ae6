//! Times a kernel's work for [`backend_api::Kernel::report_time`].

use std::time::Duration;

pub fn timed<T>(report: &dyn Fn(Duration), work: impl FnOnce() -> T) -> T {
    let start = thread_time();
    let result = work();
    report(thread_time().saturating_sub(start));
    result
}

/// Processor time, which does not depend on the machine's load.
fn thread_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: it only writes `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
