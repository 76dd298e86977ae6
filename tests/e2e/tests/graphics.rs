//! Kernels share buffers and images with Mesa's software OpenGL and Vulkan.
#![cfg(target_os = "linux")]

use e2e_tests::{User, assert_mentions, expect};
use sim_launch::vulkan;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use xtask_tools::{CUDA_13, CommandExt, GRAPHICS, Toolset, VULKAN, dist};

const SHADERS: [&str; 2] = ["scene.vert", "scene.frag"];

fn source(name: &str) -> PathBuf {
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("programs/graphics");
    programs.join(name)
}

/// Builds a program in the user's home, against these libraries of a set.
fn build(user: &User, name: &str, set: &Toolset, libraries: &[&str]) -> PathBuf {
    let lib = set.prefix().unwrap().join("lib");
    let mut nvcc = CUDA_13.command("nvcc").unwrap();
    nvcc.arg(source(name))
        .args([
            "-std=c++20",
            "-arch=compute_80",
            "-Wno-deprecated-declarations",
            "-lcuda",
            "-I",
        ])
        .arg(GRAPHICS.prefix().unwrap().join("include"))
        .args(libraries.iter().map(|name| format!("-l:{name}")))
        .arg(format!("-L{}", lib.display()))
        .arg(format!("-Xlinker=-rpath={}", lib.display()));
    nvcc.current_dir(user.home()).run().unwrap();
    user.home().join("a.out")
}

/// A program on our Vulkan back end, with lavapipe.
fn on_lavapipe(user: &User, program: &Path) -> Command {
    let mut command = user.command(dist().join("bin/zluda"));
    command.args(["run", "--"]).arg(program);
    command.envs(vulkan::environment().unwrap());
    command
}

#[test]
fn opengl_draws_what_kernels_wrote() {
    let user = User::default();
    let program = build(
        &user,
        "opengl.cu",
        &GRAPHICS,
        &["libEGL.so.1", "libGL.so.1"],
    );
    for shader in SHADERS {
        user.write(shader, fs::read(source(shader)).unwrap());
    }
    let drivers = GRAPHICS.prefix().unwrap().join("share/glvnd/egl_vendor.d");
    for mut command in [user.program(&program), on_lavapipe(&user, &program)] {
        command.env("__EGL_VENDOR_LIBRARY_DIRS", &drivers).envs([
            ("LIBGL_ALWAYS_SOFTWARE", "1"),
            ("MESA_SHADER_CACHE_DISABLE", "true"),
        ]);
        expect(0, &mut command);
    }
}

#[test]
fn vulkan_draws_what_kernels_wrote() {
    let user = User::default();
    let program = build(&user, "vulkan.cu", &VULKAN, &["libvulkan.so.1"]);
    for shader in SHADERS {
        let mut glslang = VULKAN.command("glslang").unwrap();
        expect(
            0,
            glslang
                .arg("-V")
                .arg(source(shader))
                .current_dir(user.home()),
        );
    }
    for backend in ["cpu", "vulkan"] {
        let output = expect(
            0,
            on_lavapipe(&user, &program).env("ZLUDA_BACKEND", backend),
        );
        assert_mentions(
            &output.stderr,
            &[
                "padding between their slices",
                "does not support external semaphores",
            ],
        );
    }
}

#[test]
fn semaphores_keep_the_order_of_a_stream() {
    let user = User::default();
    let (program, loader) = (
        build(&user, "semaphores.cu", &VULKAN, &[]),
        user.home().join("mock.so"),
    );
    let mut cc = Command::new("cc");
    cc.arg(source("mock_semaphores.c"))
        .args(["-shared", "-fPIC", "-I"]);
    cc.arg(GRAPHICS.prefix().unwrap().join("include"));
    cc.arg("-o").arg(&loader).run().unwrap();
    expect(
        0,
        on_lavapipe(&user, &program).env("ZLUDA_VULKAN_LIBRARY", loader),
    );
}
