//! Checks a module whole. One that passes must then get through the passes and both emitters.
#![no_main]

use ptx_abi::{CompileError, CompileOptions, CpuTarget, ErrorKind, Target};
use ptx_syntax::{Program, Unit};
use std::sync::Arc;

fn compile(text: &[u8]) -> Result<(), CompileError> {
    let unit = Arc::new(Unit::index(text)?);
    ptx_lower::check(unit.clone())?;
    let program = Program::link(vec![unit])?;
    let cpu = CpuTarget {
        triple: "x86_64-unknown-linux-gnu".into(),
        cpu: "x86-64-v3".into(),
        features: "+avx2,+fma,+f16c".into(),
    };
    for target in [Target::Amdgpu("gfx1100".into()), Target::Cpu(cpu)] {
        for kernel in 0..program.kernels().len() {
            ptx_compiler::emit(
                &[program.kernel_source(kernel)?],
                &target,
                &CompileOptions::default(),
            )?;
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    if let Err(error) = compile(text) {
        assert_ne!(error.kind, ErrorKind::Internal, "{error}");
    }
});
