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
        &["cublas", "cudnn", "cufft", "cupti"],
        "Start the program with `zluda run`, which puts our library in its place if we have that \
         version",
    ),
];

/// Where an image came from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Unknown,
    /// It lies in this file.
    File(&'a Path),
    /// Code in this file handed it over.
    Caller(&'a Path),
}

/// A whole message about an image that has no PTX.
pub fn about_missing_ptx(origin: Origin<'_>, is_link_time_ir: bool) -> String {
    let lack = match is_link_time_ir {
        true => "holds NVIDIA's link-time IR (from -dlto) but no PTX",
        false => "holds NVIDIA machine code but no PTX",
    };
    let general = format!("{REBUILD}. {MADE_AT_RUN_TIME}");
    match origin {
        Origin::Unknown => format!("the image {lack}. {general}"),
        Origin::File(file) => format!("{file:?} {lack}. {}", remedy(file)),
        Origin::Caller(file) => {
            let remedy = package_remedy(file).unwrap_or(&general);
            format!("the image that {file:?} loads {lack}. {remedy}")
        }
    }
}

pub fn remedy(file: &Path) -> &'static str {
    package_remedy(file).unwrap_or(REBUILD)
}

/// What to do if the file belongs to a package that we know.
pub fn package_remedy(file: &Path) -> Option<&'static str> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_known = |(parts, _): &&(&[&str], _)| parts.iter().any(|part| name.contains(part));
    PACKAGES.iter().find(is_known).map(|it| it.1)
}
