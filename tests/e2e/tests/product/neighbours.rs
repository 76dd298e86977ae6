//! Two devices in one process, on each back end.

use e2e_tests::{DISTANT_GPUS, User, expect};
use sim_launch::{Simulator, level_zero, vulkan};
use xtask_tools::dist;

#[test]
fn devices_work_together_without_peer_access() {
    let (user, zluda) = (User::default(), dist().join("bin/zluda"));
    let mut on_vulkan = std::process::Command::new(&zluda);
    on_vulkan.envs(vulkan::environment().unwrap());
    let mut on_cpu = user.command(&zluda);
    on_cpu.env("ZLUDA_BACKEND", "cpu");
    let on_hip = Simulator::new("gfx1100").unwrap().command(&zluda);
    for mut command in [
        on_cpu,
        on_hip,
        on_vulkan,
        level_zero::command(&zluda).unwrap(),
    ] {
        command
            .env("ZLUDA_CPU_DEVICES", "2")
            .env("ZLUDA_SIM_GPUS", "2");
        command
            .env("ZLUDA_VULKAN_DEVICE", "0,0")
            .env("ZLUDA_CACHE_DIR", user.home());
        expect(0, command.args(["run", "--"]).arg(&*DISTANT_GPUS));
    }
}
