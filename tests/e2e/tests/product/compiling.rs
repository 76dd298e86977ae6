//! `zluda check`, `compile`, `precompile` and `cache`.

use e2e_tests::{ADD, ADD_WITHOUT_PTX, PTX_HEADER, User, assert_mentions, expect};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};
use std::fs;

fn two_kernels(second_body: &str) -> String {
    format!("{PTX_HEADER}.entry first() {{ ret; }}\n.entry second() {{ {second_body} ret; }}\n")
}

#[test]
fn compile_writes_every_kernel_whatever_the_line_ends() {
    let user = User::default();
    user.write("clean.ptx", two_kernels(""));
    user.write(
        "saved.ptx",
        format!("\u{feff}{}", two_kernels("").replace('\n', "\r\n")),
    );
    for target in ["gfx1100", "cpu"] {
        let [clean, saved] = ["clean", "saved"].map(|name| {
            expect(
                0,
                &mut user.zluda(&format!("compile --target {target} {name}.ptx -o out")),
            );
            fs::read(user.home().join("out")).unwrap()
        });
        assert!(clean == saved);
        let object = ElfFile64::<LittleEndian>::parse(&clean[..]).unwrap();
        let names: Vec<_> = object
            .dynamic_symbols()
            .flat_map(|symbol| symbol.name())
            .collect();
        assert_mentions(&names.join(" "), &["first", "second"]);
    }
}

#[test]
fn compile_refuses_bad_input_and_loses_nothing() {
    let user = User::default();
    user.write("good.ptx", two_kernels(""));
    user.write(
        "bad.ptx",
        two_kernels(&format!("\u{1b}[2J{}", "x".repeat(100_000))),
    );
    user.write("noise", [0, 1, 2, 3]);
    user.write("out", "precious");
    for (arguments, cause) in [
        ("gfx1100 bad.ptx -o out", "line 5"),
        ("gfx1100 noise -o out", "no CUDA code"),
        ("gfx1100 absent -o out", "cannot open"),
        ("gfx1100 . -o out", "directory"),
        ("gfx1 good.ptx -o out", "gfx1"),
        ("metal good.ptx -o out", "metal"),
        ("gfx1100 out -o out", "replace the input"),
    ] {
        let output = expect(1, &mut user.zluda(&format!("compile --target {arguments}")));
        assert_mentions(&output.stderr, &[cause]);
        assert!(output.stderr.len() < 1000 && !output.stderr.contains('\u{1b}'));
    }
    assert_eq!(fs::read(user.home().join("out")).unwrap(), b"precious");
}

#[test]
fn check_judges_each_kernel_alone() {
    let user = User::default();
    user.write(
        "k.ptx",
        two_kernels("wgmma.fence.sync.aligned;").replace("sm_80", "sm_90a"),
    );
    let output = expect(1, &mut user.zluda("check --target gfx1100 k.ptx"));
    assert_mentions(&output.stdout, &["FAIL second", "wgmma", "1 of 2 kernels"]);

    let output = expect(1, &mut user.zluda("check --json k.ptx"));
    let report: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    let kernels = &report["files"][0]["kernels"];
    assert!(kernels[0]["error"].is_null() && kernels[1]["error"].is_string());
}

#[test]
fn check_reads_executables() {
    let user = User::default();
    assert_mentions(
        &expect(0, user.zluda("check").arg(&*ADD)).stdout,
        &["1 of 1 kernels"],
    );
    let output = expect(1, user.zluda("check").arg(&*ADD_WITHOUT_PTX));
    assert_mentions(&output.stdout, &["_Z3addPiii", "no PTX"]);
    assert_mentions(
        &expect(1, &mut user.zluda("check /bin/sh")).stderr,
        &["no CUDA code"],
    );
}

#[test]
fn check_says_which_packages_of_a_folder_will_run() {
    let user = User::default();
    let [with, without] = [&ADD, &ADD_WITHOUT_PTX].map(|it| fs::read(&**it).unwrap());
    let write = |name, bytes: &[u8]| user.write(&format!("env/lib/site-packages/{name}"), bytes);
    write("good/lib/libgood.so", &with);
    write("good/notes.txt", b"not PTX");
    write("half/a.so", &with);
    write("half.libs/b.so", &without);
    write("nvidia/cu13/lib/libcublas.so.13", &without);
    let output = expect(0, &mut user.zluda("check env"));
    assert_mentions(
        &output.stdout,
        &["will run: good\n", "may run: half", "ours: libcublas\n"],
    );

    write("torch/lib/libtorch_cuda.so", &without);
    let output = expect(1, &mut user.zluda("check env"));
    assert_mentions(&output.stdout, &["will not run: torch", "conda-forge"]);
    assert_eq!(output.stdout.lines().count(), 4);
    let output = expect(1, &mut user.zluda("check --json env"));
    let report: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(report["packages"][3]["verdict"], "will_not_run");
}

#[test]
fn precompile_fills_the_cache_that_programs_read() {
    let user = User::default();
    user.write("app/notes.txt", "not PTX");
    fs::copy(&*ADD, user.home().join("app/add")).unwrap();
    let kernels_cached = || expect(0, &mut user.zluda("cache")).stdout;
    assert_mentions(
        &expect(0, &mut user.zluda("precompile --block 64 app")).stdout,
        &["1 of 1"],
    );
    let filled = kernels_cached();
    assert_mentions(&filled, &[": 2 kernels"]);
    expect(0, &mut user.program(&ADD));
    assert_eq!(kernels_cached(), filled);
    expect(0, &mut user.zluda("cache clear"));
    assert_mentions(&kernels_cached(), &[": 0 kernels"]);
}

#[test]
fn a_dump_keeps_each_stage() {
    let user = User::default();
    expect(0, &mut user.program(&ADD));
    expect(0, user.program(&ADD).env("ZLUDA_DUMP_DIR", "dump"));
    let files = user.home().join("dump").read_dir().unwrap();
    let names: Vec<_> = files
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .collect();
    assert_mentions(&names.join(" "), &["_Z3addPiii", ".ptx", ".ll", ".so"]);
}

#[test]
fn a_row_of_matrix_products_never_leaves_many_shuffles_to_the_scheduler() {
    const PRODUCTS: usize = 16;
    let product = "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 \
                   {r0, r1}, {r0, r1, r1, r0}, {r1, r0}, {r0, r1};";
    let body = format!(
        ".reg .b32 r<2>; mov.u32 r0, %laneid; mov.u32 r1, %tid.y; {} st.global.v2.b32 [8], {{r0, r1}};",
        product.repeat(PRODUCTS)
    );
    let user = User::default();
    user.write("k.ptx", format!("{PTX_HEADER}.entry k() {{ {body} }}"));
    let mut compile = user.zluda("compile --target gfx1100 k.ptx -o out");
    expect(0, compile.env("ZLUDA_DUMP_DIR", "dump"));
    let mut files = fs::read_dir(user.home().join("dump")).unwrap().flatten();
    let dump = files.find(|file| file.path().extension() == Some("ll".as_ref()));
    let text = fs::read_to_string(dump.unwrap().path()).unwrap();
    let shuffles = |text: &str| text.matches("call i32 @llvm.amdgcn.ds.bpermute").count();
    assert!((PRODUCTS..=21 * PRODUCTS).contains(&shuffles(&text)));
    assert!(text.split("sched.barrier").all(|part| shuffles(part) <= 60));
}
