//! A CUDA program for `cargo xtask drivers`, whose GPUs run nothing.
//!
//! - `visitor open` prints the device's attributes as `NAME=VALUE`, and allocates each kind of memory.
//! - `visitor limits` prints a kernel's occupancy, launches the largest block and cooperative grid, and maps memory twice.
//! - `visitor compile WIDTH HEIGHT FILE` launches each kernel of a file, with zeros for its parameters. That takes
//!   it through the vendor's compiler. The driver's log has the outcome.

mod kernels;
mod limits;
mod survey;

use anyhow::{Result, anyhow, bail};
use cuda_client::{Driver, answer};

/// Names a failed call in its error.
fn named<T>(call: &str, result: cuda_client::Result<T>) -> Result<T> {
    result.map_err(|error| anyhow!("{call} gave {:?}", error.name().unwrap_or_default()))
}

fn enter_context(driver: &Driver) -> Result<()> {
    // SAFETY: each call gets numbers, a handle that the driver checks, or a place for its answer.
    unsafe {
        named("cuInit", driver.cuInit(0))?;
        let context = answer(|context| driver.cuDevicePrimaryCtxRetain(context, 0));
        let context = named("cuDevicePrimaryCtxRetain", context)?;
        named("cuCtxSetCurrent", driver.cuCtxSetCurrent(context))
    }
}

fn main() -> Result<()> {
    let driver = Driver::open(cuda_client::NAME)?;
    enter_context(&driver)?;
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match &arguments[..] {
        [verb] if verb == "open" => survey::run(&driver),
        [verb] if verb == "limits" => limits::run(&driver),
        [verb, width, height, file] if verb == "compile" => {
            let block = [width.parse()?, height.parse()?];
            kernels::launch_all(&driver, &std::fs::read(file)?, block)
        }
        _ => bail!("usage: visitor open | visitor limits | visitor compile WIDTH HEIGHT FILE"),
    }
}
