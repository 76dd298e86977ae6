//! Products of 16-bit floats by AMD's hipBLASLt, which has some epilogues in its kernels.
//!
//! Only the library knows whether it has a kernel for a shape, and it can be asked only from host work. So
//! the first product of each shape runs a [search](super::search).

use super::rocm::{self, Object, Owned, SUCCESS, functions};
use super::search::{Answers, Question};
use crate::{Queue, Result};
use cuda_types::CUdevice;
use library_kernels::element::{Element, Real};
use library_kernels::matrix::Matrix;
use library_kernels::product::{Activation, Product};
use library_runtime::host_work::{HostWork, Job, Outcome};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::OnceLock;

const OVERRIDE: &str = "ZLUDA_HIPBLASLT_LIBRARY";

type Address = u64;

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Algorithm([u64; 3]);

/// A `hipblasLtMatmulHeuristicResult_t`.
#[derive(Default)]
#[repr(C)]
struct Found {
    algorithm: Algorithm,
    workspace_bytes: usize,
    status: u32,
    rest: [u32; 5],
}

functions! {
    hipblasLtCreate(*mut Object);
    hipblasLtMatrixLayoutCreate(*mut Object, u32, u64, u64, i64);
    hipblasLtMatrixLayoutSetAttribute(Object, u32, *const c_void, usize);
    hipblasLtMatrixLayoutDestroy(Object);
    hipblasLtMatmulDescCreate(*mut Object, u32, u32);
    hipblasLtMatmulDescSetAttribute(Object, u32, *const c_void, usize);
    hipblasLtMatmulDescDestroy(Object);
    hipblasLtMatmulPreferenceCreate(*mut Object);
    hipblasLtMatmulPreferenceDestroy(Object);
    hipblasLtMatmulAlgoGetHeuristic(Object, Object, Object, Object, Object, Object, Object, i32, *mut Found, *mut i32);
    hipblasLtMatmul(
        Object, Object, *const f32, Address, Object, Address, Object, *const f32, Address, Object, Address, Object,
        *const Algorithm, Address, usize, usize
    );
}

/// The numbers of its header.
mod names {
    pub const F32: u32 = 0;
    pub const F16: u32 = 2;
    pub const BF16: u32 = 14;
    pub const COMPUTE_IN_F32: u32 = 2;
    pub const PLAIN: u32 = 111;
    pub const TRANSPOSED: u32 = 112;

    pub const NO_EPILOGUE: u32 = 1;
    pub const WITH_RELU: u32 = 2;
    pub const WITH_BIAS: u32 = 4;
    pub const WITH_GELU: u32 = 32;
    pub const WITH_AUXILIARY: u32 = 128;

    pub const BATCH_COUNT: u32 = 0;
    pub const BATCH_STEP: u32 = 1;

    pub const ON_A: u32 = 0;
    pub const ON_B: u32 = 1;
    pub const EPILOGUE: u32 = 2;
    pub const BIAS: u32 = 3;
    pub const BIAS_TYPE: u32 = 4;
    pub const AUXILIARY: u32 = 10;
    pub const AUXILIARY_LEADING: u32 = 11;
    pub const AUXILIARY_BATCH_STEP: u32 = 12;
}

/// The library, if the one for HIP 7 is installed and has code for the GPU.
fn serving(hip_version: u32, gpu: &str) -> Option<&'static Api> {
    static API: OnceLock<Option<Api>> = OnceLock::new();
    static SERVED: Mutex<BTreeMap<String, bool>> = Mutex::new(BTreeMap::new());
    (hip_version == 7).then_some(())?;
    let open = || Api::load(rocm::open("libhipblaslt.so.1", OVERRIDE)?);
    let api = API.get_or_init(open).as_ref()?;
    let look = || {
        rocm::serves(
            api.hipblasLtCreate as _,
            "hipblaslt",
            "HIPBLASLT_TENSILE_LIBPATH",
            gpu,
        )
    };
    (*SERVED.lock().entry(gpu.into()).or_insert_with(look)).then_some(api)
}

/// A batch of matrices by columns.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Layout {
    data_type: u32,
    size: [i64; 2],
    leading: i64,
    batch_step: i64,
}

fn data_type(element: Element) -> Option<u32> {
    match (element.real, element.complex) {
        (Real::F16, false) => Some(names::F16),
        (Real::Bf16, false) => Some(names::BF16),
        (Real::F32, false) => Some(names::F32),
        _ => None,
    }
}

impl Layout {
    fn of(matrix: Matrix) -> Option<Self> {
        let ([step, leading], range) = (matrix.steps, 1..=i32::MAX.into());
        let fits = matrix
            .size
            .iter()
            .chain([&leading])
            .all(|it| range.contains(it));
        let is_by_columns = step == 1 && leading >= matrix.size[0] && !matrix.indirect;
        (fits && is_by_columns && matrix.batch_step >= 0).then_some(Self {
            data_type: data_type(matrix.element)?,
            size: matrix.size,
            leading,
            batch_step: matrix.batch_step,
        })
    }

    /// How a factor is stored, and its operation.
    fn of_factor(matrix: Matrix) -> Option<(Self, u32)> {
        let plain = Self::of(matrix).map(|it| (it, names::PLAIN));
        plain.or_else(|| Some((Self::of(matrix.transposed())?, names::TRANSPOSED)))
    }
}

/// All that the choice of a kernel depends on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    device: CUdevice,
    /// Of A, B, C and D.
    layouts: [Layout; 4],
    operations: [u32; 2],
    batches: i32,
    epilogue: u32,
    auxiliary: Option<Layout>,
}

#[derive(Clone, Copy)]
struct Call {
    api: &'static Api,
    shape: Shape,
    /// Of A, B, C, D, the bias and the auxiliary output.
    addresses: [Address; 6],
    scalars: [f32; 2],
}

impl Call {
    fn new(api: &'static Api, device: CUdevice, product: &Product) -> Option<Self> {
        let Product {
            a,
            b,
            d,
            epilogue,
            scalars,
            ..
        } = *product;
        let (bias, auxiliary) = (epilogue.bias, epilogue.auxiliary);
        let c = if scalars[1].is(0.0) { d } else { product.c };
        let takes_types = a.element == b.element && c.element == d.element;
        let takes_scalars = scalars.iter().all(|it| it.address == 0)
            && !scalars[0].is(0.0)
            && epilogue.scales.iter().all(Option::is_none);
        // It has one bias for the whole batch.
        let takes_bias = bias
            .is_none_or(|it| it.steps == [1, 0] && (it.batch_step == 0 || product.batches == 1));
        let extras_are_like_d = bias
            .iter()
            .chain(&auxiliary)
            .all(|it| it.element == d.element);
        (takes_types && takes_scalars && takes_bias && extras_are_like_d).then_some(())?;
        let activation = match (epilogue.activation, auxiliary.is_some()) {
            (Activation::None, false) => 0,
            (Activation::Relu, false) => names::WITH_RELU,
            (Activation::Gelu, false) => names::WITH_GELU,
            (Activation::Gelu, true) => names::WITH_GELU | names::WITH_AUXILIARY,
            // Its ReLU leaves no mask.
            _ => return None,
        };
        let [(of_a, on_a), (of_b, on_b)] = [Layout::of_factor(a)?, Layout::of_factor(b)?];
        let start = |it: Matrix| {
            it.address
                .wrapping_add_signed(it.offset * it.element.bytes())
        };
        let matrices = [Some(a), Some(b), Some(c), Some(d), bias, auxiliary];
        Some(Self {
            api,
            shape: Shape {
                device,
                layouts: [of_a, of_b, Layout::of(c)?, Layout::of(d)?],
                operations: [on_a, on_b],
                batches: product.batches.try_into().ok()?,
                epilogue: (activation | bias.map_or(0, |_| names::WITH_BIAS))
                    .max(names::NO_EPILOGUE),
                auxiliary: auxiliary.map_or(Some(None), |it| Layout::of(it).map(Some))?,
            },
            addresses: matrices.map(|it| it.map_or(0, start)),
            scalars: scalars.map(|it| it.value[0] as f32),
        })
    }

    /// The library's descriptors of the product, and of A, B, C and D.
    fn describe(&self) -> Option<(Owned, [Owned; 4])> {
        let (api, shape, [.., bias, auxiliary]) = (self.api, self.shape, self.addresses);
        // SAFETY: each call gets a place for its object, or an object and a value of its attribute's type.
        unsafe {
            let layout = |it: Layout| {
                let ([rows, columns], set) = (
                    it.size.map(i64::cast_unsigned),
                    api.hipblasLtMatrixLayoutSetAttribute,
                );
                let layout = Owned::new(api.hipblasLtMatrixLayoutDestroy, |out| {
                    (api.hipblasLtMatrixLayoutCreate)(out, it.data_type, rows, columns, it.leading)
                })?;
                layout.set(set, names::BATCH_COUNT, shape.batches)?;
                layout.set(set, names::BATCH_STEP, it.batch_step)?;
                Some(layout)
            };
            let product = Owned::new(api.hipblasLtMatmulDescDestroy, |out| {
                (api.hipblasLtMatmulDescCreate)(out, names::COMPUTE_IN_F32, names::F32)
            })?;
            let set = api.hipblasLtMatmulDescSetAttribute;
            product.set(set, names::ON_A, shape.operations[0])?;
            product.set(set, names::ON_B, shape.operations[1])?;
            product.set(set, names::EPILOGUE, shape.epilogue)?;
            if shape.epilogue & names::WITH_BIAS != 0 {
                product.set(set, names::BIAS, bias)?;
                product.set(set, names::BIAS_TYPE, shape.layouts[3].data_type)?;
            }
            if let Some(layout) = shape.auxiliary {
                product.set(set, names::AUXILIARY, auxiliary)?;
                product.set(set, names::AUXILIARY_LEADING, layout.leading)?;
                product.set(set, names::AUXILIARY_BATCH_STEP, layout.batch_step)?;
            }
            let [a, b, c, d] = shape.layouts.map(layout);
            Some((product, [a?, b?, c?, d?]))
        }
    }
}

impl Owned {
    /// # Safety
    /// The function is for this kind of object.
    unsafe fn set<T>(
        &self,
        function: unsafe extern "C" fn(Object, u32, *const c_void, usize) -> u32,
        attribute: u32,
        value: T,
    ) -> Option<()> {
        // SAFETY: the caller's promise, and the value has this size.
        let status =
            unsafe { function(self.0, attribute, (&raw const value).cast(), size_of::<T>()) };
        (status == SUCCESS).then_some(())
    }
}

/// One for each device. Streams can share it, since we allow no kernel that needs a workspace.
static HANDLES: Mutex<BTreeMap<CUdevice, Object>> = Mutex::new(BTreeMap::new());

impl Question for Call {
    type Shape = Shape;
    type Answer = Algorithm;

    fn answers() -> &'static Answers<Self> {
        static ALGORITHMS: Answers<Call> = Mutex::new(BTreeMap::new());
        &ALGORITHMS
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn has_handle(&self) -> bool {
        HANDLES
            .lock()
            .get(&self.shape.device)
            .is_some_and(|&it| it != 0)
    }

    fn find(&self) -> Option<Algorithm> {
        let (Call { api, shape, .. }, mut handles) = (*self, HANDLES.lock());
        let (product, [a, b, c, d]) = self.describe()?;
        let (mut found, mut count) = (Found::default(), 0);
        // SAFETY: each call gets the library's own objects, and places for its answers.
        let status = unsafe {
            let handle = handles.entry(shape.device).or_default();
            (*handle != 0 || (api.hipblasLtCreate)(handle) == SUCCESS).then_some(())?;
            let preference = Owned::new(api.hipblasLtMatmulPreferenceDestroy, |out| {
                (api.hipblasLtMatmulPreferenceCreate)(out)
            })?;
            let search = api.hipblasLtMatmulAlgoGetHeuristic;
            search(
                *handle,
                product.0,
                a.0,
                b.0,
                c.0,
                d.0,
                preference.0,
                1,
                &mut found,
                &mut count,
            )
        };
        ((status, count, found.status, found.workspace_bytes) == (SUCCESS, 1, SUCCESS, 0))
            .then_some(found.algorithm)
    }
}

#[derive(Clone, Copy)]
struct Multiplication(Call, Algorithm);

impl Job for Multiplication {
    const NAME: &'static str = "zluda::hipblaslt_product";

    unsafe fn run(&self, stream: usize) -> Outcome {
        let (Self(call, algorithm), handles) = (self, HANDLES.lock());
        let (Some(&handle), Some((product, [of_a, of_b, of_c, of_d]))) =
            (handles.get(&call.shape.device), call.describe())
        else {
            return Outcome::Failed;
        };
        let ([a, b, c, d, ..], [alpha, beta]) = (call.addresses, &call.scalars);
        // SAFETY: the library chose this algorithm for these descriptors, and the program vouches for the operands.
        let status = unsafe {
            (call.api.hipblasLtMatmul)(
                handle, product.0, alpha, a, of_a.0, b, of_b.0, beta, c, of_c.0, d, of_d.0,
                algorithm, 0, 0, stream,
            )
        };
        if status == SUCCESS {
            Outcome::Done
        } else {
            Outcome::Failed
        }
    }
}

/// Says whether the library took the product.
pub fn multiply(
    work: &HostWork,
    hip_version: u32,
    gpu: &str,
    queue: &Queue,
    product: &Product,
) -> Result<bool> {
    let is_of_halves = matches!(product.a.element.real, Real::F16 | Real::Bf16);
    let api = is_of_halves.then(|| serving(hip_version, gpu)).flatten();
    let Some(call) = api.and_then(|api| Call::new(api, queue.device.ordinal, product)) else {
        return Ok(false);
    };
    let Some(algorithm) = call.answer(work, queue)? else {
        return Ok(false);
    };
    work.submit(queue.stream, &Multiplication(call, algorithm), 1)?;
    Ok(true)
}
