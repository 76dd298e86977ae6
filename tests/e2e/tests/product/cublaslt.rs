//! What the conformance kit cannot show of cuBLASLt.

use e2e_tests::{User, assert_mentions, expect, with_cublaslt};

#[test]
fn tiles_and_vectors_of_factors_are_right_and_logged() {
    let user = User::default();
    let mut program = user.program(&with_cublaslt("lt_beyond_hopper"));
    program.env("CUBLASLT_LOG_LEVEL", "2");
    let output = expect(0, program.env("CUBLASLT_LOG_FILE", "log"));
    let verdicts = output.stdout.lines().map(|line| line.ends_with(": ok"));
    assert_eq!(Vec::from_iter(verdicts), [true; 6], "{output:?}");

    let log = std::fs::read_to_string(user.home().join("log")).unwrap();
    assert_eq!(log.lines().count(), 6, "{log}");
    assert_mentions(&log, &["[Trace][cublasLtMatmul] m=37 n=45 k=44 batches=2"]);
}
