//! Runs our NCCL over the real RCCL, on two simulated gfx1100.

use crate::hip7;
use anyhow::{Result, ensure};
use sim_launch::{Simulator, statistics};
use std::process::Command;
use xtask_tools::{CommandExt, PYTHON, root};

/// RCCL reads the GPUs' places from Linux's driver. These files, in a namespace of our own, are the simulator's.
const TOPOLOGY: &str = r#"
mount -t tmpfs none /sys/class/
for node in $NODES; do
  mkdir -p /sys/class/kfd/kfd/topology/nodes/$node/io_links && cd /sys/class/kfd/kfd/topology/nodes/$node
  echo $node > gpu_id
  printf 'unique_id %d\nlocation_id %d\ndomain 0\nvendor_id 4098\n' $node $((node << 8)) > properties
done
mkdir /sys/class/drm /sys/class/net && ln -s ../../devices/virtual/net/lo /sys/class/net/
cd / && exec "$@"
"#;

pub fn run() -> Result<()> {
    let (rccl, libraries) = (hip7::rccl()?, crate::dist::build()?.join("lib"));
    let simulator = Simulator::new("gfx1100")?
        .with_libraries(&rccl)
        .with_libraries(&libraries);
    // As under `zluda run`, our library comes before RCCL in the search for a symbol.
    let loader = format!("{}\n--preload\nlibnccl.so.2", hip7::launcher()?.display());
    // Without those files RCCL fails to start, and the host must carry the data.
    for (job, nodes) in [
        ("a sample in one process", "1 2"),
        ("a sample in processes", "1 2"),
        ("2 ranks, briefly", ""),
    ] {
        eprintln!("xtask: {job}");
        let mut jobs = simulator.command("unshare");
        jobs.args(["--map-root-user", "--mount", "sh", "-ec", TOPOLOGY, "sh"]);
        jobs.arg(PYTHON.prefix()?.join("bin/python"));
        jobs.args(["-B", "-m", "nccl_cases.jobs", job]);
        jobs.env("PYTHONPATH", root().join("tests/clients"));
        jobs.envs([("NODES", nodes), ("ZLUDA_TEST_LOADER", &loader)]);
        jobs.env("ZLUDA_RCCL_LIBRARY", rccl.join("librccl.so.1"));
        let dispatches = statistics::record(jobs, |mut jobs: Command| jobs.run())?;
        let names = dispatches.iter().filter_map(|it| it.text("kernel").ok());
        let count = names.filter(|it| it.contains("nccl")).count();
        // Each rank's first is only a trial.
        ensure!((count > 20) != nodes.is_empty(), "RCCL ran {count} kernels");
    }
    Ok(())
}
