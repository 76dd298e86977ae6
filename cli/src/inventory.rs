//! Asks the driver about its devices on NVML's behalf.

use crate::{Outcome, launch, os, output};
use nvml_inventory::{FREE_MEMORY_OPTION, Inventory};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long = FREE_MEMORY_OPTION)]
    free_memory: bool,
}

pub fn run(args: Args) -> Outcome {
    let driver = launch::library_folder()?.join(os::DRIVER);
    output::say(Inventory::describe(&driver, args.free_memory)?)?;
    Ok(true)
}
