//! Checks a module whole. One that passes must then get through the passes and each emitter.
#![no_main]

use ptx_abi::vulkan::{VulkanTarget, Warps};
use ptx_abi::{CompileError, CompileOptions, CpuTarget, ErrorKind, Target};
use ptx_syntax::{Program, Unit};
use std::ops::Range;
use std::sync::Arc;

fn compile(text: &[u8]) -> Result<(), CompileError> {
    let unit = Arc::new(Unit::index(text)?);
    ptx_lower::check(unit.clone())?;
    let program = Program::link(vec![unit])?;
    let cpu = CpuTarget {
        triple: "x86_64-unknown-linux-gnu".into(),
        cpu: "x86-64-v3".into(),
        features: "+avx2,+fma,+f16c".into(),
        checks: Default::default(),
    };
    let intel = Target::LevelZero(ptx_abi::level_zero::LevelZeroTarget::new(false, false));
    let vulkan = |warps| {
        Target::Vulkan(VulkanTarget {
            warps,
            ..VulkanTarget::typical()
        })
    };
    let (amd, cpu) = (Target::Amdgpu("gfx1100".into()), Target::Cpu(cpu));
    for target in [
        amd,
        cpu,
        intel,
        vulkan(Warps::Subgroups(32)),
        vulkan(Warps::Emulated),
    ] {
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

// Changed bytes seldom get past the parser, so most changes put one word of the text in the place
// of another that starts alike: a modifier for a modifier, a register for a register.
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let words = words(&data[..size]);
    if seed.is_multiple_of(4) || words.is_empty() {
        return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
    }
    let class = |word: &Range<usize>| match data[word.start] {
        b'0'..=b'9' => b'0',
        b'a'..=b'z' => b'a',
        other => other,
    };
    let old = &words[(seed >> 2 & 0x7fff) as usize % words.len()];
    let alike: Vec<_> = words
        .iter()
        .filter(|word| class(word) == class(old))
        .collect();
    let new = alike[(seed >> 17) as usize % alike.len()].clone();
    let text = [&data[..old.start], &data[new], &data[old.end..size]].concat();
    let size = text.len().min(max_size);
    data[..size].copy_from_slice(&text[..size]);
    size
});

fn words(text: &[u8]) -> Vec<Range<usize>> {
    let is_inside = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (mut words, mut start) = (Vec::new(), 0);
    for word in text.chunk_by(|a, b| (is_inside(a) || b".%".contains(a)) && is_inside(b)) {
        if word.last().is_some_and(is_inside) {
            words.push(start..start + word.len());
        }
        start += word.len();
    }
    words
}
