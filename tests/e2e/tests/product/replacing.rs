//! Under `zluda run`, each way to one of NVIDIA's libraries leads to ours.

use crate::preloading::cc;
use e2e_tests::{User, expect};
use library_catalogue::LIBRARIES;
use std::path::Path;
use xtask_tools::dist;

/// A function of each library that we replace, by the start of its name.
const FUNCTIONS: [(&str, &str); 8] = [
    ("libcuda.so", "cuInit"),
    ("libnvidia-ml.so", "nvmlInit_v2"),
    ("libcublas.so", "cublasCreate_v2"),
    ("libcublasLt.so", "cublasLtCreate"),
    ("libcudnn", "cudnnCreate"),
    ("libcufft.so", "cufftCreate"),
    ("libnccl.so", "ncclGetVersion"),
    ("libcupti.so", "cuptiGetLastError"),
];
const RPATH: &str = "-Wl,--disable-new-dtags,-rpath,$ORIGIN/nvidia";

/// A user with a mock of NVIDIA's library in `nvidia`, under its three usual names, and `opener`.
fn user_with(soname: &str, function: &str) -> User {
    let user = User::default();
    user.write("nvidia/README", "");
    let file = format!("{soname}.4.5");
    let options = format!("-DFUNCTION={function} -shared -Wl,-soname,{soname},--default-symver");
    let versioned = !["libcuda.so.1", "libnccl.so.2", "libnvidia-ml.so.1"].contains(&soname);
    let options = options.trim_end_matches(if versioned { " " } else { ",--default-symver" });
    let options = format!("{options} -o nvidia/{file}");
    cc(&user, "mock_library.c", &options);
    for link in [soname, "libplain.so"] {
        std::os::unix::fs::symlink(&file, user.home().join("nvidia").join(link)).unwrap();
    }
    let options = format!("-DFUNCTION={function} {RPATH} -ldl -o opener");
    cc(&user, "library_user.c", &options);
    user
}

/// The command prints `count` paths, all of this file of ours.
#[track_caller]
fn assert_reaches(user: &User, command: &str, ours: &str, count: usize) {
    let output = expect(0, &mut user.zluda(command));
    let found = output.stdout.lines().map(Path::new);
    let found = Vec::from_iter(found.map(|file| file.canonicalize().unwrap_or(file.into())));
    let ours = dist().join("lib").join(ours).canonicalize().unwrap();
    assert_eq!(found, vec![ours; count], "{command}");
}

#[test]
fn paths_and_rpaths_lead_to_our_libraries() {
    let replacing = LIBRARIES
        .iter()
        .flat_map(|it| it.parts().iter().take(2).copied().chain([it.linux]));
    for soname in replacing.filter(|name| !name.contains('/') && !name.contains("zluda")) {
        let known = FUNCTIONS.iter().find(|it| soname.starts_with(it.0));
        let (_, function) = known.expect(soname);
        let user = user_with(soname, function);
        let linked = format!("-DFUNCTION={function} -DLINKED -fPIC {RPATH} -Lnvidia -lplain -ldl");
        cc(&user, "library_user.c", &format!("{linked} -o linked"));
        let options = format!("{linked} -shared -o plugin.so");
        cc(&user, "library_user.c", &options);

        let alone = expect(0, &mut user.program(&user.home().join("linked")));
        assert!(alone.stdout.contains("/nvidia/"), "{}", alone.stdout);
        assert_reaches(&user, "run -- ./linked", soname, 1);
        // Through `env`, the launcher knows nothing of the program.
        let opener = "run -- /usr/bin/env ./opener";
        assert_reaches(&user, &format!("{opener} ./plugin.so"), soname, 2);
        let ways = ["", "./nvidia/", "/absent/"].map(|folder| format!("{folder}{soname}"));
        let others = [
            format!("./nvidia/{soname}.4.5"),
            "./nvidia/libplain.so".into(),
        ];
        for way in ways.iter().chain(&others) {
            assert_reaches(&user, &format!("{opener} {way}"), soname, 1);
        }
    }
}

#[test]
fn other_libraries_are_still_found_by_the_callers_rpath() {
    let user = user_with("libcublas.so.11", "cublasCreate_v2");
    let output = expect(0, &mut user.zluda("run -- ./opener libcublas.so.11 absent"));
    assert!(
        output
            .stdout
            .ends_with("/nvidia/libcublas.so.11\nnowhere\n"),
        "{}",
        output.stdout
    );
}

#[test]
fn a_driver_that_is_opened_by_its_path_is_traced() {
    let user = user_with("libcuda.so.1", "cuInit");
    let command = "trace -- /usr/bin/env ./opener ./nvidia/libcuda.so.1";
    assert_reaches(&user, command, "trace/libcuda.so.1", 1);
}
