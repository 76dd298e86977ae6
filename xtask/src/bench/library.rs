//! The programs that time a library, each with its list of shapes and its part of `tests/vulkan/report`.

use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use xtask_tools::{CUBLAS_13, CUDA_13, CommandExt, PYTHON, root};

pub struct Benchmark {
    name: &'static str,
    library: &'static str,
}

pub const GEMM: Benchmark = Benchmark {
    name: "gemm",
    library: "cublas",
};
pub const CONV: Benchmark = Benchmark {
    name: "conv",
    library: "cudnn",
};
pub const FFT: Benchmark = Benchmark {
    name: "fft",
    library: "cufft",
};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Device {
    /// An NVIDIA GPU through Vulkan with denormals flushed, beside NVIDIA's library
    Vulkan,
    /// Modelled cycles on the simulator, beside AMD's library
    Gfx1100,
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|it| it.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

impl Benchmark {
    fn shapes(&self) -> String {
        format!("{}-shapes.txt", self.name)
    }

    pub fn build(&self, program: &Path) -> Result<()> {
        let mut nvcc = CUDA_13.command("nvcc")?;
        crate::conformance::build_with(&mut nvcc, &CUBLAS_13)?;
        nvcc.args([
            "-O2",
            "-std=c++17",
            "-cudart=none",
            "-lcuda",
            "-l",
            self.library,
        ]);
        nvcc.arg("-L").arg(crate::dist::build()?.join("lib"));
        nvcc.arg(root().join(format!("bench/{}.cpp", self.name)));
        nvcc.arg("-o").arg(program).run()
    }

    /// Puts the program and its shapes in the folder of `report`.
    pub fn add_to(&self, folder: &Path) -> Result<()> {
        fs::copy(
            root().join("bench").join(self.shapes()),
            folder.join(self.shapes()),
        )?;
        self.build(&folder.join(self.name))
    }

    /// Runs it on an NVIDIA GPU, through Vulkan and with NVIDIA's library.
    pub fn report(&self, shapes: Option<PathBuf>) -> Result<()> {
        let folder = crate::pack::assemble_scripts()?;
        self.add_to(&folder)?;
        if let Some(shapes) = shapes {
            fs::copy(shapes, folder.join(self.shapes()))?;
        }
        PYTHON
            .command("python")?
            .arg(folder.join("report"))
            .arg(self.name)
            .run()
    }
}
