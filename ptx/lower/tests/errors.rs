use ptx_abi::{CompileError, ErrorKind};
use ptx_syntax::{Program, Unit};
use std::sync::Arc;

fn unit(target: u32, body: &str) -> Arc<Unit> {
    let text = format!(
        ".version 8.0\n.target sm_{target}\n.address_size 64\n.func f(.param .b32 x) {{}}\n.entry k(.param .u32 n) {{\n\
         .reg .b32 r<4>; .reg .b64 d; .reg .pred p;\n{body}\n}}\n.entry other() {{ ret; }}"
    );
    Arc::new(Unit::index(text).unwrap())
}

fn lower(unit: Arc<Unit>, kernel: usize) -> Result<(), CompileError> {
    ptx_lower::lower(
        &Program::link(vec![unit])?.kernel_source(kernel)?,
        Default::default(),
    )
    .map(drop)
}

#[test]
fn an_error_shows_the_kernel_the_line_and_its_text() {
    let error = ptx_lower::check(unit(80, "mov.b32 r0, 1;\n\tadd.u32 r0, r1, d;\r")).unwrap_err();
    assert_eq!(
        error.to_string(),
        "kernel `k`: `add.u32`: `d` has 64 bits, where 32 are needed\n  --> line 8: add.u32 r0, r1, d;"
    );
}

#[test]
fn invalid_statements_fail_the_check() {
    for (body, cause) in [
        ("frobnicate r0;", "frobnicate"),
        ("add.u32 r0, r1;", "operand is missing"),
        ("add.u32 r0, r1, r2, r3;", "4 operands"),
        ("add.rz.u32 r0, r1, r2;", "`.rz`"),
        ("fma.f32 r0, r1, r2, r3;", "rounding mode"),
        ("mov.b32 r4, 0;", "`r4`"),
        ("mov.b32 r0, %tid;", "`%tid`"),
        ("add.u32 r0, r1, 1.5;", "constant"),
        ("@r0 ret;", "`r0` has 32 bits"),
        ("{ inner: } bra inner;", "no label `inner`"),
        ("twice: twice:", "declared twice"),
        ("st.param.u32 [n], 0;", "can't be written"),
        ("ld.shared.u32 r0, [n];", "another state space"),
        ("call f, (d);", "parameters of `f`"),
        ("ld.v4.b32 {r0, r1}, [d];", "vector of 4"),
        (".shared .b8 big[49153];", "49152"),
        ("wgmma.fence.sync.aligned; mov.b32 stranger, 0;", "stranger"),
    ] {
        let error = ptx_lower::check(unit(80, body)).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Invalid, "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn an_unsupported_kernel_fails_alone_and_by_name() {
    for name in [
        "wgmma.fence.sync.aligned",
        "cp.async.bulk.tensor.1d",
        "newer.than.us",
    ] {
        let unit = unit(90, &format!("{name};"));
        let error = lower(unit.clone(), 0).unwrap_err();
        assert_eq!(ptx_lower::check(unit.clone()), Ok(vec![error.clone()]));
        assert_eq!(error.kind, ErrorKind::Unsupported);
        assert!(error.message.contains(name), "{error}");
        assert_eq!(lower(unit, 1), Ok(()));
    }
}

#[test]
fn a_newer_instruction_is_refused_only_if_it_cannot_be_avoided() {
    let newer = "wgmma.fence.sync.aligned;";
    for (body, is_refused) in [
        (format!("@p {newer}"), false),
        (format!("@p bra end; {newer} end:"), false),
        (format!("@p exit; {newer}"), false),
        (format!("@p bra end; mov.b32 r0, 1; end: {newer}"), true),
        (format!("@p bra other; {newer} ret; other: {newer}"), true),
        ("bra.newer end; end:".into(), true),
    ] {
        let unit = unit(90, &body);
        assert_eq!(lower(unit.clone(), 0).is_err(), is_refused, "{body}");
        assert_eq!(ptx_lower::check(unit).unwrap().len(), 1, "{body}");
    }
    for (guard, is_refused) in [("", true), ("@p", false)] {
        let text = format!(
            ".version 8.0 .target sm_90 .func f() {{ {newer} }} .entry k() {{ .reg .pred p; {guard} call f; }}"
        );
        let unit = Arc::new(Unit::index(text).unwrap());
        assert_eq!(lower(unit, 0).is_err(), is_refused);
    }
}

#[test]
fn a_large_module_gives_its_errors_in_order() {
    let module = |bodies: &[(usize, &str)]| {
        let filler = "add.u32 r, r, 1;\n".repeat(100);
        let kernel = |n| {
            let body = bodies.iter().find(|it| it.0 == n).map_or("", |it| it.1);
            format!(".entry k{n}() {{ .reg .b32 r; {filler} {body} }}")
        };
        let kernels = String::from_iter((0..1000).map(kernel));
        Arc::new(Unit::index(format!(".version 8.0 .target sm_90 {kernels}")).unwrap())
    };
    let (refused, wrong) = ("wgmma.fence.sync.aligned;", "mov.b32 stranger, 0;");
    let found = ptx_lower::check(module(&[(3, refused), (500, refused), (999, refused)]));
    let texts = Vec::from_iter(found.unwrap().iter().map(ToString::to_string));
    let names = Vec::from_iter(texts.iter().map(|text| text.split('`').nth(1).unwrap()));
    assert_eq!(names, ["k3", "k500", "k999"]);
    let error = ptx_lower::check(module(&[(3, refused), (499, wrong), (500, wrong)])).unwrap_err();
    assert!(error.to_string().starts_with("kernel `k499`"), "{error}");
}
