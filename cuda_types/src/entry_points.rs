//! Which export `cuGetProcAddress` gives for a name and a version.

use crate::CUdriverProcAddressQueryResult as Failure;
pub use crate::generated::entry_points::ENTRY_POINTS;

/// The export with the newest signature that `version` knows. Where there is no per-thread form, the
/// plain one serves.
pub fn resolve(name: &str, version: i32, per_thread: bool) -> Result<&'static str, Failure> {
    let start = ENTRY_POINTS.partition_point(|row| row.0 < name);
    let rows = || ENTRY_POINTS[start..].iter().take_while(|row| row.0 == name);
    if rows().next().is_none() {
        return Err(Failure::CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    }
    let form = per_thread && rows().any(|row| row.1);
    rows()
        .filter(|row| row.1 == form && row.2 <= version)
        .map(|row| row.3)
        .last()
        .ok_or(Failure::CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_picks_the_signature() {
        for (name, version, per_thread, export) in [
            ("cuCtxSynchronize", 2000, false, "cuCtxSynchronize"),
            ("cuCtxSynchronize", 12999, false, "cuCtxSynchronize"),
            ("cuCtxSynchronize", 13000, false, "cuCtxSynchronize_v2"),
            ("cuCtxCreate", 3020, false, "cuCtxCreate_v2"),
            ("cuCtxCreate", 13000, true, "cuCtxCreate_v4"),
            ("cuLaunchKernel", 7000, false, "cuLaunchKernel"),
            ("cuLaunchKernel", 7000, true, "cuLaunchKernel_ptsz"),
            ("cuMemcpyHtoD", 7000, true, "cuMemcpyHtoD_v2_ptds"),
            (
                "cuStreamGetCaptureInfo",
                11030,
                true,
                "cuStreamGetCaptureInfo_v2_ptsz",
            ),
            ("cuGLGetDevices", 6050, false, "cuGLGetDevices_v2"),
        ] {
            assert_eq!(resolve(name, version, per_thread), Ok(export));
        }
    }

    #[test]
    fn a_failure_says_whether_a_later_version_has_the_name() {
        let unknown = Err(Failure::CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
        assert_eq!(resolve("", 0, false), unknown);
        assert_eq!(resolve("cuMemAlloc_v2", 13000, false), unknown);
        assert_eq!(
            resolve("cuLibraryLoadData", 11080, false),
            Err(Failure::CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT)
        );
    }
}
