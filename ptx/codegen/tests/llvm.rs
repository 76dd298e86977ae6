mod common;

use common::{AMD, linked, search};
use object::elf::{EM_AARCH64, EM_X86_64};
use ptx_abi::{CpuTarget, ErrorKind, Target};
use ptx_codegen::{Module, Search};

fn host(triple: &'static str, text: &'static str) -> Module<'static> {
    Module {
        text,
        triple,
        cpu: "",
        features: "",
        ..AMD
    }
}

#[test]
fn makes_code_objects_for_the_exact_target() {
    common::assert_exact_target(&search("").llvm().unwrap());
}

#[test]
fn bad_ir_is_our_own_fault() {
    common::assert_bad_ir_is_our_fault(&search("").llvm().unwrap());
}

#[test]
fn llvm_makes_shared_objects_that_need_nothing() {
    let llvm = search("").llvm().unwrap();
    let text = "define i32 @seven() { ret i32 7 }";
    for (triple, machine) in [
        ("x86_64-unknown-linux-gnu", EM_X86_64),
        ("aarch64-unknown-linux-gnu", EM_AARCH64),
    ] {
        linked(
            &llvm.compile(&host(triple, text)).unwrap(),
            machine,
            "seven",
        );
    }
    let text = "declare void @abort()\ndefine void @f() { call void @abort()\nret void }";
    let error = llvm.compile(&host("x86_64-unknown-linux-gnu", text));
    assert!(
        error
            .unwrap_err()
            .message
            .contains("undefined symbol: abort")
    );
}

#[test]
fn a_back_end_error_is_returned() {
    let text = "@big = addrspace(3) global [99999 x i8] undef
        define amdgpu_kernel void @f() { store volatile i8 1, ptr addrspace(3) @big\nret void }";
    let error = search("").llvm().unwrap().compile(&Module { text, ..AMD });
    assert_eq!(error.unwrap_err().kind, ErrorKind::Limit);
}

#[test]
fn the_choice_follows_the_setting() {
    let amd = Target::Amdgpu("gfx1100".into());
    let cpu = Target::Cpu(CpuTarget {
        triple: "x86_64-unknown-linux-gnu".into(),
        cpu: String::new(),
        features: String::new(),
        checks: Default::default(),
    });
    let name = |search: Search, target| Some(search.generator(target).ok()??.name());
    let without_llvm = |wanted| Search {
        llvm_prefixes: Vec::new(),
        ..search(wanted)
    };
    assert_eq!(name(search(""), &amd), Some("llvm"));
    assert_eq!(name(search("comgr"), &amd), Some("comgr"));
    assert_eq!(name(search("comgr"), &cpu), None);
    assert_eq!(name(search("gcc"), &amd), None);
    assert_eq!(name(without_llvm(""), &amd), Some("comgr"));
    assert_eq!(name(without_llvm("llvm"), &amd), None);
    assert_eq!(name(without_llvm(""), &cpu), None);
}
