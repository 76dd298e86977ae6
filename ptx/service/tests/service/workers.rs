use crate::{Site, compile, source, wait_until};
use ptx_abi::{CompileOptions, ErrorKind, Target};
use ptx_service::Guess;
use std::{fs, thread};
use tempfile::tempdir;

fn has_ended(process: &str) -> bool {
    let status = fs::read_to_string(format!("/proc/{process}/status"));
    status.map_or(true, |status| status.contains("zombie"))
}

pub fn kill(process: &str) {
    // SAFETY: it touches no memory, and the process is a worker that this test started.
    unsafe { libc::kill(process.parse().unwrap(), libc::SIGKILL) };
    wait_until(|| has_ended(process));
}

#[test]
fn kernels_compile_in_parallel_up_to_the_limit() {
    let folder = tempdir().unwrap();
    let site = Site::new(&folder);
    let compiler = &site.compiler();
    thread::scope(|scope| {
        for n in 0..6 {
            scope.spawn(move || compile(compiler, &format!("slow{n}")).unwrap());
        }
        wait_until(|| site.lines("compiled").len() >= 2);
        fs::write(site.0.join("go"), "").unwrap();
    });
    assert_eq!(
        (site.lines("started").len(), site.lines("compiled").len()),
        (2, 6)
    );
}

#[test]
fn a_miss_compiles_other_kernels_meanwhile_and_a_hit_does_not() {
    let folder = tempdir().unwrap();
    let site = Site::new(&folder);
    let compiler = site.compiler();
    let (target, options) = (Target::Amdgpu("gfx1100".into()), CompileOptions::default());
    let with_others = |others: [&'static str; 3]| {
        let guess = |name| -> Guess { Box::new(move || Some((source(name), options))) };
        let others = || others.map(guess).into();
        compiler
            .compile_with_others(&source("slow"), &target, &options, others)
            .unwrap()
    };
    thread::scope(|scope| {
        scope.spawn(|| with_others(["next", "invalid", "slow too"]));
        wait_until(|| site.lines("compiled").len() == 4);
        fs::write(site.0.join("go"), "").unwrap();
    });
    compile(&compiler, "slow too").unwrap();
    compile(&compiler, "next").unwrap();
    with_others(["a", "b", "c"]);
    assert_eq!(site.lines("compiled").len(), 4);
}

#[test]
fn a_guess_gives_way_to_a_needed_kernel() {
    let folder = tempdir().unwrap();
    let site = Site::new(&folder);
    let compiler = site.compiler();
    let (target, options) = (Target::Amdgpu("gfx1100".into()), CompileOptions::default());
    let guess: Guess = Box::new(move || Some((source("slow guess"), options)));
    thread::scope(|scope| {
        scope.spawn(|| {
            compiler.compile_with_others(&source("slow"), &target, &options, || vec![guess])
        });
        wait_until(|| site.lines("compiled").len() == 2);
        compile(&compiler, "needed").unwrap();
        wait_until(|| site.lines("started")[..2].iter().any(|it| has_ended(it)));
        fs::write(site.0.join("go"), "").unwrap();
    });
    assert_eq!(site.lines("compiled").len(), 3);
}

#[test]
fn a_kernel_that_is_compiled_aside_starts_again_after_giving_way() {
    let folder = tempdir().unwrap();
    let site = Site::new(&folder);
    let compiler = site.compiler();
    let (target, options) = (Target::Amdgpu("gfx1100".into()), CompileOptions::default());
    let (done, is_done) = std::sync::mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(|| compile(&compiler, "slow"));
        let done = move || done.send(()).unwrap();
        assert!(compiler.compile_aside(source("slow aside"), &target, options, done));
        wait_until(|| site.lines("compiled").len() == 2);
        compile(&compiler, "needed").unwrap();
        wait_until(|| site.lines("started")[..2].iter().any(|it| has_ended(it)));
        fs::write(site.0.join("go"), "").unwrap();
    });
    is_done.recv().unwrap();
    assert!(compiler.has(&source("slow aside"), &target, &options));
}

#[test]
fn a_refusal_is_remembered_and_a_crash_is_not() {
    let folder = tempdir().unwrap();
    let site = Site::new(&folder);
    let errors = || ["invalid", "crash"].map(|it| compile(&site.compiler(), it).unwrap_err());
    assert_eq!(errors(), errors());
    assert_eq!(
        site.lines("compiled"),
        ["invalid", "crash", "crash", "crash", "crash"]
    );
}

#[test]
fn a_killed_worker_is_replaced() {
    let folder = tempdir().unwrap();
    let site = Site::new(&folder);
    thread::scope(|scope| {
        scope.spawn(|| compile(&site.compiler(), "slow").unwrap());
        wait_until(|| !site.lines("compiled").is_empty());
        kill(&site.lines("started")[0]);
        fs::write(site.0.join("go"), "").unwrap();
    });
    assert_eq!(site.lines("compiled"), ["slow", "slow"]);
}

#[test]
fn a_dead_idle_worker_raises_no_sigpipe() {
    let folder = tempdir().unwrap();
    let site = Site::new(&folder);
    assert!(site.program("a kill-worker b").wait().unwrap().success());
    assert_eq!(site.lines("started").len(), 2);
}

#[test]
fn a_crash_fails_that_kernel_alone() {
    let folder = tempdir().unwrap();
    let compiler = Site::new(&folder).compiler();
    let error = compile(&compiler, "crash").unwrap_err();
    assert_eq!(
        (error.kind, error.kernel.as_deref()),
        (ErrorKind::Internal, Some("crash"))
    );
    assert!(error.message.ends_with("\nlast words\nsignal 6"), "{error}");
    assert_eq!(
        compile(&compiler, "invalid").unwrap_err().kind,
        ErrorKind::Invalid
    );
    compile(&compiler, "fine").unwrap();
}

#[test]
fn a_busy_worker_ends_with_its_program() {
    let folder = tempdir().unwrap();
    let site = Site::new(&folder);
    let mut program = site.program("slow");
    wait_until(|| !site.lines("compiled").is_empty());
    program.kill().unwrap();
    program.wait().unwrap();
    let killed = std::time::Instant::now();
    wait_until(|| has_ended(&site.lines("started")[0]));
    assert!(
        killed.elapsed().as_secs() < 30,
        "it only ended when its compile gave up"
    );
}

#[test]
fn the_wrong_command_is_named() {
    let folder = tempdir().unwrap();
    let site = Site::new(&folder);
    let assert_refused = |why: &str| {
        let error = compile(&site.compiler(), "a").unwrap_err();
        assert_eq!(error.kind, ErrorKind::CompilerMissing);
        assert!(
            error.message.contains(why) && error.message.contains("ZLUDA_COMPILER"),
            "{error}"
        );
    };
    site.install("echo no such verb >&2; exit 2");
    assert_refused("no such verb");
    site.install("echo zluda worker 0.0.0 protocol 1000 >&0");
    assert_refused("another version");
    fs::remove_file(site.0.join("zluda")).unwrap();
    assert_refused("No such file");
}
