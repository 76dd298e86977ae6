//! What the conformance kit cannot show of cuFFT.

use crate::preloading::cc;
use e2e_tests::{User, assert_mentions, expect};
use xtask_tools::dist;

#[test]
fn plans_survive_a_reset_and_refusals_are_named() {
    let user = User::default();
    std::os::unix::fs::symlink(dist().join("lib"), user.home().join("ours")).unwrap();
    for version in [11, 12] {
        cc(
            &user,
            "fft_plans.c",
            &format!("-Lours -lcuda -l:libcufft.so.{version}"),
        );
        let output = expect(0, &mut user.program(&user.home().join("a.out")));
        let refusal = "cufftXtSetJITCallback: a callback in link-time IR is not supported";
        assert_mentions(&output.stderr, &[refusal]);
    }
}
