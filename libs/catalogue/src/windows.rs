//! The libraries of the Windows package.

use crate::LIBRARIES;

pub const PRELOAD: &str = "zluda_preload.dll";
pub const RUNTIME: &str = "nvcudart_hybrid64.dll";

pub struct Dll {
    pub package: &'static str,
    pub target: &'static str,
    /// Its path in the package.
    pub file: &'static str,
    /// Whether it serves over any driver, so that a trace of NVIDIA's gets it too.
    pub serves_any_driver: bool,
}

pub fn dlls() -> impl Iterator<Item = Dll> {
    // On Linux, NVIDIA's runtime is whole.
    let runtime = Dll {
        package: "zluda_cudart",
        target: "zluda_cudart",
        file: RUNTIME,
        serves_any_driver: true,
    };
    let shared = LIBRARIES.iter().filter_map(|it| {
        Some(Dll {
            package: it.package,
            target: it.target,
            file: it.windows?,
            serves_any_driver: it.is_preloaded,
        })
    });
    shared.chain([runtime])
}

impl Dll {
    /// NVIDIA's other names for it, or for its parts. Ours are small files that lead to it.
    pub fn aliases(&self) -> &'static [&'static str] {
        match self.target {
            "zluda_cudnn" => &[
                "cudnn_graph64_9.dll",
                "cudnn_ops64_9.dll",
                "cudnn_cnn64_9.dll",
                "cudnn_adv64_9.dll",
                "cudnn_heuristic64_9.dll",
                "cudnn_engines_precompiled64_9.dll",
                "cudnn_engines_runtime_compiled64_9.dll",
            ],
            // Each release of the toolkit gives CUPTI a new name.
            "zluda_cupti_13" => &[
                "cupti64_2025.3.0.dll",
                "cupti64_2025.4.0.dll",
                "cupti64_2025.4.1.dll",
            ],
            "zluda_cupti_12" => &[
                "cupti64_2023.1.1.dll",
                "cupti64_2024.1.0.dll",
                "cupti64_2024.1.1.dll",
                "cupti64_2024.3.2.dll",
                "cupti64_2025.1.0.dll",
                "cupti64_2025.1.1.dll",
                "cupti64_2025.2.0.dll",
            ],
            _ => &[],
        }
    }
}
