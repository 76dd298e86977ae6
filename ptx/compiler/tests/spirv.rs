//! What the SPIR-V emitter gives each kind of device, as Khronos's tools see it.
#![cfg(target_os = "linux")]

mod common;

use common::{samples, source};
use ptx_abi::matrix::{Component, MatrixUnit};
use ptx_abi::vulkan::{Arguments, Atomics, Estimates, Fma, Launch, Loops, VulkanTarget, Warps};
use ptx_abi::{CompileError, CompileOptions, KernelSource, Target};
use ptx_compiler::Code;
use std::fmt::Write;
use xtask_tools::{CommandExt, VULKAN};

const BLOCK: [u32; 3] = [64, 2, 1];
const TILE: &str = ".shared .align 16 .b8 tile[1024]; mov.u32 r3, %tid.x; shl.b32 r3, r3, 2; mov.u32 r2, tile; add.u32 r3, r3, r2;";
const THREAD_IS_ODD: &str = "mov.u32 r1, %tid.x; and.b32 r1, r1, 1; setp.eq.u32 p, r1, 1;";

fn changed(change: impl FnOnce(&mut VulkanTarget)) -> VulkanTarget {
    let mut target = VulkanTarget::typical();
    change(&mut target);
    target
}

fn nvidia() -> VulkanTarget {
    changed(|target| {
        target.estimates = Estimates::Nvidia;
        target.keeps_subnormals = [true, false, false];
        target.global_atomics.float32_add = true;
        target.global_atomics.float64_add = true;
        target.shared_atomics = target.global_atomics;
        target.matrices = matrix_types().map(MatrixUnit::rdna4).collect();
    })
}

fn matrix_types() -> impl Iterator<Item = [Component; 3]> {
    use Component::*;
    [[F16, F16, F32], [F16; 3], [Bf16, Bf16, F32], [I8, I8, I32]].into_iter()
}

fn software() -> VulkanTarget {
    changed(|target| {
        (target.warps, target.barriers_count_subgroups) = (Warps::Emulated, false);
        (target.is_lavapipe, target.continues_slowly) = (true, true);
        (target.estimates, target.keeps_subnormals) = (Estimates::Loose, [false; 3]);
    })
}

/// It lacks all that can be emulated, but for f64.
fn poor() -> VulkanTarget {
    changed(|target| {
        (target.fma, target.clock_picoseconds) = ([Fma::Missing; 2], None);
        (target.float16, target.keeps_subnormals[0]) = (false, false);
        target.global_atomics = Atomics::default();
        (target.max_threads, target.barriers_count_subgroups) = (448, false);
    })
}

fn devices() -> [VulkanTarget; 5] {
    let wide =
        changed(|target| (target.warps, target.fma) = (Warps::Subgroups(64), [Fma::Exact; 2]));
    let strict = changed(|target| {
        (target.barriers_count_subgroups, target.float64) = (false, false);
        target.matrices = matrix_types().map(|it| MatrixUnit::xe(it, 8)).collect();
    });
    [nvidia(), software(), wide, strict, poor()]
}

fn emit(
    sources: &[KernelSource],
    target: &VulkanTarget,
    block: Option<[u32; 3]>,
) -> Result<(Vec<Launch>, Vec<u8>), CompileError> {
    let options = block.map_or_else(CompileOptions::default, |block| {
        CompileOptions::specialised(block, 1)
    });
    let emitted = ptx_compiler::emit(sources, &Target::Vulkan(target.clone()), &options)?;
    let Code::Spirv(code) = emitted.code else {
        panic!("Vulkan needs no code generator");
    };
    let launches = emitted
        .kernels
        .into_iter()
        .map(|info| info.told_backend::<Launch>().unwrap());
    Ok((launches.collect(), code))
}

fn tool(name: &str, options: &[&str], code: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, code).unwrap();
    VULKAN
        .command(name)
        .unwrap()
        .args(options)
        .arg(file.path())
        .read()
        .unwrap()
}

fn validate(code: &[u8]) {
    tool("spirv-val", &["--target-env", "vulkan1.3"], code);
}

/// One module of many kernels, since the validator is slow to start.
fn validate_all(bodies: &[String], target: &VulkanTarget, block: Option<[u32; 3]>) {
    let named = |(number, body): (usize, &String)| {
        let mut source = source(body);
        let (kernel, name) = (&mut source.functions[0], format!("k{number}"));
        kernel.text = kernel.text.replacen(" k(", &format!(" {name}("), 1);
        kernel.name = name;
        source
    };
    let sources: Vec<_> = bodies.iter().enumerate().map(named).collect();
    let (launches, code) = emit(&sources, target, block).unwrap();
    validate(&code);
    let spilling = (launches.iter()).map(|it| &it.spilling_code);
    spilling
        .filter(|code| !code.is_empty())
        .for_each(|code| validate(code));
}

fn listing(body: &str, target: &VulkanTarget) -> (Launch, String) {
    let (mut launches, code) = emit(&[source(body)], target, Some(BLOCK)).unwrap();
    validate(&code);
    (launches.remove(0), tool("spirv-dis", &[], &code))
}

/// For each barrier, whether it orders global memory.
fn barriers(body: &str, target: &VulkanTarget) -> Vec<bool> {
    const UNIFORM_MEMORY: u32 = 0x40;
    let semantics = |line: &str| {
        line.rsplit_once("%uint_")
            .unwrap()
            .1
            .parse::<u32>()
            .unwrap()
    };
    let (_, text) = listing(body, target);
    let lines = text
        .lines()
        .filter(|line| line.contains("OpControlBarrier"));
    lines
        .map(|line| semantics(line) & UNIFORM_MEMORY != 0)
        .collect()
}

#[test]
fn every_opcode_is_valid_on_every_device() {
    let amd = Target::Amdgpu("gfx1100".into());
    let is_supported = |sample: &&str| {
        ptx_compiler::emit(&[source(sample)], &amd, &CompileOptions::default()).is_ok()
    };
    let bodies: Vec<String> = samples().filter(is_supported).map(String::from).collect();
    assert!(bodies.len() > 100);
    for (target, block) in devices()
        .iter()
        .zip([None, Some(BLOCK), Some(BLOCK), None, None])
    {
        validate_all(&bodies, target, block);
    }
}

/// Blocks that jump anywhere, so that most of these are irreducible.
fn tangle(mut seed: u64) -> String {
    const BLOCKS: u64 = 9;
    let work = [
        "add.u32 r0, r0, r1;",
        "st.shared.u32 [r3], r0;",
        "bar.sync 0;",
        "shfl.sync.bfly.b32 r0, r0, 1, 31, -1;",
        "ld.shared.u32 r1, [r3];",
        "@p exit;",
    ];
    let mut below = |end: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) % end
    };
    let mut body = TILE.to_owned();
    for block in 0..BLOCKS {
        let (work, tested) = (
            work[below(6) as usize],
            ["r0", "r1", "%tid.x", "%ctaid.x"][below(4) as usize],
        );
        let (limit, target) = (below(99), below(BLOCKS));
        write!(
            body,
            "L{block}: {work} mov.u32 r2, {tested}; setp.lt.u32 p, r2, {limit}; @p bra L{target};"
        )
        .unwrap();
    }
    body
}

#[test]
fn tangled_flow_is_valid_on_every_device() {
    let bodies: Vec<String> = (0..24).map(tangle).collect();
    for target in devices() {
        validate_all(&bodies, &target, Some([48, 1, 1]));
    }
}

#[test]
fn nesting_stays_within_the_limit() {
    let step =
        "st.global.u32 [at], r0; ld.global.u32 r0, [at+4]; setp.eq.u32 p, r0, 0; @p bra last;";
    let body = step.repeat(1100) + "last: st.global.u32 [at+8], r0;";
    let (_, code) = emit(&[source(&body)], &nvidia(), None).unwrap();
    // The validator would take ten seconds.
    let (text, mut merges, mut deepest) = (tool("spirv-dis", &[], &code), Vec::new(), 0);
    for line in text.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["OpSelectionMerge", merge, _] => merges.push(merge),
            [label, "=", "OpLabel"] => drop(merges.pop_if(|merge| *merge == label)),
            _ => {}
        }
        deepest = deepest.max(merges.len());
    }
    assert!((2..100).contains(&deepest), "{deepest}");
}

#[test]
fn barriers_order_global_memory_only_where_another_thread_could_tell() {
    let staged =
        "ld.global.u32 r0, [at]; st.shared.u32 [r3], r0; bar.sync 0; ld.shared.u32 r0, [r3+4];";
    // The kernel around these loads its registers first, and stores them last.
    let fresh = "mov.u32 r1, 0; mov.u32 r2, 0; mov.u32 r3, 0; mov.b64 d0, 0; setp.eq.u32 p, r0, 0;";
    let of = |body: &str| barriers(&format!("{TILE} {body} {fresh}"), &nvidia());
    assert_eq!(of(staged), [false]);
    assert_eq!(
        of(&format!("st.global.u32 [at], r3; {staged} bar.sync 0;")),
        [true, false]
    );
    assert_eq!(of(&format!("red.global.add.u32 [at], 1; {staged}")), [true]);
    // This load must not be put off until another thread has stored there.
    assert_eq!(of("ld.global.u32 r0, [at]; bar.sync 0;"), [true]);
}

#[test]
fn a_barrier_after_an_exit_is_masked_only_where_the_hardware_needs_it() {
    let body = format!("{THREAD_IS_ODD} @p exit; bar.sync 0;");
    let returns = |target| listing(&body, &target).1.matches("OpReturn").count();
    assert!(returns(nvidia()) > 1);
    assert_eq!(returns(software()), 1);
}

#[test]
fn only_kernels_that_can_tell_get_subgroups() {
    let lanes = |body| listing(body, &nvidia()).0.subgroup_lanes;
    assert_eq!(lanes("bar.sync 0;"), None);
    assert_eq!(lanes("shfl.sync.bfly.b32 r0, r0, 1, 31, -1;"), Some(32));
    assert_eq!(lanes("ld.volatile.global.u32 r0, [at];"), Some(32));
}

#[test]
fn the_compilers_own_memory_makes_way_for_the_programs() {
    let spills = |bytes: u32, more: &str, target| {
        let body = format!(".shared .align 4 .b8 big[{bytes}]; st.shared.u32 [big], r0; {more}");
        let (launch, _) = listing(&body, &target);
        let spilled = launch.pipeline(&target, BLOCK, bytes, 0).spilled_bytes;
        spilled
            .inspect(|_| validate(&launch.spilling_code))
            .is_some()
    };
    assert!(!spills(32 << 10, "", software()));
    let shuffle = "shfl.sync.bfly.b32 r0, r0, 1, 31, -1;";
    for (more, target) in [(shuffle, software()), ("bar.sync 1, 64;", nvidia())] {
        assert!(!spills(16 << 10, more, target.clone()));
        assert!(spills(32 << 10, more, target));
    }
}

#[test]
fn shared_memory_that_overflows_is_tested_once_for_a_vector() {
    let tests = |address: &str, target: VulkanTarget| {
        let body = format!("{TILE} ld.shared.v2.u32 {{r0, r1}}, [{address}]; add.u32 r0, r0, r1;");
        let (target, options) = (Target::Vulkan(target), CompileOptions::OVERFLOWING);
        let emitted = ptx_compiler::emit(&[source(&body)], &target, &options).unwrap();
        let Code::Spirv(code) = emitted.code else {
            panic!("Vulkan needs no code generator");
        };
        validate(&code);
        let text = tool("spirv-dis", &[], &code);
        let is_fast = text.contains("OpTypePointer Workgroup");
        // One guards the store that ends every sample.
        (text.matches("OpBranchConditional").count() - 1, is_fast)
    };
    assert_eq!(tests("r3", VulkanTarget::typical()), (0, true));
    assert_eq!(tests("r3+40000", VulkanTarget::typical()), (0, false));
    assert_eq!(tests("r0", VulkanTarget::typical()), (1, true));
    assert_eq!(tests("r0", software()), (0, false));
}

#[test]
fn arguments_are_pushed_unless_their_address_matters() {
    let arguments = |body| listing(body, &nvidia()).0.arguments;
    assert_eq!(arguments(""), Arguments::Pushed);
    let indexed = "mov.u64 d1, data; add.u64 d1, d1, d0; ld.param.u32 r0, [d1];";
    assert_eq!(arguments(indexed), Arguments::InMemory);
}

#[test]
fn products_of_halves_use_cooperative_matrices() {
    let sample = samples()
        .find(|sample| sample.contains("m16n8k16.row.col.f32.f16"))
        .unwrap();
    let uses_them = |target| {
        listing(sample, &target)
            .1
            .contains("OpCooperativeMatrixMulAddKHR")
    };
    assert!(uses_them(nvidia()));
    assert!(!uses_them(VulkanTarget::typical()));
}

#[test]
fn what_decides_the_length_of_loops_is_found() {
    let loops = |body: &str| listing(body, &nvidia()).0.loops;
    let count = |limit: &str| {
        format!(
            "{limit} mov.u32 r1, 0; again: st.global.u32 [at], r1; add.u32 r1, r1, 1; setp.lt.u32 p, r1, r2; @p bra again; last:"
        )
    };
    let (parameter, loaded) = ("ld.param.u32 r2, [data+4];", "ld.global.u32 r2, [at];");
    assert_eq!(loops(loaded), Loops::None);
    assert_eq!(
        loops(&count("mov.u32 r2, %ctaid.x;")),
        Loops::ByArguments(vec![])
    );
    assert_eq!(loops(&count(parameter)), Loops::ByArguments(vec![4]));
    assert_eq!(loops(&count(loaded)), Loops::ByData);
    let test = format!("{loaded} setp.eq.u32 p, r2, 0; {parameter}");
    for way in [
        "@p bra last;",
        "@p exit;",
        "@p bra on; st.global.u32 [at], 0; mov.u32 r2, 9; on:",
    ] {
        assert_eq!(
            loops(&count(&format!("{test} {way}"))),
            Loops::ByData,
            "{way}"
        );
    }
}

#[test]
fn folded_blocks_are_valid() {
    let sources = Vec::from_iter((0..6).map(|seed| [source(&tangle(seed))]));
    for (sources, block) in sources
        .iter()
        .zip([None, Some([33, 31, 1])].into_iter().cycle())
    {
        let (folds, target) = (true, Target::Vulkan(poor()));
        let options = CompileOptions {
            folds,
            block,
            ..CompileOptions::IN_SLICES
        };
        let emitted = ptx_compiler::emit(sources, &target, &options).unwrap();
        assert_eq!(emitted.kernels[0].device_block([33, 31, 1]), [384, 1, 1]);
        let Code::Spirv(code) = emitted.code else {
            panic!("Vulkan needs no code generator");
        };
        validate(&code);
    }
}
