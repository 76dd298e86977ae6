//! What the conformance kit cannot show of cuBLASLt.

use e2e_tests::{User, assert_mentions, expect};
use std::path::PathBuf;
use xtask_tools::{CUBLAS_13, CUDA_13, CommandExt, root};

fn build(user: &User) -> PathBuf {
    let library = CUBLAS_13.prefix().unwrap().join("targets/x86_64-linux");
    let mut nvcc = CUDA_13.command("nvcc").unwrap();
    nvcc.arg(root().join("tests/e2e/programs/lt_beyond_hopper.cu"));
    nvcc.arg("-I").arg(root().join("tests/conformance/include"));
    nvcc.arg("-I").arg(library.join("include"));
    nvcc.arg("-L").arg(library.join("lib")).arg("-lcublasLt");
    nvcc.current_dir(user.home()).run().unwrap();
    user.home().join("a.out")
}

#[test]
fn tiles_and_vectors_of_factors_are_right_and_logged() {
    let user = User::default();
    let mut program = user.program(&build(&user));
    program.env("CUBLASLT_LOG_LEVEL", "2");
    let output = expect(0, program.env("CUBLASLT_LOG_FILE", "log"));
    let verdicts = output.stdout.lines().map(|line| line.ends_with(": ok"));
    assert_eq!(Vec::from_iter(verdicts), [true; 6], "{output:?}");

    let log = std::fs::read_to_string(user.home().join("log")).unwrap();
    assert_eq!(log.lines().count(), 6, "{log}");
    assert_mentions(&log, &["[Trace][cublasLtMatmul] m=37 n=45 k=44 batches=2"]);
}
