use crate::{conformance, dist, steps::Steps};
use anyhow::Result;
use xtask_tools::{CommandExt, cargo};

/// The device, the toolkit, the code generator, and the kit's folders.
const KIT_RUNS: &[(&str, &str, &str, &str)] = &[
    ("cpu", "13.0", "llvm", "core api driver isa"),
    ("gfx1100", "13.0", "llvm", "core api driver isa"),
    ("gfx1100", "13.0", "comgr", "core"),
    ("gfx1100", "12.8", "llvm", "core"),
];

pub fn run() -> Result<()> {
    dist::build()?;
    let mut steps = Steps::default();
    steps.run("cargo test", || {
        cargo()
            .args(["test", "--workspace", "--no-fail-fast"])
            .run()
    });
    for &(device, cuda, codegen, folders) in KIT_RUNS {
        steps.run(
            &format!("{folders} on {device}, CUDA {cuda}, {codegen}"),
            || {
                conformance::run(conformance::Args {
                    device: device.into(),
                    cuda: cuda.into(),
                    codegen: codegen.into(),
                    hip7: false,
                    programs: folders.split(' ').map(Into::into).collect(),
                })
            },
        );
    }
    steps.finish()
}
