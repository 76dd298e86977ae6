//! The routine behind each export. An export that is missing here does not compile.

/// Calls a routine in the way that its group of exports needs.
macro_rules! run {
    (usual, $routine:expr, $name:expr, ($($argument:ident)*)) => {
        crate::error::guard($name, || crate::arguments::run($routine, ($($argument,)*)))
    };
    (legacy, $routine:expr, $name:expr, $arguments:tt) => {
        run!(@legacy $routine, $name, $arguments, _result)
    };
    (legacy_with_result, $routine:expr, $name:expr, $arguments:tt) => {
        run!(@legacy $routine, $name, $arguments, result, result)
    };
    (@legacy $routine:expr, $name:expr, ($($argument:ident)*), $place:ident $(, $result:ident)?) => {
        crate::routines::legacy::run($name, |handle, $place| {
            use crate::routines::legacy::Modernised;
            $(let mut $argument = $argument;)*
            crate::arguments::run($routine, (handle, $($argument.modernised(),)* $($result,)?))
        })
    };
    (direct, $routine:expr, $name:expr, ($($argument:ident)*)) => {
        $routine($($argument),*)
    };
}

/// Defines `routine!(export, name, (arguments))`.
macro_rules! implement {
    ($($group:ident { $($module:ident::$routine:ident $(<$form:literal>)?: $($export:ident)*;)* })*) => {
        implement!(@flat $($($group, crate::routines::$module::$routine $(::<$form>)? => $($export)*;)*)*);
    };
    (@flat $($group:ident, $routine:expr => $($export:ident)*;)*) => {
        macro_rules! routine {
            $($(($export, $name:expr, $arguments:tt) => { run!($group, $routine, $name, $arguments) };)*)*
        }

        /// Catches a name that cuBLAS does not have.
        const _: () = { $($(let _ = crate::generated::functions::$export;)*)* };
    };
}

implement! {
    usual {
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
        handle::environment_mode: cublasGetEnvironmentMode;
        handle::set_environment_mode: cublasSetEnvironmentMode;
        handle::special_values: cublasGetEmulationSpecialValuesSupport;
        handle::set_special_values: cublasSetEmulationSpecialValuesSupport;
        handle::mantissa_control: cublasGetFixedPointEmulationMantissaControl;
        handle::set_mantissa_control: cublasSetFixedPointEmulationMantissaControl;
        handle::most_mantissa_bits: cublasGetFixedPointEmulationMaxMantissaBitCount;
        handle::set_most_mantissa_bits: cublasSetFixedPointEmulationMaxMantissaBitCount;
        handle::mantissa_offset: cublasGetFixedPointEmulationMantissaBitOffset;
        handle::set_mantissa_offset: cublasSetFixedPointEmulationMantissaBitOffset;
        handle::mantissa_report: cublasGetFixedPointEmulationMantissaBitCountPointer;
        handle::set_mantissa_report: cublasSetFixedPointEmulationMantissaBitCountPointer;
        log::configure: cublasLoggerConfigure;
        log::set_callback: cublasSetLoggerCallback;
        log::callback: cublasGetLoggerCallback;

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
        level2::tpttr: cublasStpttr cublasDtpttr cublasCtpttr cublasZtpttr;
        level2::trttp: cublasStrttp cublasDtrttp cublasCtrttp cublasZtrttp;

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
        mixed::single_syrk<false>: cublasCsyrkEx cublasCsyrk3mEx;
        mixed::single_syrk<true>: cublasCherkEx cublasCherk3mEx;
        mixed::rotg: cublasRotgEx;
        mixed::rotm: cublasRotmEx;
        mixed::rotmg: cublasRotmgEx;
        mixed::quantised_gemm: cublasUint8gemmBias;

        factorisations::getrf: cublasSgetrfBatched cublasDgetrfBatched cublasCgetrfBatched
            cublasZgetrfBatched;
        factorisations::getrs: cublasSgetrsBatched cublasDgetrsBatched cublasCgetrsBatched
            cublasZgetrsBatched;
        factorisations::getri: cublasSgetriBatched cublasDgetriBatched cublasCgetriBatched
            cublasZgetriBatched;
        factorisations::matinv: cublasSmatinvBatched cublasDmatinvBatched cublasCmatinvBatched
            cublasZmatinvBatched;
        factorisations::geqrf: cublasSgeqrfBatched cublasDgeqrfBatched cublasCgeqrfBatched
            cublasZgeqrfBatched;
        factorisations::gels: cublasSgelsBatched cublasDgelsBatched cublasCgelsBatched
            cublasZgelsBatched;

        xt::create: cublasXtCreate;
        xt::destroy: cublasXtDestroy;
        xt::select: cublasXtDeviceSelect;
        xt::boards: cublasXtGetNumBoards;
        xt::all_boards: cublasXtMaxBoards;
        xt::tile: cublasXtGetBlockDim;
        xt::set_tile: cublasXtSetBlockDim;
        xt::pinning: cublasXtGetPinningMemMode;
        xt::set_pinning: cublasXtSetPinningMemMode;
        xt::set_cpu_routine: cublasXtSetCpuRoutine;
        xt::set_cpu_ratio: cublasXtSetCpuRatio;
        level3::gemm: cublasXtSgemm cublasXtDgemm cublasXtCgemm cublasXtZgemm;
        level3::spmm: cublasXtSspmm cublasXtDspmm cublasXtCspmm cublasXtZspmm;
        level3::trmm: cublasXtStrmm cublasXtDtrmm cublasXtCtrmm cublasXtZtrmm;
        level3::trsm: cublasXtStrsm cublasXtDtrsm cublasXtCtrsm cublasXtZtrsm;
        level3::symm<false>: cublasXtSsymm cublasXtDsymm cublasXtCsymm cublasXtZsymm;
        level3::symm<true>: cublasXtChemm cublasXtZhemm;
        level3::syrk<false>: cublasXtSsyrk cublasXtDsyrk cublasXtCsyrk cublasXtZsyrk;
        level3::syrk<true>: cublasXtCherk cublasXtZherk;
        level3::syrkx<false>: cublasXtSsyrkx cublasXtDsyrkx cublasXtCsyrkx cublasXtZsyrkx;
        level3::syrkx<true>: cublasXtCherkx cublasXtZherkx;
        level3::syr2k<false>: cublasXtSsyr2k cublasXtDsyr2k cublasXtCsyr2k cublasXtZsyr2k;
        level3::syr2k<true>: cublasXtCher2k cublasXtZher2k;

        legacy::init: cublasInit;
        legacy::shutdown: cublasShutdown;
        legacy::set_stream: cublasSetKernelStream;
        legacy::allocate: cublasAlloc;
        legacy::free: cublasFree;

        // No header declares these, and none of NVIDIA's libraries that we know calls them.
        handle::undocumented: cublasGetBackdoor cublasSetBackdoor cublasSetBackdoorEx cublasSbdmm
            cublasDbdmm cublasCbdmm cublasZbdmm;
    }

    legacy {
        level1::axpy: cublasSaxpy cublasDaxpy cublasCaxpy cublasZaxpy;
        level1::copy: cublasScopy cublasDcopy cublasCcopy cublasZcopy;
        level1::swap: cublasSswap cublasDswap cublasCswap cublasZswap;
        level1::rotg: cublasSrotg cublasDrotg cublasCrotg cublasZrotg;
        level1::scal: cublasSscal cublasDscal cublasCscal cublasZscal cublasCsscal cublasZdscal;
        level1::rot: cublasSrot cublasDrot cublasCrot cublasZrot cublasCsrot cublasZdrot;
        level1::rotm: cublasSrotm cublasDrotm;
        level1::rotmg: cublasSrotmg cublasDrotmg;
        level2::gemv: cublasSgemv cublasDgemv cublasCgemv cublasZgemv;
        level2::gbmv: cublasSgbmv cublasDgbmv cublasCgbmv cublasZgbmv;
        level2::symv<false>: cublasSsymv cublasDsymv;
        level2::symv<true>: cublasChemv cublasZhemv;
        level2::sbmv<false>: cublasSsbmv cublasDsbmv;
        level2::sbmv<true>: cublasChbmv cublasZhbmv;
        level2::spmv<false>: cublasSspmv cublasDspmv;
        level2::spmv<true>: cublasChpmv cublasZhpmv;
        level2::syr<false>: cublasSsyr cublasDsyr;
        level2::syr<true>: cublasCher cublasZher;
        level2::syr2<false>: cublasSsyr2 cublasDsyr2;
        level2::syr2<true>: cublasCher2 cublasZher2;
        level2::spr<false>: cublasSspr cublasDspr;
        level2::spr<true>: cublasChpr cublasZhpr;
        level2::spr2<false>: cublasSspr2 cublasDspr2;
        level2::spr2<true>: cublasChpr2 cublasZhpr2;
        level2::ger<false>: cublasSger cublasDger cublasCgeru cublasZgeru;
        level2::ger<true>: cublasCgerc cublasZgerc;
        level2::trmv<false>: cublasStrmv cublasDtrmv cublasCtrmv cublasZtrmv;
        level2::trmv<true>: cublasStrsv cublasDtrsv cublasCtrsv cublasZtrsv;
        level2::tbmv<false>: cublasStbmv cublasDtbmv cublasCtbmv cublasZtbmv;
        level2::tbmv<true>: cublasStbsv cublasDtbsv cublasCtbsv cublasZtbsv;
        level2::tpmv<false>: cublasStpmv cublasDtpmv cublasCtpmv cublasZtpmv;
        level2::tpmv<true>: cublasStpsv cublasDtpsv cublasCtpsv cublasZtpsv;
        level3::gemm: cublasSgemm cublasDgemm cublasCgemm cublasZgemm;
        level3::symm<false>: cublasSsymm cublasDsymm cublasCsymm cublasZsymm;
        level3::symm<true>: cublasChemm cublasZhemm;
        level3::syrk<false>: cublasSsyrk cublasDsyrk cublasCsyrk cublasZsyrk;
        level3::syrk<true>: cublasCherk cublasZherk;
        level3::syr2k<false>: cublasSsyr2k cublasDsyr2k cublasCsyr2k cublasZsyr2k;
        level3::syr2k<true>: cublasCher2k cublasZher2k;
        legacy::trmm: cublasStrmm cublasDtrmm cublasCtrmm cublasZtrmm;
        level3::trsm: cublasStrsm cublasDtrsm cublasCtrsm cublasZtrsm;
    }

    legacy_with_result {
        level1::nrm2: cublasSnrm2 cublasDnrm2 cublasScnrm2 cublasDznrm2;
        level1::asum: cublasSasum cublasDasum cublasScasum cublasDzasum;
        level1::iamax: cublasIsamax cublasIdamax cublasIcamax cublasIzamax;
        level1::iamin: cublasIsamin cublasIdamin cublasIcamin cublasIzamin;
        level1::dot<false>: cublasSdot cublasDdot cublasCdotu cublasZdotu;
        level1::dot<true>: cublasCdotc cublasZdotc;
    }

    direct {
        legacy::take_status: cublasGetError;
        legacy::complain: cublasXerbla;
    }
}
