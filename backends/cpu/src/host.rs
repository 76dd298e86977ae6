//! What the machine has.

use backend_api::Unavailable;
use ptx_abi::CpuTarget;

/// The best vector instructions that the processor has, or those that `ZLUDA_CPU_ISA` names.
pub fn target() -> Result<CpuTarget, Unavailable> {
    let wanted = std::env::var_os("ZLUDA_CPU_ISA").unwrap_or_default();
    let wanted = wanted.to_string_lossy().trim().to_lowercase();
    let mut offered = targets();
    let names: Vec<_> = offered.iter().map(|&(name, _)| name).collect();
    match names
        .iter()
        .position(|&name| wanted.is_empty() || name == wanted)
    {
        Some(index) => Ok(offered.swap_remove(index).1),
        None if names.is_empty() => {
            Err(Unavailable("the processor lacks AVX2, FMA or F16C".into()))
        }
        None => Err(Unavailable(format!(
            "ZLUDA_CPU_ISA is {wanted:?}, but this processor has only: {}",
            names.join(", ")
        ))),
    }
}

/// Levels of the architecture rather than models, so that a cache serves many machines.
#[cfg(target_arch = "x86_64")]
fn targets() -> Vec<(&'static str, CpuTarget)> {
    macro_rules! level {
        ($name:literal, $cpu:literal, $($feature:tt)*) => {
            ($(is_x86_feature_detected!($feature))&&*).then(|| {
                let features = [$(concat!("+", $feature)),*].join(",");
                ($name, CpuTarget { triple: "x86_64-unknown-linux-gnu".into(), cpu: $cpu.into(), features, checks: sanitizer::tools() })
            })
        };
    }
    let avx512 = level!("avx512", "x86-64-v4", "avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl" "avx512vnni")
        .or_else(|| level!("avx512", "x86-64-v4", "avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl"));
    let avx2 = level!("avx2", "x86-64-v3", "avx2" "fma" "f16c" "bmi2" "lzcnt" "movbe");
    avx512.into_iter().chain(avx2).collect()
}

#[cfg(target_arch = "aarch64")]
fn targets() -> Vec<(&'static str, CpuTarget)> {
    let atomics = if std::arch::is_aarch64_feature_detected!("lse") {
        ",+lse"
    } else {
        ""
    };
    let features = format!("+neon{atomics}");
    vec![(
        "neon",
        CpuTarget {
            triple: "aarch64-unknown-linux-gnu".into(),
            cpu: "generic".into(),
            features,
            checks: sanitizer::tools(),
        },
    )]
}

/// The cores that the process may use, within its affinity and its control group's quota.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
