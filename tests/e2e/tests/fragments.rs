//! `wmma` gets the GPU's own layout of fragments, unless the kernel could tell.
#![cfg(target_os = "linux")]

use sim_launch::{Simulator, TARGETS};
use std::fs;
use std::path::PathBuf;
use xtask_tools::{CommandExt, dist};

#[test]
fn only_kernels_that_know_nvidias_layout_pay_for_it() {
    let program = e2e_tests::with_ptx("fragments");
    for target in TARGETS {
        let dump = tempfile::tempdir().unwrap();
        let simulator = Simulator::new(target)
            .unwrap()
            .with_libraries(&dist().join("lib"));
        let output = simulator
            .command(&program)
            .env("ZLUDA_DUMP_DIR", dump.path())
            .read()
            .unwrap();
        let files = Vec::from_iter(
            fs::read_dir(&dump)
                .unwrap()
                .map(|entry| entry.unwrap().path()),
        );
        assert_eq!(output.lines().count(), 9);
        for line in output.lines() {
            let (kernel, verdict) = line.split_once(' ').unwrap();
            assert_eq!(verdict, "right", "{kernel} on {target}");
            let is_its_ir = |file: &&PathBuf| {
                let name = file.file_name().unwrap().to_string_lossy();
                name.starts_with(&format!("{kernel}-")) && name.ends_with(".ll")
            };
            let module = fs::read_to_string(files.iter().find(is_its_ir).unwrap()).unwrap();
            // CDNA has no product of bytes in this shape.
            let is_native =
                kernel.starts_with("blind") && (kernel, target) != ("blind_s8", "gfx942");
            assert_eq!(
                !module.contains("ds.bpermute"),
                is_native,
                "{kernel} on {target}"
            );
            // NVIDIA's layout still reaches the matrix unit, through shuffles.
            if kernel.starts_with("aware_of") && kernel != "aware_of_both" {
                assert!(module.contains(".16x16x16"), "{kernel} on {target}");
            }
        }
    }
}
