//! The input is a manifest. Since a checksum would stop all but the seeds, it is also read as a channel's
//! launch and two outcomes, which have the same parts and checks, and those are judged.
#![no_main]

use launch_compare::{Channel, Leeway, folder, judge};
use std::io;

fn judge_stream(bytes: &[u8]) -> anyhow::Result<()> {
    let mut channel = Channel::new(bytes, io::sink());
    let launch = channel.receive_launch()?;
    let (gpu, cpu) = (
        channel.receive_outcome(&launch)?,
        channel.receive_outcome(&launch)?,
    );
    let program = launch.ptx.link()?;
    launch.description.check_against(&program)?;
    let leeway = Leeway::of(&program, launch.description.kernel_index)?;
    launch.may_hold_pointers();
    judge(&launch, [&gpu, &cpu], || Ok(&leeway)).map(drop)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = folder::read(|_: &str, _| Ok(bytes.to_vec()), 1 << 20);
    let _ = judge_stream(bytes);
});
