//! Times a kernel's work for [`backend_api::Kernel::report_time`].

use crate::system::thread_time;
use std::time::Duration;

pub fn timed<T>(report: &dyn Fn(Duration), work: impl FnOnce() -> T) -> T {
    let start = thread_time();
    let result = work();
    report(thread_time().saturating_sub(start));
    result
}
