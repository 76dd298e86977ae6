//! These mark a range for a profiler. As with NVIDIA's driver, they do nothing when none is attached.

use crate::prelude::*;

pub fn start() -> Result {
    Context::current().map(drop)
}

pub fn stop() -> Result {
    start()
}
