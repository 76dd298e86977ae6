//! The routine behind each export. The others answer "not supported".

/// Defines `routine!(export)`.
macro_rules! implement {
    ($($module:ident::$routine:ident $(<$form:literal>)?: $($export:ident)*;)*) => {
        implement!(@flat $(crate::routines::$module::$routine $(::<$form>)? => $($export)*;)*);
    };
    (@flat $($routine:expr => $($export:ident)*;)*) => {
        macro_rules! routine {
            $($(($export) => { $routine };)*)*
            ($other:ident) => { crate::arguments::Unsupported };
        }

        /// Catches a name that cuBLAS does not have.
        const _: () = { $($(let _ = crate::generated::functions::$export;)*)* };
    };
}

implement! {
    handle::create: cublasCreate_v2;
    handle::destroy: cublasDestroy_v2;
    handle::set_stream: cublasSetStream_v2;
    handle::stream: cublasGetStream_v2;
    handle::set_workspace: cublasSetWorkspace_v2;
    handle::pointer_mode: cublasGetPointerMode_v2;
    handle::set_pointer_mode: cublasSetPointerMode_v2;
    handle::math_mode: cublasGetMathMode;
    handle::set_math_mode: cublasSetMathMode;
    handle::atomics_mode: cublasGetAtomicsMode;
    handle::set_atomics_mode: cublasSetAtomicsMode;
    handle::emulation_strategy: cublasGetEmulationStrategy;
    handle::set_emulation_strategy: cublasSetEmulationStrategy;
    handle::multiprocessor_target: cublasGetSmCountTarget;
    handle::set_multiprocessor_target: cublasSetSmCountTarget;
    logger::configure: cublasLoggerConfigure;
    logger::set_callback: cublasSetLoggerCallback;
    logger::callback: cublasGetLoggerCallback;

    transfer::vector: cublasSetVector cublasGetVector;
    transfer::vector_async: cublasSetVectorAsync cublasGetVectorAsync;
    transfer::matrix: cublasSetMatrix cublasGetMatrix;
    transfer::matrix_async: cublasSetMatrixAsync cublasGetMatrixAsync;

    level1::axpy: cublasSaxpy_v2 cublasDaxpy_v2 cublasCaxpy_v2 cublasZaxpy_v2;
    level1::copy: cublasScopy_v2 cublasDcopy_v2 cublasCcopy_v2 cublasZcopy_v2;
    level1::swap: cublasSswap_v2 cublasDswap_v2 cublasCswap_v2 cublasZswap_v2;
    level1::rotg: cublasSrotg_v2 cublasDrotg_v2 cublasCrotg_v2 cublasZrotg_v2;
    level1::scal: cublasSscal_v2 cublasDscal_v2 cublasCscal_v2 cublasZscal_v2 cublasCsscal_v2
        cublasZdscal_v2;
    level1::rot: cublasSrot_v2 cublasDrot_v2 cublasCrot_v2 cublasZrot_v2 cublasCsrot_v2
        cublasZdrot_v2;
    level1::rotm: cublasSrotm_v2 cublasDrotm_v2;
    level1::rotmg: cublasSrotmg_v2 cublasDrotmg_v2;
    level1::nrm2: cublasSnrm2_v2 cublasDnrm2_v2 cublasScnrm2_v2 cublasDznrm2_v2;
    level1::asum: cublasSasum_v2 cublasDasum_v2 cublasScasum_v2 cublasDzasum_v2;
    level1::iamax: cublasIsamax_v2 cublasIdamax_v2 cublasIcamax_v2 cublasIzamax_v2;
    level1::iamin: cublasIsamin_v2 cublasIdamin_v2 cublasIcamin_v2 cublasIzamin_v2;
    level1::dot<false>: cublasSdot_v2 cublasDdot_v2 cublasCdotu_v2 cublasZdotu_v2;
    level1::dot<true>: cublasCdotc_v2 cublasZdotc_v2;

    level2::gemv: cublasSgemv_v2 cublasDgemv_v2 cublasCgemv_v2 cublasZgemv_v2;
    level2::gbmv: cublasSgbmv_v2 cublasDgbmv_v2 cublasCgbmv_v2 cublasZgbmv_v2;
    level2::gemv_batched: cublasSgemvBatched cublasDgemvBatched cublasCgemvBatched
        cublasZgemvBatched cublasHSHgemvBatched cublasHSSgemvBatched cublasTSTgemvBatched
        cublasTSSgemvBatched;
    level2::gemv_strided: cublasSgemvStridedBatched cublasDgemvStridedBatched
        cublasCgemvStridedBatched cublasZgemvStridedBatched cublasHSHgemvStridedBatched
        cublasHSSgemvStridedBatched cublasTSTgemvStridedBatched cublasTSSgemvStridedBatched;
    level2::symv<false>: cublasSsymv_v2 cublasDsymv_v2 cublasCsymv_v2 cublasZsymv_v2;
    level2::symv<true>: cublasChemv_v2 cublasZhemv_v2;
    level2::sbmv<false>: cublasSsbmv_v2 cublasDsbmv_v2;
    level2::sbmv<true>: cublasChbmv_v2 cublasZhbmv_v2;
    level2::spmv<false>: cublasSspmv_v2 cublasDspmv_v2;
    level2::spmv<true>: cublasChpmv_v2 cublasZhpmv_v2;
    level2::syr<false>: cublasSsyr_v2 cublasDsyr_v2 cublasCsyr_v2 cublasZsyr_v2;
    level2::syr<true>: cublasCher_v2 cublasZher_v2;
    level2::syr2<false>: cublasSsyr2_v2 cublasDsyr2_v2 cublasCsyr2_v2 cublasZsyr2_v2;
    level2::syr2<true>: cublasCher2_v2 cublasZher2_v2;
    level2::spr<false>: cublasSspr_v2 cublasDspr_v2;
    level2::spr<true>: cublasChpr_v2 cublasZhpr_v2;
    level2::spr2<false>: cublasSspr2_v2 cublasDspr2_v2;
    level2::spr2<true>: cublasChpr2_v2 cublasZhpr2_v2;
    level2::ger<false>: cublasSger_v2 cublasDger_v2 cublasCgeru_v2 cublasZgeru_v2;
    level2::ger<true>: cublasCgerc_v2 cublasZgerc_v2;
    level2::trmv<false>: cublasStrmv_v2 cublasDtrmv_v2 cublasCtrmv_v2 cublasZtrmv_v2;
    level2::trmv<true>: cublasStrsv_v2 cublasDtrsv_v2 cublasCtrsv_v2 cublasZtrsv_v2;
    level2::tbmv<false>: cublasStbmv_v2 cublasDtbmv_v2 cublasCtbmv_v2 cublasZtbmv_v2;
    level2::tbmv<true>: cublasStbsv_v2 cublasDtbsv_v2 cublasCtbsv_v2 cublasZtbsv_v2;
    level2::tpmv<false>: cublasStpmv_v2 cublasDtpmv_v2 cublasCtpmv_v2 cublasZtpmv_v2;
    level2::tpmv<true>: cublasStpsv_v2 cublasDtpsv_v2 cublasCtpsv_v2 cublasZtpsv_v2;

    level3::gemm: cublasSgemm_v2 cublasDgemm_v2 cublasCgemm_v2 cublasZgemm_v2 cublasHgemm
        cublasCgemm3m cublasZgemm3m;
    level3::gemm_batched: cublasSgemmBatched cublasDgemmBatched cublasCgemmBatched
        cublasZgemmBatched cublasHgemmBatched cublasCgemm3mBatched;
    level3::gemm_strided: cublasSgemmStridedBatched cublasDgemmStridedBatched
        cublasCgemmStridedBatched cublasZgemmStridedBatched cublasHgemmStridedBatched
        cublasCgemm3mStridedBatched;
    level3::symm<false>: cublasSsymm_v2 cublasDsymm_v2 cublasCsymm_v2 cublasZsymm_v2;
    level3::symm<true>: cublasChemm_v2 cublasZhemm_v2;
    level3::syrk<false>: cublasSsyrk_v2 cublasDsyrk_v2 cublasCsyrk_v2 cublasZsyrk_v2;
    level3::syrk<true>: cublasCherk_v2 cublasZherk_v2;
    level3::syrkx<false>: cublasSsyrkx cublasDsyrkx cublasCsyrkx cublasZsyrkx;
    level3::syrkx<true>: cublasCherkx cublasZherkx;
    level3::syr2k<false>: cublasSsyr2k_v2 cublasDsyr2k_v2 cublasCsyr2k_v2 cublasZsyr2k_v2;
    level3::syr2k<true>: cublasCher2k_v2 cublasZher2k_v2;
    level3::trmm: cublasStrmm_v2 cublasDtrmm_v2 cublasCtrmm_v2 cublasZtrmm_v2;
    level3::trsm: cublasStrsm_v2 cublasDtrsm_v2 cublasCtrsm_v2 cublasZtrsm_v2;
    level3::trsm_batched: cublasStrsmBatched cublasDtrsmBatched cublasCtrsmBatched
        cublasZtrsmBatched;
    level3::geam: cublasSgeam cublasDgeam cublasCgeam cublasZgeam;
    level3::dgmm: cublasSdgmm cublasDdgmm cublasCdgmm cublasZdgmm;

    grouped::gemm: cublasSgemmGroupedBatched cublasDgemmGroupedBatched;
    grouped::mixed_gemm: cublasGemmGroupedBatchedEx;
    mixed::gemm: cublasGemmEx;
    mixed::gemm_batched: cublasGemmBatchedEx;
    mixed::gemm_strided: cublasGemmStridedBatchedEx;
    mixed::single_gemm: cublasSgemmEx cublasCgemmEx cublasCgemm3mEx;
    mixed::axpy: cublasAxpyEx;
    mixed::scal: cublasScalEx;
    mixed::copy: cublasCopyEx;
    mixed::swap: cublasSwapEx;
    mixed::rot: cublasRotEx;
    mixed::nrm2: cublasNrm2Ex;
    mixed::asum: cublasAsumEx;
    mixed::iamax: cublasIamaxEx;
    mixed::iamin: cublasIaminEx;
    mixed::dot<false>: cublasDotEx;
    mixed::dot<true>: cublasDotcEx;
}
