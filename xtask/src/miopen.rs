//! Runs large convolutions on the simulated gfx1100 with MIOpen installed. Debian's build has no kernel that we take, so
//! they must be declined. With a stand-in for its choice of a kernel, they must run in MIOpen.

use crate::hip7;
use anyhow::{Result, ensure};
use sim_launch::{Simulator, statistics};
use std::process::Command;
use xtask_tools::{CommandExt, root};

pub fn run() -> Result<()> {
    let (miopen, folder) = (hip7::miopen()?, tempfile::tempdir()?);
    let stand_in = folder.path().join("stand-in.so");
    let mut compiler = Command::new("cc");
    compiler
        .args(["-shared", "-fPIC", "-Wl,--no-as-needed", "-o"])
        .arg(&stand_in);
    compiler.arg(root().join("libs/operations/tests/convolutions/miopen_stand_in.c"));
    let real = miopen.join("libMIOpen.so.1");
    compiler.arg(&real).run()?;

    let search =
        std::env::join_paths([crate::dist::build()?.join("lib"), hip7::rocblas()?, miopen])?;
    let (simulator, launcher) = (Simulator::new("gfx1100")?, hip7::launcher()?);
    for (library, wanted) in [(real, 0), (stand_in, 2)] {
        let mut test = simulator.command(env!("CARGO"));
        test.args([
            "test",
            "-p",
            "library_operations",
            "--test",
            "convolutions",
            "--",
            "--ignored",
        ]);
        test.env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER", &launcher);
        test.env("LD_LIBRARY_PATH", &search)
            .env("ZLUDA_MIOPEN_LIBRARY", library);
        test.envs(
            ["MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR"].map(|name| (name, folder.path())),
        );
        let dispatches = statistics::record(test, |mut test| test.current_dir(root()).run())?;
        let is_miopens = |it: &&statistics::Dispatch| {
            it.text("kernel")
                .is_ok_and(|it| it.starts_with("naive_conv"))
        };
        let count = dispatches.iter().filter(is_miopens).count();
        ensure!(
            count == wanted,
            "{count} convolutions ran in MIOpen, not {wanted}"
        );
    }
    Ok(())
}
