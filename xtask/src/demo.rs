use anyhow::Result;
use std::process::Command;
use xtask_tools::{CUDA_13, CommandExt, root, target_dir};

const SOURCE: &str = "examples/mandelbrot.cu";

pub fn run() -> Result<()> {
    let dist = crate::dist::build()?;
    let program = target_dir().join("mandelbrot");
    // The toolkit's own C++ compiler, since the system's may be missing or too new for nvcc.
    let compiler = format!("bin/{}-conda-linux-gnu-g++", std::env::consts::ARCH);
    let mut nvcc = CUDA_13.command("nvcc")?;
    nvcc.arg("-ccbin").arg(CUDA_13.prefix()?.join(compiler));
    eprintln!("xtask: building {SOURCE} with nvcc");
    nvcc.arg(root().join(SOURCE))
        .arg("-o")
        .arg(&program)
        .run()?;
    eprintln!("xtask: target/dist/bin/zluda run -- target/mandelbrot");
    Command::new(dist.join("bin/zluda"))
        .args(["run", "--"])
        .arg(program)
        .run()
}
