//! Two devices in one process, and the host as a place for their memory, on each back end.

use e2e_tests::{DISTANT_GPUS, HOST_VIRTUAL_MEMORY, TWO_GPUS, User, expect};
use sim_launch::{Simulator, level_zero, vulkan};
use std::path::Path;
use std::process::Command;
use xtask_tools::dist;

fn on_two(backend: &str, user: &User, program: &Path) -> Command {
    let zluda = dist().join("bin/zluda");
    let mut command = match backend {
        "hip" => Simulator::new("gfx1100").unwrap().command(&zluda),
        "level-zero" => level_zero::command(&zluda).unwrap(),
        "cpu" => user.command(&zluda),
        _ => Command::new(&zluda),
    };
    if backend == "vulkan" {
        command.envs(vulkan::environment().unwrap());
    }
    command.envs([
        ("ZLUDA_BACKEND", backend),
        ("ZLUDA_CPU_DEVICES", "2"),
        ("ZLUDA_SIM_GPUS", "2"),
        ("ZLUDA_VULKAN_DEVICE", "0,0"),
    ]);
    command.env("ZLUDA_CACHE_DIR", user.home());
    command.args(["run", "--"]).arg(program);
    command
}

#[test]
fn devices_work_together_without_peer_access() {
    for backend in ["cpu", "hip", "vulkan", "level-zero"] {
        expect(0, &mut on_two(backend, &User::default(), &DISTANT_GPUS));
    }
}

#[test]
fn devices_work_together_with_peer_access() {
    let user = User::default();
    for backend in ["cpu", "hip"] {
        expect(0, &mut on_two(backend, &user, &TWO_GPUS));
    }
    expect(0, on_two("level-zero", &user, &TWO_GPUS).arg("no-mappings"));
}

#[test]
fn the_host_can_hold_virtual_memory() {
    for backend in ["cpu", "vulkan", "level-zero"] {
        expect(
            0,
            &mut on_two(backend, &User::default(), &HOST_VIRTUAL_MEMORY),
        );
    }
}
