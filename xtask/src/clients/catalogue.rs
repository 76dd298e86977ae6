//! The clients, with their pins and marks. The cases of each are in `tests/clients/check_NAME.py`.

use anyhow::Result;
use std::path::PathBuf;
use std::process::Command;
use xtask_tools::{
    CUDA_12, CUDA_13, CommandExt, OPENCL_LOADER, POCL, PYTHON, Toolset, Wheels, root, set_up,
};

#[derive(Clone, Copy)]
pub struct Client {
    pub name: &'static str,
    pub version: &'static str,
    /// What its cases are, for the compatibility page.
    pub scope: &'static str,
    pub mark: Mark,
    pub install: fn() -> Result<Environment>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// Our own programs: each must pass, and launch kernels.
    Programs,
    /// The client's own tests. Only known failures are allowed, and even counting those, `percent` of
    /// the tests that it doesn't skip must pass, and at least `least`.
    Suite { percent: usize, least: usize },
    /// The client's own tests: all must pass but the known failures.
    AllButKnown,
    /// Part of a suite, too small for a percentage, or cases that need no kernel: each must pass.
    Subset,
    /// Checks that run no kernel: each must pass.
    Files,
}

/// What a client's script runs in.
pub struct Environment {
    pub python: PathBuf,
    pub variables: Vec<(&'static str, PathBuf)>,
}

impl Environment {
    fn of(python: PathBuf) -> Self {
        let variables = Vec::new();
        Self { python, variables }
    }

    fn with(mut self, name: &'static str, value: PathBuf) -> Self {
        self.variables.push((name, value));
        self
    }
}

fn wheels(name: &'static str, packages: &'static str) -> Result<Environment> {
    Wheels { name, packages }.python().map(Environment::of)
}

fn blender() -> Result<Environment> {
    wheels("blender", "bpy==5.0.1 numpy==1.26.4 zstandard==0.26.0")
}

fn llama() -> Result<Environment> {
    let set = Toolset {
        name: "llama.cpp",
        packages: &["llama.cpp=7700=cuda130*", "cuda-cuobjdump=13.0.85"],
    };
    Ok(Environment::of(PYTHON.prefix()?.join("bin/python")).with("LLAMA", set.prefix()?))
}

fn pytorch() -> Result<Environment> {
    let set = Toolset {
        name: "pytorch",
        packages: &[
            "pytorch=2.10.0=cuda129_mkl_py313*",
            "transformers=5.9.0",
            "diffusers=0.35.2",
            "pillow=12.3.0",
            "cuda-cudart-dev=12.9.79",
        ],
    };
    // PyTorch's database of operators needs it, and conda-forge lacks it.
    let expecttest = Wheels {
        name: "expecttest",
        packages: "expecttest==0.3.0",
    };
    let prefix = set.prefix()?;
    Ok(Environment::of(prefix.join("bin/python"))
        .with("PYTHONPATH", expecttest.site_packages()?)
        .with("CPATH", prefix.join("targets/x86_64-linux/include")))
}

/// A folder with `F16.gguf`.
fn language_model() -> Result<PathBuf> {
    set_up("smollm2-135m", |folder, _| {
        let converter = wheels(
            "gguf",
            "gguf==0.19.0 huggingface-hub==2.8.0 safetensors==0.8.0 numpy==2.4.6 anyio==4.16.0
             click==8.5.1 filelock==4.7.0 fsspec==2026.9.0 h11==0.16.0 hf-xet==1.8.2 httpcore2==2.18.2
             httpx2==2.18.2 idna==3.22 packaging==26.4 pyyaml==6.0.5 tqdm==4.70.2 truststore==0.10.5
             typing-extensions==4.16.0",
        )?;
        std::fs::create_dir_all(folder)?;
        Command::new(converter.python)
            .arg(root().join("tests/clients/to_gguf.py"))
            .arg("HuggingFaceTB/SmolLM2-135M-Instruct")
            .arg(folder.join("F16.gguf"))
            .run()
    })
}

pub const CLIENTS: &[Client] = &[
    Client {
        name: "astra",
        version: "2.5.0",
        scope: "Projections and two ways of reconstruction, against its own CPU algorithms",
        mark: Mark::Programs,
        install: || {
            wheels(
                "astra",
                "astra-toolbox==2.5.0 numpy==2.4.6 scipy==1.17.1 nvidia-cuda-runtime-cu12==12.9.79
                 nvidia-cufft-cu12==11.4.1.4 nvidia-nvjitlink-cu12==12.9.86",
            )
        },
    },
    Client {
        name: "binaries",
        version: "",
        scope: "`zluda check` on the libraries of CuPy, Warp and cuRAND, of whose kernels 99% must compile",
        mark: Mark::Files,
        install: || {
            wheels(
                "binaries",
                "cupy-cuda13x==14.2.0 warp-lang==1.20.1 nvidia-curand==10.4.0.35",
            )
        },
    },
    Client {
        name: "blender",
        version: "5.0.1",
        scope: "Cycles on a scene with textures, glass and a volume, against its own CPU path",
        mark: Mark::Programs,
        install: blender,
    },
    Client {
        name: "blender-kernels",
        version: "5.0.1",
        scope: "Every kernel of Cycles compiles for gfx1100, and to SPIR-V for Vulkan",
        mark: Mark::Files,
        install: blender,
    },
    Client {
        name: "colmap",
        version: "4.2.1",
        scope: "SIFT features and matches of two pictures, against its own CPU code",
        mark: Mark::Programs,
        install: || {
            wheels(
                "colmap",
                "pycolmap-cuda12==4.2.1 numpy==2.4.6 pillow==13.0.0 nvidia-cuda-runtime-cu12==12.9.79
                 nvidia-curand-cu12==10.3.10.19",
            )
        },
    },
    Client {
        name: "cublas",
        version: "",
        scope: "The speed of SGEMM and DGEMM on the CPU against OpenBLAS 0.3.34",
        mark: Mark::Programs,
        install: || {
            let set = Toolset {
                name: "openblas",
                packages: &["libopenblas=0.3.34=pthreads*"],
            };
            Ok(wheels("numpy", "numpy==2.4.6")?.with("OPENBLAS", set.prefix()?))
        },
    },
    Client {
        name: "cudarc",
        version: "0.19.10",
        scope: "The crate's own driver, NVRTC and cuBLAS tests, built for CUDA 12.8",
        mark: Mark::AllButKnown,
        install: || {
            let nvrtc = wheels("nvrtc-12", "nvidia-cuda-nvrtc-cu12==12.8.93")?;
            Ok(nvrtc.with("CUDA_HOME", CUDA_12.prefix()?))
        },
    },
    Client {
        name: "cuda.core",
        version: "1.3.1",
        scope: "PTX, cubins, linking, link-time optimisation, graphs and cooperative launches, against NumPy",
        mark: Mark::Programs,
        install: || {
            wheels(
                "cuda-core",
                "cuda-core==1.3.1 cuda-bindings==13.5.1 cuda-pathfinder==1.10.2 numpy==2.4.6
                 nvidia-cuda-nvrtc==13.0.88 nvidia-nvjitlink==13.5.79 nvidia-nvvm==13.0.88
                 nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85",
            )
        },
    },
    Client {
        name: "cupy",
        version: "14.2.0",
        scope: "Element-wise work, reductions, sorting, scans, indexing, random numbers, `matmul`, \
                `RawKernel` and every Fourier transform, against NumPy and SciPy",
        mark: Mark::Programs,
        install: || {
            wheels(
                "cupy",
                "cupy-cuda13x==14.2.0 cuda-pathfinder==1.10.2 numpy==2.4.6 nvidia-curand==10.4.0.35
                 nvidia-cuda-nvrtc==13.0.88 nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85
                 nvidia-cublas==13.1.0.3 scipy==1.17.1",
            )
        },
    },
    Client {
        name: "cupy-solvers",
        version: "14.2.0",
        scope: "Every function of `cupy.linalg` and `cupyx.scipy.sparse.linalg` that NumPy or SciPy has, in four \
                types, on NVIDIA's cuSOLVER and cuSPARSE",
        mark: Mark::AllButKnown,
        install: || {
            wheels(
                "cupy-solvers",
                "cupy-cuda12x==14.2.0 cuda-pathfinder==1.10.2 numpy==2.4.6 scipy==1.17.1
                 nvidia-cublas-cu12==12.9.3.13 nvidia-cuda-cccl-cu12==12.9.27
                 nvidia-cuda-nvrtc-cu12==12.9.86 nvidia-cuda-runtime-cu12==12.9.79
                 nvidia-cusolver-cu12==11.7.5.82 nvidia-cusparse-cu12==12.5.10.65
                 nvidia-nvjitlink-cu12==12.9.86 nvidia-curand-cu12==10.3.10.19",
            )
        },
    },
    Client {
        name: "faiss",
        version: "1.15.1",
        scope: "Searches in four kinds of index, against the same index on the CPU",
        mark: Mark::Programs,
        install: || {
            wheels(
                "faiss",
                "faiss-gpu==1.15.1 numpy==2.4.6 packaging==26.4 nvidia-cublas-cu12==12.9.3.13
                 nvidia-cuda-nvrtc-cu12==12.9.86 nvidia-cuda-runtime-cu12==12.9.79
                 nvidia-curand-cu12==10.3.10.19",
            )
        },
    },
    Client {
        name: "gromacs",
        version: "2026.3",
        scope: "Forces, energies and steps of a box of water with PME on the device, against its own CPU code",
        mark: Mark::Programs,
        install: || {
            let set = Toolset {
                name: "gromacs",
                packages: &["gromacs=2026.3=nompi_cuda*"],
            };
            Ok(wheels("numpy", "numpy==2.4.6")?.with("GROMACS", set.prefix()?))
        },
    },
    Client {
        name: "hashcat",
        version: "6.2.6",
        scope: "Its self-test and a search for a known string in 20 hash modes, and the speed of \
                MD5 and SHA-256 against PoCL 7.1",
        mark: Mark::Programs,
        install: || {
            let packages = ["hashcat", "hashcat-data", "libminizip1", "libxxhash0"];
            let packages = packages.map(|name| format!("{name}/bookworm"));
            let hashcat = set_up("hashcat-6.2.6", |folder, _| {
                crate::debian::unpack(folder, &packages.each_ref().map(String::as_str))
            })?;
            Ok(wheels("nvrtc", "nvidia-cuda-nvrtc==13.0.88")?
                .with("HASHCAT", hashcat)
                .with("POCL", POCL.prefix()?)
                .with("OPENCL_LOADER", OPENCL_LOADER.prefix()?))
        },
    },
    Client {
        name: "jax",
        version: "0.10.2",
        scope: "`jit`, `grad`, products, convolutions, sorting, FFTs, attention and solvers, against its own \
                CPU device",
        mark: Mark::Programs,
        install: || {
            wheels(
                "jax",
                "jax==0.10.2 jax-cuda12-pjrt==0.10.2 jax-cuda12-plugin==0.10.2 jaxlib==0.10.2
                 ml-dtypes==0.7.0 numpy==2.4.6 opt-einsum==3.4.0 scipy==1.17.1
                 nvidia-cublas-cu12==12.9.3.13 nvidia-cuda-cccl-cu12==12.9.27
                 nvidia-cuda-cupti-cu12==12.9.79 nvidia-cuda-nvcc-cu12==12.9.86
                 nvidia-cuda-nvrtc-cu12==12.9.86 nvidia-cuda-runtime-cu12==12.9.79
                 nvidia-cudnn-cu12==9.29.0.40 nvidia-cufft-cu12==11.4.1.4
                 nvidia-cusolver-cu12==11.7.5.82 nvidia-cusparse-cu12==12.5.10.65
                 nvidia-nccl-cu12==2.32.7 nvidia-nvjitlink-cu12==12.9.86 nvidia-nvshmem-cu12==3.9.1",
            )
        },
    },
    Client {
        name: "jax-cuda-13",
        version: "0.10.2",
        scope: "The same, with its build for CUDA 13",
        mark: Mark::Programs,
        install: || {
            wheels(
                "jax-cuda-13",
                "jax==0.10.2 jax-cuda13-pjrt==0.10.2 jax-cuda13-plugin==0.10.2 jaxlib==0.10.2
                 ml-dtypes==0.7.0 numpy==2.4.6 opt-einsum==3.4.0 scipy==1.17.1 nvidia-cublas==13.11.0.59
                 nvidia-cuda-cccl==13.3.5.0.6 nvidia-cuda-crt==13.5.79 nvidia-cuda-cupti==13.5.76
                 nvidia-cuda-nvcc==13.5.79.post1 nvidia-cuda-nvrtc==13.5.79 nvidia-cuda-runtime==13.5.76
                 nvidia-cudnn-cu13==9.29.0.40 nvidia-cufft==12.5.0.65 nvidia-cusolver==12.4.2.4
                 nvidia-cusparse==12.9.8.2 nvidia-nccl-cu13==2.32.7 nvidia-nvjitlink==13.5.79
                 nvidia-nvshmem-cu13==3.9.1 nvidia-nvvm==13.5.79",
            )
        },
    },
    Client {
        name: "llama.cpp",
        version: "7700",
        scope: "SmolLM2-135M in three formats, with flash attention on and off, against its own CPU back end",
        mark: Mark::Programs,
        install: || Ok(llama()?.with("MODELS", language_model()?)),
    },
    Client {
        name: "llama.cpp-kernels",
        version: "7700",
        scope: "Every kernel of its CUDA library passes `zluda check`, and compiles for gfx1100",
        mark: Mark::Files,
        install: llama,
    },
    Client {
        name: "nccl",
        version: "",
        scope: "Collectives in every type on up to 4 ranks, killed ranks, PyTorch 2.10.0's data parallelism, \
                and llama.cpp 7700 on two devices",
        mark: Mark::Subset,
        install: || {
            let mut environment = pytorch()?.with("MODELS", language_model()?);
            environment.variables.extend(llama()?.variables);
            Ok(environment)
        },
    },
    Client {
        name: "numba-cuda",
        version: "0.30.4",
        scope: "Its own `cudapy` and `cudadrv` tests",
        mark: Mark::Suite {
            percent: 93,
            least: 1400,
        },
        install: || {
            wheels(
                "numba-cuda",
                "numba-cuda==0.30.4 numba==0.68.1 llvmlite==0.50.0 numpy==2.4.6 packaging==26.4
                 cuda-bindings==13.5.1 cuda-core==1.3.1 cuda-pathfinder==1.10.2
                 nvidia-cuda-cccl==13.0.85 nvidia-cuda-nvrtc==13.0.88 nvidia-cuda-runtime==13.0.96
                 nvidia-nvjitlink==13.5.79 nvidia-nvvm==13.0.88 pytest==9.2.0 iniconfig==2.3.1
                 pluggy==1.7.0 pygments==2.21.1 filecheck==1.0.6 cffi==2.1.1 pycparser==3.12
                 ml-dtypes==0.7.0",
            )
        },
    },
    Client {
        name: "openmm",
        version: "8.6.1",
        scope: "Forces, energies and steps, with PME and without, against its reference platform",
        mark: Mark::Programs,
        install: || {
            wheels(
                "openmm",
                "openmm==8.6.1 openmm-cuda-13==8.6.1 numpy==2.4.6 nvidia-cuda-nvrtc==13.0.88
                 nvidia-cufft==12.5.0.65 nvidia-nvjitlink==13.5.79 nvidia-cuda-cupti==13.5.76
                 nvidia-cuda-runtime==13.5.76",
            )
        },
    },
    Client {
        name: "pycuda",
        version: "2025.1.1",
        scope: "`SourceModule`, `gpuarray`, reductions, scans and prepared calls, against NumPy",
        mark: Mark::Programs,
        install: || {
            let set = Toolset {
                name: "pycuda",
                packages: &["pycuda=2025.1.1", "python=3.11.17"],
            };
            let python = set.prefix()?.join("bin/python");
            Ok(Environment::of(python).with("CUDA_HOME", CUDA_13.prefix()?))
        },
    },
    Client {
        name: "pytorch",
        version: "2.10.0",
        scope: "conda-forge's build against its own CPU back end: everyday jobs, published models, and its \
                database of operators in f32, f16 and bf16",
        mark: Mark::Suite {
            percent: 98,
            least: 2000,
        },
        install: pytorch,
    },
    Client {
        name: "taichi",
        version: "1.7.4",
        scope: "Dense and sparse fields, atomics, matrices and gradients, against NumPy",
        mark: Mark::Programs,
        install: || {
            wheels(
                "taichi",
                "taichi==1.7.4 numpy==2.4.6 colorama==0.4.6 dill==0.4.1 rich==15.0.0
                 markdown-it-py==4.4.0 mdurl==0.1.2 pygments==2.21.1",
            )
        },
    },
    Client {
        name: "triton",
        version: "3.9.0",
        scope: "Element-wise work, softmax, scans, atomics and tensor-core products, against NumPy",
        mark: Mark::Programs,
        install: || wheels("triton", "triton==3.9.0 numpy==2.4.6 setuptools==84.2.1"),
    },
    Client {
        name: "warp",
        version: "1.20.1",
        scope: "The CUDA cases of every twentieth of its own test modules, in the order of their names (`WARP_STRIDE=1` runs all)",
        mark: Mark::Suite {
            percent: 90,
            least: 100,
        },
        install: || wheels("warp", "warp-lang==1.20.1 numpy==2.4.6"),
    },
    Client {
        name: "xgboost",
        version: "3.2.0",
        scope: "Regression and classes against its own CPU path, and the time of a first training",
        mark: Mark::Programs,
        install: || wheels("xgboost", "xgboost==3.2.0 numpy==2.4.6 scipy==1.17.1"),
    },
];
