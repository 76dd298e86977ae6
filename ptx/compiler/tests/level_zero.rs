//! What kernels become for Level Zero. The conformance kit checks what they compute.

use ptx_abi::level_zero::{Arguments, Launch, LevelZeroTarget};
use ptx_abi::{CompileError, CompileOptions, Parameter, Target};
use ptx_compiler::Code;
use ptx_syntax::{Program, Unit};
use std::sync::Arc;

fn emit(functions: &str, body: &str, doubles: bool) -> Result<(String, Launch), CompileError> {
    emit_for(functions, body, LevelZeroTarget::new(doubles, false))
}

fn emit_for(
    functions: &str,
    body: &str,
    target: LevelZeroTarget,
) -> Result<(String, Launch), CompileError> {
    let text = format!(
        ".version 8.0 .target sm_80 .address_size 64 {functions}
        .entry k(.param .u64 data, .param .align 4 .b8 table[64]) {{
        .reg .b32 t, r; .reg .b64 at, d; .reg .pred p;
        ld.param.u64 at, [data]; mov.u32 t, %tid.x; mov.u32 r, t; {body} st.b32 [at], r; }}"
    );
    let program = Program::link(vec![Arc::new(Unit::index(text).unwrap())]).unwrap();
    let mut emitted = ptx_compiler::emit(
        &[program.kernel_source(0).unwrap()],
        &Target::LevelZero(target),
        &CompileOptions::specialised([64, 2, 1], 1),
    )?;
    let Code::Llvm(module) = emitted.code else {
        panic!("it goes through LLVM");
    };
    Ok((
        module.text,
        emitted.kernels.remove(0).told_backend().unwrap(),
    ))
}

fn launch(body: &str) -> Launch {
    emit("", body, true).unwrap().1
}

#[test]
fn only_barriers_that_part_of_a_block_may_skip_become_one() {
    let barriers = |exit: &str| {
        let body = format!("{exit} bar.sync 0; st.b32 [at+4], t; bar.sync 0;");
        let (text, _) = emit("", &body, true).unwrap();
        text.matches("call spir_func void @_Z22__spirv_ControlBarrier")
            .count()
    };
    assert_eq!(barriers(""), 2);
    assert_eq!(barriers("ld.u32 r, [at]; setp.eq.u32 p, r, 3; @p ret;"), 1);
    assert_eq!(
        barriers("mov.u32 r, %ctaid.x; setp.eq.u32 p, r, 3; @p ret;"),
        2
    );
    assert_eq!(barriers("setp.gt.u32 p, t, 31; @p ret;"), 1);
    assert_eq!(
        barriers("ld.volatile.u32 r, [at]; setp.eq.u32 p, r, 3; @p ret;"),
        1
    );
}

#[test]
fn arguments_are_parameters_unless_they_are_indexed() {
    let pieces = [(0, 8), (12, 4)].map(|(offset, size)| Parameter { offset, size });
    assert_eq!(
        launch("ld.param.u32 r, [table+4];").arguments,
        Arguments::Pieces(pieces.into())
    );
    let indexed = "mov.b64 d, table; mad.wide.u32 d, t, 4, d; ld.param.u32 r, [d];";
    assert_eq!(launch(indexed).arguments, Arguments::InMemory);
}

#[test]
fn a_kernel_that_sees_warps_runs_as_one_row() {
    assert!(!launch("").flat);
    assert!(launch("shfl.sync.bfly.b32 r, t, 1, 31, -1;").flat);
}

#[test]
fn only_a_kernel_that_sees_warps_pins_its_sub_groups() {
    let pins = |body| emit("", body, true).unwrap().0.contains("reqd_sub_group");
    assert!(!pins("st.b32 [at+4], t; bar.sync 0;"));
    assert!(pins("bar.warp.sync -1;"));
    assert!(pins("ld.volatile.u32 r, [at];"));
}

#[test]
fn a_function_that_takes_a_pointer_is_inlined() {
    let body = "atom.shared.add.u32 r, [cell], r;".repeat(9);
    let (text, _) = emit(".shared .u32 cell;", &body, true).unwrap();
    assert!(text.contains("alwaysinline") && !text.contains("noinline"));
}

#[test]
fn each_further_use_of_a_software_double_is_a_call() {
    let uses = "cvt.rn.f64.s32 d, r; add.f64 d, d, d; cvt.rni.f64.f64 d, d; setp.lt.f64 p, d, 2.0;
        cvt.rn.f32.f64 r, d; @p add.u32 r, r, 1;";
    let lines = |count| {
        let (text, _) = emit("", &uses.repeat(count), false).unwrap();
        text.lines().count()
    };
    assert!(lines(11) - lines(1) < 10 * 20);
}

#[test]
fn a_device_without_doubles_is_never_given_the_type() {
    let body =
        "ld.f64 d, [at]; fma.rn.f64 d, d, d, d; atom.add.f64 d, [at], d; cvt.rzi.s32.f64 r, d;";
    for doubles in [false, true] {
        assert_eq!(
            emit("", body, doubles).unwrap().0.contains("double"),
            doubles
        );
    }
}

#[test]
fn a_skipped_loop_of_products_leaves_its_sums_to_a_mask() {
    let body = ".reg .f32 s<8>; mov.f32 s0, 0.0; mov.f32 s1, 0.0; mov.f32 s2, 0.0; mov.f32 s3, 0.0;
        mov.f32 s4, 0.0; mov.f32 s5, 0.0; mov.f32 s6, 0.0; mov.f32 s7, 0.0;
        ld.param.u32 r, [table]; setp.eq.u32 p, r, 0; @p bra after;
        again: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {s0,s1,s2,s3}, {t,r,t,r}, {t,r}, {s0,s1,s2,s3};
        mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {s4,s5,s6,s7}, {t,r,t,r}, {r,t}, {s4,s5,s6,s7};
        sub.u32 r, r, 1; setp.ne.u32 p, r, 0; @p bra again;
        after: st.v4.f32 [at+16], {s0,s1,s2,s3}; st.v4.f32 [at+32], {s4,s5,s6,s7};";
    let (text, _) = emit_for("", body, LevelZeroTarget::new(true, true)).unwrap();
    let is_undefined = |line: &&str| line.contains(" phi ") && line.contains("[undef");
    assert_eq!(text.lines().filter(is_undefined).count(), 8, "{text}");
}

#[test]
fn a_pointer_that_a_loop_advances_becomes_an_offset() {
    let body = "mad.wide.u32 d, t, 4, at; ld.param.u32 r, [table];
        again: st.global.b32 [d], r; add.u64 d, d, 64; sub.u32 r, r, 1; setp.ne.u32 p, r, 0; @p bra again;";
    let (text, _) = emit("", body, true).unwrap();
    let wide = Vec::from_iter(text.lines().filter(|line| line.contains("phi i64")));
    assert!(
        matches!(wide[..], [offset] if offset.contains("[0, ")),
        "{text}"
    );
}

#[test]
fn a_root_that_keeps_subnormals_needs_no_scaling() {
    let selects = |root: &str| {
        emit("", &format!("{root} r, t;"), true)
            .unwrap()
            .0
            .contains("select")
    };
    assert!(!selects("rsqrt.approx.f32"));
    assert!(selects("rsqrt.approx.ftz.f32"));
}

#[test]
fn a_recursive_function_may_have_a_barrier() {
    let function = ".func again() { .reg .pred q; bar.red.or.pred q, 0, 1; @q call again; }";
    let (text, _) = emit(function, "call again;", true).unwrap();
    assert!(text.contains("ControlBarrier") && text.matches("define ").count() == 1);
}
