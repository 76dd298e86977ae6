//! The one list of the libraries that we ship. The launcher, the packages and the manual all read it.
#![forbid(unsafe_code)]

pub mod windows;

pub struct Library {
    /// For the manual.
    pub what: &'static str,
    /// The Cargo package, and the name of its library target.
    pub package: &'static str,
    pub target: &'static str,
    /// Its path below the Linux package's `lib`.
    pub linux: &'static str,
    /// Another name for it there, for linkers.
    pub link: Option<&'static str>,
    /// Its path in the Windows package, if that has it.
    pub windows: Option<&'static str>,
    /// Whether `zluda run` preloads it, which wins even over a copy that a program finds by its `RPATH`.
    pub is_preloaded: bool,
}

const CUDNN: &str = "libcudnn.so.9";

impl Library {
    /// NVIDIA's other files of the same library. Ours are linked from the main one, and never preloaded.
    pub fn parts(&self) -> &'static [&'static str] {
        match self.linux {
            CUDNN => &[
                "libcudnn_graph.so.9",
                "libcudnn_ops.so.9",
                "libcudnn_cnn.so.9",
                "libcudnn_adv.so.9",
                "libcudnn_heuristic.so.9",
                "libcudnn_engines_precompiled.so.9",
                "libcudnn_engines_runtime_compiled.so.9",
            ],
            _ => &[],
        }
    }
}

/// The folder below the Linux package's `lib` that `zluda run` puts on `PATH`. Unlike `bin`, it has only
/// programs that stand in for NVIDIA's.
pub const TOOLS_FOLDER: &str = "tools";

pub const LIBRARIES: &[Library] = &[
    Library {
        what: "The CUDA driver",
        package: "zluda",
        target: "cuda",
        linux: "libcuda.so.1",
        link: Some("libcuda.so"),
        windows: Some("nvcuda.dll"),
        is_preloaded: false,
    },
    Library {
        what: "The driver with a tracer in front, for `zluda trace`",
        package: "zluda_dump",
        target: "zluda_dump",
        linux: "trace/libcuda.so.1",
        link: Some("libcuda.so"),
        windows: Some("trace/nvcuda.dll"),
        is_preloaded: false,
    },
    Library {
        what: "NVML",
        package: "zluda_nvml",
        target: "zluda_nvml",
        linux: "libnvidia-ml.so.1",
        link: Some("libnvidia-ml.so"),
        windows: Some("nvml.dll"),
        is_preloaded: false,
    },
    Library {
        what: "CUPTI of CUDA 13, for profilers",
        package: "zluda_cupti_13",
        target: "zluda_cupti_13",
        linux: "libcupti.so.13",
        link: Some("libcupti.so"),
        windows: Some("cupti64_2025.3.1.dll"),
        is_preloaded: true,
    },
    Library {
        what: "CUPTI of CUDA 12, for profilers",
        package: "zluda_cupti_12",
        target: "zluda_cupti_12",
        linux: "libcupti.so.12",
        link: None,
        windows: Some("cupti64_2025.2.1.dll"),
        is_preloaded: true,
    },
    Library {
        what: "Makes NVRTC and nvJitLink keep the PTX in their cubins, and `dlopen` give our libraries",
        package: "zluda_preload",
        target: "zluda_preload",
        linux: "libzluda_preload.so",
        link: None,
        windows: Some("zluda_preload.dll"),
        is_preloaded: true,
    },
    Library {
        what: "cuBLAS of CUDA 13",
        package: "zluda_cublas_13",
        target: "zluda_cublas_13",
        linux: "libcublas.so.13",
        link: Some("libcublas.so"),
        windows: Some("cublas64_13.dll"),
        is_preloaded: true,
    },
    Library {
        what: "cuBLAS of CUDA 12",
        package: "zluda_cublas_12",
        target: "zluda_cublas_12",
        linux: "libcublas.so.12",
        link: None,
        windows: Some("cublas64_12.dll"),
        is_preloaded: true,
    },
    Library {
        what: "cuBLASLt of CUDA 13",
        package: "zluda_cublaslt_13",
        target: "zluda_cublaslt_13",
        linux: "libcublasLt.so.13",
        link: Some("libcublasLt.so"),
        windows: Some("cublasLt64_13.dll"),
        is_preloaded: true,
    },
    Library {
        what: "cuBLASLt of CUDA 12",
        package: "zluda_cublaslt_12",
        target: "zluda_cublaslt_12",
        linux: "libcublasLt.so.12",
        link: None,
        windows: Some("cublasLt64_12.dll"),
        is_preloaded: true,
    },
    Library {
        what: "cuDNN 9, for CUDA 12 and 13. The small `libcudnn_*.so.9` beside it lead to it",
        package: "zluda_cudnn",
        target: "zluda_cudnn",
        linux: CUDNN,
        link: Some("libcudnn.so"),
        windows: Some("cudnn64_9.dll"),
        is_preloaded: true,
    },
    Library {
        what: "cuFFT of CUDA 13",
        package: "zluda_cufft_12",
        target: "zluda_cufft_12",
        linux: "libcufft.so.12",
        link: Some("libcufft.so"),
        windows: Some("cufft64_12.dll"),
        is_preloaded: true,
    },
    Library {
        what: "cuFFT of CUDA 12",
        package: "zluda_cufft_11",
        target: "zluda_cufft_11",
        linux: "libcufft.so.11",
        link: None,
        windows: Some("cufft64_11.dll"),
        is_preloaded: true,
    },
    Library {
        what: "NCCL. The folder `ucx` beside it has the UCX that carries its data",
        package: "zluda_nccl",
        target: "zluda_nccl",
        linux: "libnccl.so.2",
        link: Some("libnccl.so"),
        windows: None,
        is_preloaded: true,
    },
];

/// Whether `zluda run` puts one of ours in the place of a file such as `libcublas.so.12.9.1`.
pub fn replaces(file: &str) -> bool {
    let names = LIBRARIES
        .iter()
        .flat_map(|it| it.parts().iter().chain([&it.linux]));
    let mut rests = names.filter_map(|name| file.strip_prefix(name));
    rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
}

#[test]
fn the_manual_lists_every_library() {
    let row = |it: &Library| format!("| `lib/{}` | {} |\n", it.linux, it.what);
    let rows = String::from_iter(LIBRARIES.iter().map(row));
    let page = include_str!("../../../docs/installing.md").replace('\r', "");
    assert!(
        page.contains(&rows),
        "docs/installing.md should have:\n{rows}"
    );
}
