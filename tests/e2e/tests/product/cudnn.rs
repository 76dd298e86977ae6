//! What the conformance kit cannot show of cuDNN.

use e2e_tests::{Output, User, assert_mentions, expect};
use xtask_tools::{CUDA_13, CUDNN, CommandExt, dist, root};

/// Builds and runs a program, whose cases must all pass.
fn passing(program: &str, cases: usize) -> Output {
    let user = User::default();
    let mut nvcc = CUDA_13.command("nvcc").unwrap();
    nvcc.arg(root().join("tests/e2e/programs").join(program));
    for folder in ["include", "libraries"] {
        nvcc.arg("-I")
            .arg(root().join("tests/conformance").join(folder));
    }
    nvcc.arg("-I").arg(CUDNN.prefix().unwrap().join("include"));
    nvcc.arg("-L").arg(dist().join("lib")).arg("-lcudnn");
    nvcc.current_dir(user.home()).run().unwrap();

    let output = expect(0, &mut user.program(&user.home().join("a.out")));
    let verdicts = output.stdout.lines().map(|line| line.ends_with(" ok"));
    assert_eq!(Vec::from_iter(verdicts), vec![true; cases], "{output:?}");
    output
}

#[test]
fn graphs_beyond_nvidias_are_right_and_only_mistakes_are_reported() {
    let output = passing("cudnn_beyond_nvidia.cu", 8);
    let missing = "cudnnCreateFusedOpsPlan: this function is not supported";
    assert_mentions(&output.stderr, &[missing]);
    assert!(!output.stderr.contains("graph"), "{output:?}");
}

#[test]
fn layers_beyond_nvidias_are_right() {
    passing("cudnn_layers_beyond_nvidia.cu", 5);
}
