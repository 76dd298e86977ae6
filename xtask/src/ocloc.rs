//! A short form of `cargo xtask drivers`, for Intel's compiler.

use crate::drivers;
use anyhow::Result;
use clap::Parser;

#[derive(clap::Args)]
pub struct Args {
    /// Such as `core` or `isa/cvt` [default: all of `drivers`' jobs]
    programs: Vec<String>,
    /// Compile the matrix benchmarks for the GPUs that have DPAS instead, and look for it
    #[arg(long, conflicts_with = "programs")]
    dpas: bool,
}

pub fn run(args: Args) -> Result<()> {
    let command = match args.dpas {
        true => {
            "drivers --gpu battlemage-ze --gpu lunar-lake-ze --gpu ponte-vecchio-ze bench/tiled_hgemm bench/attention"
        }
        false => "drivers --gpu arc-a-ze --gpu ponte-vecchio-ze",
    };
    let words = command.split(' ').map(String::from).chain(args.programs);
    drivers::run(drivers::Args::try_parse_from(words)?)
}
