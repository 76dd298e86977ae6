//! `lookups.expected` holds every `cuGetProcAddress` query of cudart 12.8 and 13.0, with the export at
//! the address that NVIDIA's driver 580 answered. It is taken from a trace on an H100.

use cuda_types::entry_points::resolve;

#[test]
fn the_runtime_gets_the_exports_that_nvidia_gives_it() {
    let lines: Vec<_> = include_str!("lookups.expected").lines().collect();
    assert!(lines.len() > 400);
    for line in lines {
        let [name, version, form, export] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        assert_eq!(
            resolve(name, version.parse().unwrap(), form == "per-thread"),
            Ok(export)
        );
    }
}
