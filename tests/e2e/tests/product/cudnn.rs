//! What the conformance kit cannot show of cuDNN.

use e2e_tests::{User, assert_mentions, expect};
use xtask_tools::{CUDA_13, CUDNN, CommandExt, dist, root};

#[test]
fn graphs_beyond_nvidias_are_right_and_only_mistakes_are_reported() {
    let user = User::default();
    let mut nvcc = CUDA_13.command("nvcc").unwrap();
    nvcc.arg(root().join("tests/e2e/programs/cudnn_beyond_nvidia.cu"));
    for folder in ["include", "libraries"] {
        nvcc.arg("-I")
            .arg(root().join("tests/conformance").join(folder));
    }
    nvcc.arg("-I").arg(CUDNN.prefix().unwrap().join("include"));
    nvcc.arg("-L").arg(dist().join("lib")).arg("-lcudnn");
    nvcc.current_dir(user.home()).run().unwrap();

    let output = expect(0, &mut user.program(&user.home().join("a.out")));
    let verdicts = output.stdout.lines().map(|line| line.ends_with(" ok"));
    assert_eq!(Vec::from_iter(verdicts), [true; 8], "{output:?}");
    let missing = "cudnnCreateFusedOpsPlan: this function is not supported";
    assert_mentions(&output.stderr, &[missing]);
    assert!(!output.stderr.contains("graph"), "{output:?}");
}
