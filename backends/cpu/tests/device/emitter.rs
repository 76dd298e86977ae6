//! The emitter against the interpreter. `SEEDS=FIRST..END` tries other kernels.

use crate::interpreter::Machine;
use crate::random::{self, MEMORY_BYTES, Random};
use crate::rig::{self, DEVICE};
use ptx_abi::CpuTarget;
use std::ops::Range;

const BLOCKS: [[u32; 3]; 10] = [
    [64, 1, 1],
    [128, 1, 1],
    [96, 1, 1],
    [77, 1, 1],
    [16, 4, 1],
    [32, 2, 2],
    [24, 3, 1],
    [3, 5, 4],
    [1, 40, 2],
    [1, 1, 1],
];

/// Each instruction set, and the ELF number of its architecture.
fn targets() -> [(CpuTarget, u8); 3] {
    let target = |arch: &str, cpu: &str, features: &str| CpuTarget {
        triple: format!("{arch}-unknown-linux-gnu"),
        cpu: cpu.into(),
        features: features.into(),
        checks: Default::default(),
    };
    [
        (target("x86_64", "x86-64-v3", "+avx2"), 62),
        (target("x86_64", "x86-64-v4", "+avx512bw"), 62),
        (target("aarch64", "generic", "+neon"), 183),
    ]
}

fn seeds() -> Range<u64> {
    let setting = std::env::var("SEEDS").unwrap_or_else(|_| "0..48".into());
    let (first, end) = setting.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn random_kernels_give_the_interpreters_results() {
    for seed in seeds() {
        let mut random = Random(seed);
        let block = random.pick(&BLOCKS);
        let known = (random.below(5) > 0).then_some(block);
        let mut kernel = random::kernel(&mut random, known);
        kernel.draft = seed % 5 == 4;
        let emitted_for = targets()
            .get(seed as usize % 6)
            .map_or_else(rig::host, |(target, _)| target.clone());
        let global: Vec<_> = (0..MEMORY_BYTES).map(|_| random.below(256) as u8).collect();
        let memory = rig::memory(&global);
        let mut machine = Machine {
            function: kernel.main(),
            block,
            address: memory.address(),
            global,
        };
        (0..3).for_each(|block_id| machine.run_block(block_id));

        let loaded = DEVICE
            .load(&rig::compile(&kernel, &emitted_for, &rig::host()))
            .unwrap();
        let outcome = rig::run(&*loaded, [3, 1, 1], block, memory.address());
        let wrong_byte = std::iter::zip(rig::contents(&*memory), machine.global)
            .position(|(got, want)| got != want);
        assert_eq!(
            (outcome, wrong_byte),
            (Ok(()), None),
            "seed {seed}, block {block:?} for {emitted_for:?}:\n{}",
            kernel.main()
        );
    }
}

#[test]
fn dot_products_compile_with_each_extension() {
    let extensions = ["+avxvnni", "+avx512vnni", "+dotprod"];
    for ((mut target, machine), extension) in targets().into_iter().zip(extensions) {
        target.features += &format!(",{extension}");
        let mut kernel = random::kernel(&mut Random(0), Some([64, 1, 1]));
        ptx_ir::Builder::edit(&mut kernel.functions[ptx_ir::Kernel::MAIN], |b| {
            use ptx_ir::{Op, Sign::*, Space, Type};
            let signs = [
                (Signed, Signed),
                (Unsigned, Signed),
                (Signed, Unsigned),
                (Unsigned, Unsigned),
            ];
            let dot = |x: ptx_ir::Expr<'_>, (first, second)| {
                x.ternary(Op::DotBytes(first, second), x, x).value
            };
            let word = signs
                .into_iter()
                .fold(b.lane(), |x, signs| b.expr(dot(x, signs)));
            b.store(Space::Global, b.lane().to(Type::I64) * 4 + 4096, word);
        });
        assert_eq!(rig::compile(&kernel, &target, &target).code[18], machine);
    }
}

#[test]
fn every_instruction_set_compiles() {
    for (seed, (target, machine)) in targets().iter().cycle().take(12).enumerate() {
        let kernel = random::kernel(&mut Random(seed as u64), Some([64, 1, 1]));
        assert_eq!(rig::compile(&kernel, target, target).code[18], *machine);
    }
}
