//! The pinned packages. To add a tool, add a set here and list it in [`ALL`].

use crate::Toolset;

pub const ALL: &[&Toolset] = &[
    &CUDA_13,
    &CUDA_12,
    &LLVM,
    &CLANG,
    &HIP,
    &OLDEST_COMGR,
    &DEVICE_LIBRARIES,
    &PYTHON,
    &UV,
    &WINDOWS,
    &AARCH64,
    &PATCHELF,
    &POCL,
    &INTEL_OPENCL,
    &LEVEL_ZERO,
    &OPENCL_LOADER,
    &LIBCLANG,
    &NVML,
    &CUBLAS_13,
    &CUBLAS_12,
    &CUDNN,
    &CUFFT,
    &CUPTI,
    &NCCL,
    &UCX,
    &NVTX,
    &VULKAN,
    &VULKAN_LOADER,
    &GRAPHICS,
];

pub const CUDA_13: Toolset = Toolset {
    name: "cuda-13.0",
    packages: &[
        "cuda-nvcc=13.0.88",
        "cuda-cudart-dev=13.0.96",
        "cuda-cudart-static=13.0.96",
        "cuda-driver-dev=13.0.96",
        "cuda-profiler-api=13.0.85",
    ],
};

pub const CUDA_12: Toolset = Toolset {
    name: "cuda-12.8",
    packages: &[
        "cuda-nvcc=12.8.93",
        "cuda-cudart-dev=12.8.90",
        "cuda-cudart-static=12.8.90",
        "cuda-driver-dev=12.8.90",
    ],
};

/// The code generator that the product ships: `lib/libLLVM.so.22.1` and `bin/ld.lld`.
pub const LLVM: Toolset = Toolset {
    name: "llvm",
    packages: &["libllvm22=22.1.0", "lld=22.1.0"],
};

/// clang and the `llvm-*` programs, for tests and native baselines.
pub const CLANG: Toolset = Toolset {
    name: "clang",
    packages: &["clang=22.1.0", "lld=22.1.0", "llvm-tools=22.1.0"],
};

/// What bindgen reads headers with.
pub const LIBCLANG: Toolset = Toolset {
    name: "libclang",
    packages: &["libclang13=22.1.0"],
};

/// NVML's header, and NVIDIA's Python client for it.
pub const NVML: Toolset = Toolset {
    name: "nvml",
    packages: &[
        "cuda-nvml-dev=13.2.51",
        "nvidia-ml-py=13.595.45",
        "python=3.11.17",
    ],
};

/// cuBLAS's headers, and NVIDIA's library for programs to link against.
pub const CUBLAS_13: Toolset = Toolset {
    name: "cublas-13",
    packages: &["libcublas-dev=13.1.0.3"],
};

pub const CUBLAS_12: Toolset = Toolset {
    name: "cublas-12",
    packages: &["libcublas-dev=12.8.4.1"],
};

/// cuDNN's headers alone. Programs link against our library, which has the same symbols.
pub const CUDNN: Toolset = Toolset {
    name: "cudnn",
    packages: &["--no-deps", "libcudnn-dev=9.20.0.48"],
};

/// The same for cuFFT.
pub const CUFFT: Toolset = Toolset {
    name: "cufft",
    packages: &["--no-deps", "libcufft-dev=12.0.0.61"],
};

/// And for CUPTI.
pub const CUPTI: Toolset = Toolset {
    name: "cupti",
    packages: &["--no-deps", "cuda-cupti-dev=13.1.115"],
};

/// And for NCCL, whose header comes only with its library.
pub const NCCL: Toolset = Toolset {
    name: "nccl",
    packages: &["--no-deps", "nccl=2.32.3.1"],
};

/// What carries our NCCL's data. The product ships the part of it that needs only the C library.
pub const UCX: Toolset = Toolset {
    name: "ucx",
    packages: &["--no-deps", "ucx=1.22.0"],
};

/// NVTX is only headers.
pub const NVTX: Toolset = Toolset {
    name: "nvtx",
    packages: &["--no-deps", "cuda-nvtx-dev=13.0.85"],
};

/// AMD's HIP runtime, comgr and the HSA runtime with its headers.
pub const HIP: Toolset = Toolset {
    name: "hip",
    packages: &[
        "hip-runtime-amd=6.3.3",
        "rocm-comgr=6.3.3",
        "rocr-runtime=6.3.3",
    ],
};

/// The oldest comgr that we support: that of ROCm 6.0, with LLVM 17.
pub const OLDEST_COMGR: Toolset = Toolset {
    name: "oldest-comgr",
    packages: &["rocm-comgr=6.0.2"],
};

/// What HIP's texture functions call, for tests and native baselines.
pub const DEVICE_LIBRARIES: Toolset = Toolset {
    name: "device-libraries",
    packages: &["rocm-device-libs=6.4.3"],
};

/// Runs and checks the conformance kit's and the benchmarks' scripts.
pub const PYTHON: Toolset = Toolset {
    name: "python",
    packages: &["python=3.11.17", "mypy=2.3.0", "ruff=0.16.9"],
};

/// Installs [`crate::Wheels`].
pub const UV: Toolset = Toolset {
    name: "uv",
    packages: &["uv=0.12.21"],
};

/// Cross-builds for Windows. The standard library is built from source, so it needs this Rust.
pub const WINDOWS: Toolset = Toolset {
    name: "windows",
    packages: &["gxx_impl_win-64=15.2.0", "rust-src=1.95.0"],
};

/// The same for Linux on AArch64.
pub const AARCH64: Toolset = Toolset {
    name: "aarch64",
    packages: &[
        "gxx_impl_linux-aarch64=15.2.0",
        "sysroot_linux-aarch64=2.34",
        "rust-src=1.95.0",
    ],
};

pub const PATCHELF: Toolset = Toolset {
    name: "patchelf",
    packages: &["patchelf=0.19.2"],
};

/// The two OpenCL runtimes that the CPU device is measured against.
pub const POCL: Toolset = Toolset {
    name: "pocl",
    packages: &["pocl-cpu=7.1"],
};

pub const INTEL_OPENCL: Toolset = Toolset {
    name: "intel-opencl",
    packages: &["intel-opencl-rt=2026.2.0"],
};

/// Level Zero's loader and validation layer, and `spirv-val`.
pub const LEVEL_ZERO: Toolset = Toolset {
    name: "level-zero",
    packages: &["level-zero=1.33.1", "spirv-tools=2026.4"],
};

/// What an OpenCL program is built with.
pub const OPENCL_LOADER: Toolset = Toolset {
    name: "opencl-loader",
    packages: &["ocl-icd=2.3.4", "opencl-headers=2025.06.13"],
};

/// What NVIDIA's Vulkan driver needs on a machine with no desktop.
pub const VULKAN_LOADER: Toolset = Toolset {
    name: "vulkan-loader",
    packages: &[
        "libvulkan-loader=1.4.357.0",
        "libegl=1.7.0",
        "xorg-libxext=1.3.7",
    ],
};

/// Mesa's software Vulkan device, the loader, the validation layers, `spirv-val` and `glslang`.
pub const VULKAN: Toolset = Toolset {
    name: "vulkan",
    packages: &[
        "mesa-lavapipe=26.2.3",
        "libvulkan-loader=1.4",
        "vulkan-validation-layers=1.4.341.0",
        "spirv-tools=2026.4",
        "glslang=16.6.0",
    ],
};

/// Mesa's software OpenGL with EGL, and the headers that graphics programs are built with.
pub const GRAPHICS: Toolset = Toolset {
    name: "graphics",
    packages: &[
        "mesa-llvmpipe=26.2.3",
        "libegl-devel=1.7.0",
        "libgl-devel=1.7.0",
        "libvulkan-headers=1.4.341.0",
    ],
};

/// The runtime and the driver's headers of the version that our driver reports.
pub const NEWEST_RUNTIME: crate::Wheels = crate::Wheels {
    name: "cuda-runtime",
    packages: "nvidia-cuda-runtime==13.5.76",
};
