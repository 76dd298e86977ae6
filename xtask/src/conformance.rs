//! Runs the conformance kit, and compares its results with the list of known failures.

use crate::known_failures::known_failures;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::{env, fs};
use xtask_tools::{
    CUBLAS_12, CUBLAS_13, CUDA_12, CUDA_13, CUDNN, CUFFT, CUPTI, OLDEST_COMGR, PYTHON, Toolset,
    root, target_dir, xtask,
};

pub const KNOWN_FAILURES: &str = "tests/known-failures.txt";
const REAL_DEVICES: [&str; 4] = ["cpu", "hip", "level-zero-gpu", "vulkan-gpu"];
const OLDEST: &str = "oldest-comgr";
/// How the simulator's statistics name one of rocBLAS's or hipBLASLt's kernels for a product.
const TUNED_PRODUCT: &str = "kernel=Cijk_";
/// What only hipBLASLt's have in their names.
const HIPBLASLT_MARK: &str = "_UserArgs_";
/// The same for one of rocFFT's.
const TUNED_TRANSFORM: &str = "kernel=fft_rtc_";

#[derive(clap::Parser)]
pub struct Args {
    /// `cpu`; `hip`, `level-zero-gpu` or `vulkan-gpu` for a real GPU, or a simulated device such as gfx1100
    #[arg(long, default_value = "cpu")]
    device: String,
    /// The toolkit that builds the programs
    #[arg(long, default_value = "13.0", value_parser = ["13.0", "12.8"])]
    cuda: String,
    /// `comgr` is that of the HIP in use, and `oldest-comgr` that of ROCm 6.0
    #[arg(long, default_value = "llvm", value_parser = ["llvm", "comgr", OLDEST])]
    codegen: String,
    /// Faults of some machines for a simulated AMD GPU to imitate, with commas between them
    #[arg(long)]
    quirks: Option<String>,
    /// Features for a Vulkan device to lack, with commas between them
    #[arg(long)]
    lacks: Option<String>,
    /// How many lanes lavapipe's subgroups have. 16 needs a processor with AVX-512 to be quick
    #[arg(long, value_parser = ["4", "8", "16"])]
    lanes: Option<String>,
    /// On a simulated device, use HIP 7 and its comgr in place of HIP 6
    #[arg(long)]
    hip7: bool,
    /// With HIP 7, install rocBLAS too, and fail unless its kernels run
    #[arg(long, requires = "hip7")]
    rocblas: bool,
    /// The same for hipBLASLt
    #[arg(long, requires = "hip7")]
    hipblaslt: bool,
    /// The same for rocFFT
    #[arg(long, requires = "hip7")]
    rocfft: bool,
    /// The vector instructions for `cpu`, such as avx2 [default: the processor's best]
    #[arg(long)]
    cpu_isa: Option<String>,
    /// Which kernels `cpu` runs as drafts. The kit's launches are too small for `auto` to tune its large ones
    #[arg(long, default_value = "never", value_parser = ["never", "auto", "always"])]
    drafts: String,
    /// Such as `core` or `isa/cvt` [default: the whole kit]. The runner's own options may follow `--`
    programs: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let list = fs::read_to_string(root().join(KNOWN_FAILURES)).context(KNOWN_FAILURES)?;
    let known = known_failures(&list, &args.device).context(KNOWN_FAILURES)?;
    let mut runner = runner(&args)?;
    let dispatches = tempfile::NamedTempFile::new()?;
    let rocblas = args.rocblas.then(crate::hip7::rocblas).transpose()?;
    let hipblaslt = args.hipblaslt.then(crate::hip7::hipblaslt).transpose()?;
    let rocfft = args.rocfft.then(crate::hip7::rocfft).transpose()?;
    if args.rocblas || args.hipblaslt || args.rocfft {
        runner.env(
            "LD_LIBRARY_PATH",
            env::join_paths(rocblas.iter().chain(&hipblaslt).chain(&rocfft))?,
        );
        runner.env("ZLUDA_SIM_STATISTICS", dispatches.path());
    }
    let mut runner = runner.stdout(Stdio::piped()).spawn()?;
    let mut results = Vec::new();
    let mut finished = false;
    for line in BufReader::new(runner.stdout.take().context("no pipe")?).lines() {
        let line = line?;
        println!("{line}");
        finished = line.starts_with("passed ");
        if let Some((verdict @ ("ok   " | "FAIL "), rest)) = line.split_at_checked(5) {
            let (program, _) = rest.split_once(" (").context("a result has no time")?;
            results.push((program.to_owned(), verdict.starts_with("ok")));
        }
    }
    let status = runner.wait()?;
    ensure!(
        finished,
        "the conformance kit did not run to its end ({status})"
    );
    // A simulated device's own checks, such as Vulkan's validation layers, can fail a run whose programs all pass.
    let all_pass = results.iter().all(|&(_, passed)| passed);
    ensure!(
        status.code() == Some((!all_pass).into()),
        "the run failed ({status})"
    );
    let dispatches = fs::read_to_string(&dispatches)?;
    let products = dispatches.lines().filter(|it| it.contains(TUNED_PRODUCT));
    let ran = |on_hipblaslt| {
        products
            .clone()
            .any(|it| it.contains(HIPBLASLT_MARK) == on_hipblaslt)
    };
    ensure!(!args.rocblas || ran(false), "no product ran on rocBLAS");
    ensure!(!args.hipblaslt || ran(true), "no product ran on hipBLASLt");
    ensure!(
        !args.rocfft || dispatches.contains(TUNED_TRANSFORM),
        "no transform ran on rocFFT"
    );
    let surprises = surprises(&results, &known);
    ensure!(
        surprises.is_empty(),
        "on {}:\n  {}",
        args.device,
        surprises.join("\n  ")
    );
    Ok(())
}

fn runner(args: &Args) -> Result<Command> {
    let (toolkit, cublas) = if args.cuda == "13.0" {
        (CUDA_13, CUBLAS_13)
    } else {
        (CUDA_12, CUBLAS_12)
    };
    let python = PYTHON.prefix()?.join("bin/python");
    let mut command;
    if REAL_DEVICES.contains(&args.device.as_str()) {
        command = Command::new(python);
        command.env("ZLUDA_BACKEND", args.device.trim_end_matches("-gpu"));
    } else {
        command = xtask();
        command.args(["sim", &args.device, "--"]);
        if args.codegen == OLDEST {
            // Set by `env` inside `sim`, which would otherwise overwrite ZLUDA_COMGR.
            let library = OLDEST_COMGR.prefix()?.join("lib/libamd_comgr.so.2");
            command
                .arg("env")
                .arg(format!("ZLUDA_COMGR={}", library.display()));
        }
        command.envs(args.quirks.iter().map(|it| ("ZLUDA_SIM_QUIRKS", it)));
        command.arg(python);
    }
    command.arg(root().join("tests/conformance/run"));
    let dist = crate::dist::build()?;
    command.arg("--lib").arg(dist.join("lib"));
    if args.hip7 {
        command.arg("--launcher").arg(crate::hip7::launcher()?);
        if args.codegen == "comgr" {
            command.env("ZLUDA_COMPILER", crate::hip7::compiler(&dist)?);
        }
    }
    if may_need_libraries(&args.programs) {
        build_with(&mut command, &cublas)?;
    }
    command.arg("--cuda").arg(toolkit.prefix()?);
    command
        .args(&args.programs)
        .env("ZLUDA_CODEGEN", args.codegen.trim_start_matches("oldest-"));
    command.envs(args.lacks.iter().map(|it| ("ZLUDA_VULKAN_LACKS", it)));
    if let Some(lanes) = &args.lanes {
        command.env(
            "LP_NATIVE_VECTOR_WIDTH",
            (32 * lanes.parse::<u32>()?).to_string(),
        );
    }
    command.env("ZLUDA_DRAFTS", &args.drafts);
    command.envs(args.cpu_isa.iter().map(|isa| ("ZLUDA_CPU_ISA", isa)));
    if env::var_os("ZLUDA_CACHE_DIR").is_none() {
        command.env("ZLUDA_CACHE_DIR", target_dir().join("kernel-cache"));
    }
    Ok(command)
}

/// Lets the runner's compiler find NVIDIA's cuBLAS, and the headers of cuDNN, cuFFT and CUPTI with our libraries.
pub fn build_with(runner: &mut Command, cublas: &Toolset) -> Result<()> {
    let folder = cublas.prefix()?.join("targets/x86_64-linux");
    let headers = [
        folder.join("include"),
        CUDNN.prefix()?.join("include"),
        CUFFT.prefix()?.join("targets/x86_64-linux/include"),
        CUPTI.prefix()?.join("targets/x86_64-linux/include"),
    ];
    let libraries = [folder.join("lib"), target_dir().join("dist/lib")];
    runner.env("CPATH", env::join_paths(headers)?);
    runner.env("LIBRARY_PATH", env::join_paths(libraries)?);
    Ok(())
}

/// The library is a large download, so it is installed only for runs that need it.
fn may_need_libraries(programs: &[String]) -> bool {
    let mut named = programs
        .iter()
        .take_while(|word| !word.starts_with('-'))
        .peekable();
    named.peek().is_none()
        || named.any(|program| program.contains("libraries") || program.contains("long"))
}

fn surprises(results: &[(String, bool)], known: &BTreeMap<&str, &str>) -> Vec<String> {
    let mut surprises = Vec::new();
    for (program, passed) in results {
        match (passed, known.get(program.as_str())) {
            (true, None) => {}
            (true, Some(_)) => {
                surprises.push(format!("{program} passes: take it out of {KNOWN_FAILURES}"))
            }
            (false, None) => surprises.push(format!("{program} fails")),
            (false, Some(reason)) => println!("{program} is known to fail: {reason}"),
        }
    }
    surprises
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_failures_and_new_passes_are_both_surprises() {
        let list = "# why\ncpu,gfx1100 old: reason\ncpu mended: reason\ngfx1100 new: reason";
        let results = [
            ("old", false),
            ("mended", true),
            ("new", false),
            ("fine", true),
        ];
        let results = results.map(|(program, passed)| (program.to_owned(), passed));
        let found = surprises(&results, &known_failures(list, "cpu").unwrap());
        assert!(matches!(&found[..], [a, b] if a.starts_with("mended passes") && b == "new fails"));
        assert!(known_failures("cpu no/reason", "cpu").is_err());
    }
}
