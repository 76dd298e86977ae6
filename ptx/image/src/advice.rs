//! What a user can do about a file that holds no PTX.

use std::path::Path;

const REBUILD: &str = "Rebuild it with PTX (nvcc -gencode arch=compute_80,code=compute_80), or with \
    -lineinfo, which keeps the PTX inside a cubin";
const MADE_AT_RUN_TIME: &str = "If the program compiles its kernels as it runs, start it with \
    `zluda run`, and clear any cubins that it has cached";

/// By a part of the file's name. Few users of these packages build them themselves.
const PACKAGES: &[(&[&str], &str)] = &[
    (
        &["torch_cuda"],
        "PyTorch's wheels from PyPI are like that. conda-forge's build has PTX: CONDA_OVERRIDE_CUDA=12.9 \
         conda create -n torch -c conda-forge 'pytorch=*=cuda*'",
    ),
    (
        &["onnxruntime_providers_cuda"],
        "ONNX Runtime's wheels are like that. Build it with CMAKE_CUDA_ARCHITECTURES=80-virtual",
    ),
    (
        &["cublas", "cudnn", "cufft"],
        "Start the program with `zluda run`, which puts our library in its place if we have that \
         version",
    ),
];

/// A whole message. `file` is where the image lies, if that is known.
pub fn about_missing_ptx(file: Option<&Path>) -> String {
    let lack = "holds NVIDIA machine code but no PTX";
    match file {
        Some(file) => format!("{file:?} {lack}. {}", remedy(file)),
        None => format!("the image {lack}. {REBUILD}. {MADE_AT_RUN_TIME}"),
    }
}

pub fn remedy(file: &Path) -> &'static str {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_known = |(parts, _): &&(&[&str], _)| parts.iter().any(|part| name.contains(part));
    PACKAGES.iter().find(is_known).map_or(REBUILD, |it| it.1)
}
