//! What the passes leave of small kernels. The conformance kit checks what they compute.

use ptx_abi::CompileOptions;
use ptx_ir::analysis::{Cfg, Dominators};
use ptx_ir::{Kernel, Op, Space};
use ptx_passes::{Abilities, FlushMode};
use ptx_syntax::{Program, Unit};
use std::sync::Arc;

fn prepare(body: &str, wave_lanes: u32) -> Kernel {
    let text = format!(
        ".version 8.0 .target sm_80 .address_size 64 .shared .align 8 .b8 tile[1024];
        .func (.param .b32 out) peek(.param .b64 in) {{ .reg .b64 a; .reg .b32 v; ld.param.b64 a, [in]; ld.b32 v, [a]; st.param.b32 [out], v; }}
        .entry k(.param .u64 data) {{
        .reg .b32 t, r<3>; .reg .b64 at, d<2>; .reg .pred p; .local .align 8 .b8 frame[32];
        ld.param.u64 at, [data]; mov.u32 t, %tid.x; {body} st.b32 [at], r0; }}"
    );
    let source = Program::link(vec![Arc::new(Unit::index(text).unwrap())])
        .unwrap()
        .kernel_source(0)
        .unwrap();
    let abilities = Abilities {
        is_native: Box::new(|_| true),
        wave_lanes,
        flush_mode: FlushMode::Single,
        ..Abilities::default()
    };
    ptx_compiler::prepare(
        &source,
        &abilities,
        &CompileOptions::specialised([128, 1, 1], 1),
    )
    .unwrap()
}

fn loaded_spaces(body: &str) -> Vec<Space> {
    let loads = |(_, inst): (_, &ptx_ir::Inst)| {
        if let Op::Load(access) = inst.op {
            Some(access.space)
        } else {
            None
        }
    };
    prepare(body, 32)
        .main()
        .insts()
        .filter_map(loads)
        .filter(|&space| space != Space::Constant)
        .collect()
}

#[derive(Debug, PartialEq)]
enum Scheduling {
    LockStep,
    Guarded,
    Dispatched,
}
use Scheduling::*;

fn scheduling(body: &str, wave_lanes: u32) -> Scheduling {
    let kernel = prepare(body, wave_lanes);
    let count = |op| kernel.main().insts().filter(|it| it.1.op == op).count();
    match kernel.main().first_scratch {
        Some(_) => Guarded,
        // Each pause has a vote of its own, on giving up after a fault.
        None if count(Op::WaveAll) > count(Op::Yield) => Dispatched,
        None => LockStep,
    }
}

#[test]
fn generic_accesses_get_their_space() {
    assert_eq!(
        loaded_spaces("ld.b64 d0, [at]; ld.b32 r0, [d0];"),
        [Space::Global; 2]
    );
    assert_eq!(
        loaded_spaces(
            "cvta.shared.u64 d0, tile; mad.wide.u32 d0, t, 4, d0; call (r0), peek, (d0);"
        ),
        [Space::Shared]
    );
    let through_frame = "cvta.local.u64 d1, frame; cvta.shared.u64 d0, tile; st.b64 [d1+8], d0; ld.b64 d0, [d1+8]; ld.b32 r0, [d0];";
    assert_eq!(loaded_spaces(through_frame), [Space::Shared]);
}

#[test]
fn an_address_that_may_be_in_several_spaces_stays_generic() {
    assert_eq!(
        loaded_spaces(
            "cvta.shared.u64 d0, tile; setp.eq.u32 p, t, 0; selp.b64 d0, d0, at, p; ld.b32 r0, [d0];"
        ),
        [Space::Generic]
    );
    assert_eq!(
        loaded_spaces(
            "cvta.shared.u64 d0, tile; st.b64 [at], d0; ld.b64 d1, [at+8]; ld.b32 r0, [d1];"
        ),
        [Space::Global, Space::Generic]
    );
    assert_eq!(
        loaded_spaces(
            "cvta.shared.u64 d0, tile; sub.u64 d1, at, d0; add.u64 d1, d1, d0; ld.b32 r0, [d1];"
        ),
        [Space::Generic]
    );
}

#[test]
fn a_frame_with_constant_offsets_lives_in_registers() {
    assert_eq!(
        prepare(
            "st.local.b64 [frame+8], at; ld.local.b32 r0, [frame+12];",
            32
        )
        .info
        .local_bytes,
        0
    );
    assert_eq!(
        prepare(
            "mov.u32 r1, frame; add.u32 r1, r1, t; ld.local.u8 r0, [r1];",
            32
        )
        .info
        .local_bytes,
        32
    );
}

const LOCK: &str = "spin: atom.cas.b32 r0, [at], 0, 1; setp.ne.u32 p, r0, 0; @p bra spin;";
const SHUFFLE: &str = "shfl.sync.bfly.b32 r0, t, 1, 31, -1;";

#[test]
fn only_loops_that_may_wait_for_a_parked_lane_leave_lock_step() {
    assert_eq!(scheduling(LOCK, 32), Dispatched);
    let leave = "setp.eq.u32 p, t, 3; @p ret; setp.eq.u32 p, t, 5; @p ret;";
    assert_eq!(scheduling(&format!("{leave} {LOCK}"), 32), Dispatched);
    let update = |also: &str| {
        format!(
            "mov.b32 r1, 0; retry: add.u32 r2, r1, t; atom.cas.b32 r0, [at], r1, r2;
            setp.ne.u32 p, r0, r1; {also} mov.b32 r1, r0; @p bra retry;"
        )
    };
    assert_eq!(scheduling(&update(""), 32), LockStep);
    assert_eq!(
        scheduling(&update("setp.eq.or.u32 p, r1, 0, p;"), 32),
        Guarded
    );
    let through_memory = "spin: atom.add.u32 r0, [at], 0; st.shared.b32 [tile], r0;
        ld.shared.b32 r1, [tile+4]; setp.ne.u32 p, r1, t; @p bra spin;";
    assert_eq!(scheduling(through_memory, 32), Guarded);
    let counted = "mov.b32 r1, t; next: atom.add.u32 r0, [at], 1; add.u32 r1, r1, 128; setp.lt.u32 p, r1, 999; @p bra next;";
    assert_eq!(scheduling(counted, 32), LockStep);
    let whole_warp_waits = "spin: ld.volatile.b32 r0, [at]; setp.eq.u32 p, r0, t; vote.sync.any.pred p, p, -1; @p bra spin;";
    assert_eq!(scheduling(whole_warp_waits, 32), LockStep);
    assert!(prepare(whole_warp_waits, 32).info.may_wait);
    assert_eq!(scheduling(whole_warp_waits, 64), Dispatched);
    let looks_back = |meeting: &str| {
        format!(
            "back: add.u64 at, at, 4; spin: ld.volatile.b32 r0, [at]; setp.eq.u32 p, r0, t; @p bra spin;
            {meeting} setp.lt.u32 p, r0, 9; @p bra back; st.volatile.b32 [at], t;"
        )
    };
    assert_eq!(scheduling(&looks_back(""), 32), Dispatched);
    assert_eq!(
        scheduling(
            &looks_back("activemask.b32 r1; vote.sync.ballot.b32 r1, p, r1; add.u32 r0, r0, r1;"),
            32
        ),
        Guarded
    );
    let one_lane_waits = "setp.ne.u32 p, t, 0; @p bra end; spin: ld.volatile.b32 r0, [at];
        setp.eq.u32 p, r0, 0; @p bra spin; end: bar.sync 0;";
    assert_eq!(scheduling(one_lane_waits, 64), LockStep);
}

#[test]
fn lanes_that_may_meet_across_branches_are_guarded() {
    let either = |below: u32, meeting: &str| {
        format!(
            "setp.lt.u32 p, t, {below}; @p bra low; {meeting} st.b32 [at+4], t; bra end; low: {meeting} end:"
        )
    };
    assert_eq!(scheduling(&either(11, SHUFFLE), 32), Guarded);
    assert_eq!(scheduling(&either(32, SHUFFLE), 32), LockStep);
    assert_eq!(scheduling(&either(32, SHUFFLE), 64), LockStep);
    assert_eq!(scheduling(&either(11, "bar.sync 0;"), 32), Guarded);
    assert_eq!(scheduling(&either(32, "bar.sync 0;"), 32), LockStep);
    assert_eq!(scheduling(&either(32, "bar.sync 0;"), 64), Guarded);
}

#[test]
fn the_common_shapes_of_warp_code_are_proved() {
    let twice = |start: &str, meeting: &str| {
        let loop_of = |name| {
            format!("{name}: {meeting} add.u32 r1, r1, 128; setp.lt.u32 p, r1, r2; @p bra {name};")
        };
        format!("{start} {} {}", loop_of("first"), loop_of("second"))
    };
    let by_thread = "ld.b32 r2, [at]; mov.u32 r1, t;";
    assert_eq!(scheduling(&twice(by_thread, SHUFFLE), 32), Guarded);
    let up_to_whole_warps = "ld.b32 r2, [at]; shl.b32 r2, r2, 5; mov.u32 r1, t;";
    let by_warp = "ld.b32 r2, [at]; mov.u32 r1, %ctaid.x; mad.lo.s32 r1, r1, 128, t;
        shr.s32 r0, r1, 31; shr.u32 r0, r0, 27; add.s32 r1, r1, r0; shr.s32 r1, r1, 5;";
    for start in [up_to_whole_warps, by_warp] {
        assert_eq!(scheduling(&twice(start, SHUFFLE), 32), LockStep, "{start}");
    }
    let among_active = "activemask.b32 r0; shfl.sync.idx.b32 r0, t, 0, 31, r0;";
    assert_eq!(scheduling(&twice(by_thread, among_active), 32), LockStep);
    for proved in [
        // Lanes that skip it come to a barrier, or to the end.
        format!("setp.gt.u32 p, t, 7; @p bra end; {SHUFFLE} end: bar.sync 0; {SHUFFLE}"),
        // The mask is a vote on the branch.
        format!(
            "setp.lt.u32 p, t, 7; vote.sync.ballot.b32 r1, p, -1; @!p bra end;
            shfl.sync.idx.b32 r0, t, 0, 31, r1; end: {SHUFFLE}"
        ),
        // Tiles of eight lanes.
        "and.b32 r1, t, 24; shl.b32 r1, 255, r1; shfl.sync.bfly.b32 r0, t, 1, 31, r1;".into(),
    ] {
        assert_eq!(scheduling(&proved, 32), LockStep, "{proved}");
    }
}

#[test]
fn many_loops_with_two_entries_become_reducible() {
    let two_entries = |n| {
        format!(
            "setp.lt.u32 p, r0, {n}; @p bra b{n}; a{n}: st.b32 [at], r0; b{n}: ld.b32 r0, [at+4];
            setp.eq.u32 p, r0, t; @p bra a{n};"
        )
    };
    let kernel = prepare(&String::from_iter((0..300).map(two_entries)), 32);
    let (function, cfg) = (kernel.main(), Cfg::new(kernel.main()));
    let dominators = Dominators::new(&cfg);
    let mut closing = 0;
    for &from in cfg.order() {
        for to in function
            .successors(from)
            .filter(|&to| cfg.position(to) <= cfg.position(from))
        {
            assert!(dominators.dominates(to, from));
            closing += 1;
        }
    }
    assert!(closing >= 300);
}

#[test]
fn the_flushing_mode_is_used_only_if_every_operation_flushes() {
    let flushed = "ld.b32 r1, [at]; add.ftz.f32 r0, r1, r1;";
    assert!(prepare(flushed, 32).flush_subnormals);
    assert!(prepare(&format!("{flushed} tanh.approx.f32 r0, r0;"), 32).flush_subnormals);
    assert!(!prepare(&format!("{flushed} mul.f32 r0, r0, r1;"), 32).flush_subnormals);
}

#[test]
fn a_kernel_that_would_inline_without_end_is_refused_at_once() {
    let doubling: String = (1..60)
        .map(|n| format!(".func f{n}() {{ call f{0}; call f{0}; }}", n - 1))
        .collect();
    let text = format!(
        ".version 8.0 .target sm_80 .func f0() {{ bar.sync 0; }} {doubling} .entry k() {{ call f59; }}"
    );
    let source = Program::link(vec![Arc::new(Unit::index(text).unwrap())])
        .unwrap()
        .kernel_source(0)
        .unwrap();
    let refusal = ptx_compiler::emit(
        &[source],
        &ptx_abi::Target::Amdgpu("gfx1100".into()),
        &CompileOptions::default(),
    )
    .err();
    assert_eq!(
        refusal.map(|error| error.kind),
        Some(ptx_abi::ErrorKind::Limit)
    );
}
