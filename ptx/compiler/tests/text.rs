//! The IR's text, and the source positions in it.

mod common;

use ptx_abi::vulkan::VulkanTarget;
use ptx_abi::{CompileOptions, Target};
use ptx_ir::text::parse;
use ptx_syntax::{Program, Unit};
use std::sync::Arc;

#[test]
fn every_opcode_reads_back_before_and_after_the_passes() {
    let options = CompileOptions::default();
    let target = ptx_compiler::target(&Target::Amdgpu("gfx1100".into()), &options).unwrap();
    let mut count = 0;
    for source in common::samples().map(common::source) {
        let lowered = ptx_lower::lower(&source, Default::default());
        let prepared = ptx_compiler::prepare(&source, &target.abilities(), &options);
        for text in [lowered, prepared]
            .iter()
            .flatten()
            .map(|it| it.to_string())
        {
            assert_eq!(parse(&text).unwrap().to_string(), text);
            count += 1;
        }
    }
    assert!(count > 200);
}

#[test]
fn text_as_editors_save_it_reads_the_same() {
    let clean = "f0 \"k\" -> []\nb0():\n  v0: I32 = Add 1_I32, -2_I32 @3\n  Return\n";
    let odd = format!(
        "\u{feff}{}",
        clean.replace('\n', " \r\n\r\n").replace(' ', " \t")
    );
    assert_eq!(
        parse(&odd).unwrap().to_string(),
        parse(clean).unwrap().to_string()
    );
}

#[test]
fn bad_text_is_refused_with_its_cause() {
    for (line, cause) in [
        ("v0: I32 = Plus 1_I32", "line 3: `Plus`"),
        ("v0: I32 = Add 1, 2", "line 3: expected a constant"),
        ("v0: I32 = Add v7, v7", "v7 is not available"),
        ("v0: I32 = Add 1_I32, 1_I64", "has operands"),
        ("v0: I32 = Result(0)", "has operands"),
        ("v0: I32 = Get(0)", "not declared"),
        ("v4000000000: I32 = LaneId", "at most"),
    ] {
        let error = parse(&format!("f0 \"k\" -> []\nb0():\n{line}\nReturn")).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

fn refusal(statement: &str, target: Target) -> String {
    let text = format!(
        ".version 8.0 .target sm_80 .address_size 64
        .entry k(.param .u64 p) {{ .reg .b64 a, b;
        .loc 2 5 1
        ld.param.u64 a, [p];
        .loc 7 41 9, function_name $L__info_string0, inlined_at 2 6 1
        {statement}
        .loc 2 8 1
        st.u64 [a], b; }}
        .file 2 \"main.cu\"
        .file 7 \"C:\\\\my work\\\\inner.cuh\", 1700000000, 512"
    );
    let program = Program::link(vec![Arc::new(Unit::index(text).unwrap())]).unwrap();
    let sources = [program.kernel_source(0).unwrap()];
    let result = ptx_compiler::emit(&sources, &target, &CompileOptions::default());
    result.err().unwrap().to_string()
}

#[test]
fn errors_name_the_source_line() {
    let error = refusal("frobnicate.u64 b;", Target::Vulkan(VulkanTarget::typical()));
    assert!(error.contains("--> line 6"), "{error}");
    assert!(error.ends_with("from C:\\my work\\inner.cuh:41"), "{error}");
}
