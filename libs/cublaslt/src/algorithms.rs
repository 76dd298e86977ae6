//! Algorithms and the search for them. We have one: it picks its kernel when it runs, takes any alignment, and
//! needs no workspace. A configuration that a program has tuned for NVIDIA's library is accepted as a hint.

use crate::arguments::{List, Untyped};
use crate::attributes::{self, NO_SUCH_ATTRIBUTE, descriptor, read};
use crate::problem::{LayoutList, Problem, Types};
use crate::types::{
    cublasLtMatmulAlgoCapAttributes_t as Ability, cublasLtMatmulAlgoConfigAttributes_t as Setting,
    *,
};
use crate::{Error, Result, handle, log, require, support};
use library_kernels::element::Real;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const OUR_ID: i32 = 0;
/// Programs also name NVIDIA's algorithms by their numbers, which are below this.
const ID_END: i32 = 100;
/// For the estimate of waves: the elements of D that one multiprocessor has at a time.
const TILE_ELEMENTS: f32 = 128.0 * 128.0;

descriptor! {
    Algorithm in cublasLtMatmulAlgo_t, tag b"algori", from 64 bytes, by Setting {
        => numerics: u64 = 0,
        => input_bytes: u16 = 0,
        => output_bytes: u16 = 0,
        CUBLASLT_ALGO_CONFIG_ID => id: i32 = OUR_ID,
        CUBLASLT_ALGO_CONFIG_TILE_ID => tile: u32 = 0,
        CUBLASLT_ALGO_CONFIG_SPLITK_NUM => splits: i32 = 1,
        CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME => reduction: u32 = 0,
        CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING => swizzling: u32 = 0,
        CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION => option: u32 = 0,
        CUBLASLT_ALGO_CONFIG_STAGES_ID => stages: u32 = 0,
        CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID => inner_shape: u16 = 0,
        CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID => cluster_shape: u16 = 0,
    }
}

type AlgorithmList = List<cublasLtMatmulAlgo_t>;
type ResultList = List<cublasLtMatmulHeuristicResult_t>;

/// How the product computes, on a device with matrix units.
fn numerics(types: Types) -> u64 {
    let (unit, input) = match types.input.real {
        Real::F16 => (
            CUBLASLT_NUMERICAL_IMPL_FLAGS_HMMA,
            CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_16F,
        ),
        Real::Bf16 => (
            CUBLASLT_NUMERICAL_IMPL_FLAGS_HMMA,
            CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_16BF,
        ),
        Real::I8 => (
            CUBLASLT_NUMERICAL_IMPL_FLAGS_IMMA,
            CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_8I,
        ),
        Real::F64 => (
            CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA,
            CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_64F,
        ),
        _ if types.allows_tf32 => (
            CUBLASLT_NUMERICAL_IMPL_FLAGS_HMMA,
            CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32,
        ),
        _ => (
            CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA,
            CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_32F,
        ),
    };
    let sums = match types.output.real.working() {
        Real::I32 => CUBLASLT_NUMERICAL_IMPL_FLAGS_ACCUMULATOR_32I,
        Real::F64 => CUBLASLT_NUMERICAL_IMPL_FLAGS_ACCUMULATOR_64F,
        _ => CUBLASLT_NUMERICAL_IMPL_FLAGS_ACCUMULATOR_32F,
    };
    (unit | input | sums).into()
}

fn make(place: &AlgorithmList, id: i32, types: Types) -> Result {
    let algorithm = Algorithm {
        id,
        numerics: numerics(types),
        input_bytes: types.input.bytes() as u16,
        output_bytes: types.output.bytes() as u16,
        ..Default::default()
    };
    attributes::place(place, size_of::<cublasLtMatmulAlgo_t>(), algorithm)
}

/// Checks a call's algorithm. There may be none, or one that NVIDIA's library made and the program saved.
pub fn allows_tf32(algorithm: &AlgorithmList) -> Result<bool> {
    let Ok(algorithm) = read(algorithm) else {
        return Ok(true);
    };
    let exists = algorithm.tile < cublasLtMatmulTile_t::CUBLASLT_MATMUL_TILE_END.0
        && algorithm.stages < cublasLtMatmulStages_t::CUBLASLT_MATMUL_STAGES_END.0;
    support(exists, "this configuration of an algorithm")?;
    Ok(algorithm.numerics & u64::from(CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_32F) == 0)
}

/// Fills in all of a result but its algorithm.
fn describe(handle: cublasLtHandle_t, problem: &Problem, result: &ResultList) -> Result {
    let [rows, columns] = problem.operands[3].size().map(|size| size as f32);
    let tiles = (rows * columns / TILE_ELEMENTS).ceil() * problem.batches as f32;
    let multiprocessors = handle::device(handle)?.multiprocessors;
    let described = cublasLtMatmulHeuristicResult_t {
        algo: result.cast().get(0)?,
        workspaceSize: 0,
        state: Ok(()),
        wavesCount: tiles / multiprocessors as f32,
        reserved: [0; 4],
    };
    result.set(0, described)
}

#[allow(clippy::too_many_arguments, reason = "they are the export's")]
pub fn search(
    handle: cublasLtHandle_t,
    call: List<cublasLtMatmulDescOpaque_t>,
    a: LayoutList,
    b: LayoutList,
    c: LayoutList,
    d: LayoutList,
    preference: List<cublasLtMatmulPreferenceOpaque_t>,
    wanted: i32,
    results: ResultList,
    count: List<i32>,
) -> Result {
    handle::check(handle)?;
    require(wanted > 0, "no algorithm is asked for")?;
    count.set(0, 0)?;
    let (problem, preference) = (Problem::new(&call, [a, b, c, d])?, read(&preference)?);
    let mut types = problem.types;
    types.allows_tf32 &= numerics(types) & !preference.implementations == 0;
    let id = match preference.search {
        cublasLtMatmulSearch_t::CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID => {
            read::<cublasLtMatmulAlgo_t>(&results.cast())?.id
        }
        _ => OUR_ID,
    };
    make(&results.cast(), id, types)?;
    describe(handle, &problem, &results)?;
    let unused = cublasLtMatmulHeuristicResult_t {
        state: cublasStatus_t::NOT_INITIALIZED,
        ..results.get(0)?
    };
    (1..wanted as usize).try_for_each(|index| results.set(index, unused))?;
    log::write(log::Level::Info, "cublasLtMatmulAlgoGetHeuristic", || {
        "heuristicResults=[1]".into()
    });
    count.set(0, 1)
}

#[allow(clippy::too_many_arguments, reason = "they are the export's")]
pub fn check(
    handle: cublasLtHandle_t,
    call: List<cublasLtMatmulDescOpaque_t>,
    a: LayoutList,
    b: LayoutList,
    c: LayoutList,
    d: LayoutList,
    algorithm: AlgorithmList,
    result: ResultList,
) -> Result {
    handle::check(handle)?;
    require(!algorithm.is_null(), "the algorithm is null")?;
    let problem = Problem::new(&call, [a, b, c, d])?;
    allows_tf32(&algorithm)?;
    describe(handle, &problem, &result)
}

/// Where there is no product to call invalid, types that do not go together are just not supported.
fn types(
    compute: cublasComputeType_t,
    scale: cudaDataType,
    matrices: [cudaDataType; 4],
) -> Result<Types> {
    Types::new(compute, scale, matrices).map_err(|error| match error {
        Error::Invalid(_) => Error::Unsupported("this combination of types"),
        other => other,
    })
}

#[allow(clippy::too_many_arguments, reason = "they are the export's")]
pub fn ids(
    handle: cublasLtHandle_t,
    compute: cublasComputeType_t,
    scale: cudaDataType,
    a: cudaDataType,
    b: cudaDataType,
    c: cudaDataType,
    d: cudaDataType,
    wanted: i32,
    ids: List<i32>,
    count: List<i32>,
) -> Result {
    handle::check(handle)?;
    require(wanted > 0, "no algorithm is asked for")?;
    count.set(0, 0)?;
    types(compute, scale, [a, b, c, d])?;
    ids.set(0, OUR_ID)?;
    count.set(0, 1)
}

#[allow(clippy::too_many_arguments, reason = "they are the export's")]
pub fn initialise(
    handle: cublasLtHandle_t,
    compute: cublasComputeType_t,
    scale: cudaDataType,
    a: cudaDataType,
    b: cudaDataType,
    c: cudaDataType,
    d: cudaDataType,
    id: i32,
    algorithm: AlgorithmList,
) -> Result {
    handle::check(handle)?;
    require(id < ID_END, "there is no such algorithm")?;
    make(&algorithm, id, types(compute, scale, [a, b, c, d])?)
}

pub fn configure(
    algorithm: AlgorithmList,
    setting: Setting,
    value: Untyped,
    bytes: usize,
) -> Result {
    require(
        setting != Setting::CUBLASLT_ALGO_CONFIG_ID,
        "an algorithm's number cannot be changed",
    )?;
    attributes::set(algorithm, setting, value, bytes)
}

pub fn ability(
    algorithm: AlgorithmList,
    ability: Ability,
    value: Untyped,
    bytes: usize,
    written: List<usize>,
) -> Result {
    /// Every bit of a `cublasLtEpilogue_t`, and of a `cublasLtPointerModeMask_t`.
    const EPILOGUES: u32 = 2 * cublasLtEpilogue_t::CUBLASLT_EPILOGUE_BGRADB.0 - 1;
    const POINTER_MODES: u32 = 2
        * cublasLtPointerModeMask_t::CUBLASLT_POINTER_MODE_MASK_ALPHA_DEVICE_VECTOR_BETA_HOST.0
        - 1;
    let algorithm = read(&algorithm)?;
    let word = match ability {
        Ability::CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS => {
            return attributes::answer(&algorithm.numerics.to_ne_bytes(), value, bytes, written);
        }
        // These lists are empty, which any room holds.
        Ability::CUBLASLT_ALGO_CAP_TILE_IDS | Ability::CUBLASLT_ALGO_CAP_STAGES_IDS => {
            return if bytes > 0 && written.is_null() {
                Ok(())
            } else {
                written.set(0, 0)
            };
        }
        Ability::CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT
        | Ability::CUBLASLT_ALGO_CAP_POINTER_ARRAY_BATCH_SUPPORT
        | Ability::CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT => 1,
        Ability::CUBLASLT_ALGO_CAP_SPLITK_SUPPORT
        | Ability::CUBLASLT_ALGO_CAP_REDUCTION_SCHEME_MASK
        | Ability::CUBLASLT_ALGO_CAP_CTA_SWIZZLING_SUPPORT
        | Ability::CUBLASLT_ALGO_CAP_UPLO_SUPPORT
        | Ability::CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX
        | Ability::CUBLASLT_ALGO_CAP_CUSTOM_MEMORY_ORDER
        | Ability::CUBLASLT_ALGO_CAP_LD_NEGATIVE
        | Ability::CUBLASLT_ALGO_CAP_FLOATING_POINT_EMULATION_SUPPORT => 0,
        Ability::CUBLASLT_ALGO_CAP_POINTER_MODE_MASK => POINTER_MODES,
        Ability::CUBLASLT_ALGO_CAP_EPILOGUE_MASK => EPILOGUES,
        Ability::CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES
        | Ability::CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES => algorithm.input_bytes.into(),
        Ability::CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES
        | Ability::CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES => algorithm.output_bytes.into(),
        _ => return Err(NO_SUCH_ATTRIBUTE),
    };
    attributes::answer(&word.to_ne_bytes(), value, bytes, written)
}

/// Our search is too short to need a cache, so this is stored just for the getter.
static CACHE_CAPACITY: AtomicUsize = AtomicUsize::new(8192);

pub fn cache_capacity(capacity: List<usize>) -> Result {
    capacity.set(0, CACHE_CAPACITY.load(Relaxed))
}

pub fn set_cache_capacity(capacity: usize) -> Result {
    CACHE_CAPACITY.store(capacity, Relaxed);
    Ok(())
}
