//! Matrix products by AMD's rocBLAS, on the HIP stream behind the program's CUDA stream.

use super::rocm::{self, SUCCESS, functions};
use super::{Job, Parts, Provider};
use cuda_types::CUdevice;
use library_kernels::element::{Element, Real};
use library_kernels::matrix::Matrix;
use library_kernels::product::Product;
use library_runtime::host_work::{Declined, Outcome};
use parking_lot::Mutex;
use std::sync::OnceLock;

static PROVIDER: Provider = Provider { plan, run };
static API: OnceLock<Option<Api>> = OnceLock::new();

const OVERRIDE: &str = "ZLUDA_ROCBLAS_LIBRARY";
/// A handle has a workspace of many megabytes, so two streams can't share one, and few are kept.
const MOST_HANDLES: usize = 16;

type Handle = usize;
type Address = u64;

functions! {
    rocblas_create_handle(*mut Handle);
    rocblas_destroy_handle(Handle);
    rocblas_set_stream(Handle, usize);
    rocblas_set_atomics_mode(Handle, u32);
    rocblas_gemm_batched_ex(
        Handle, u32, u32, i32, i32, i32, Address, Address, u32, i32, Address, u32, i32,
        Address, Address, u32, i32, Address, u32, i32, i32, u32, u32, i32, u32
    );
    rocblas_gemm_strided_batched_ex(
        Handle, u32, u32, i32, i32, i32, Address, Address, u32, i32, i64, Address, u32, i32, i64,
        Address, Address, u32, i32, i64, Address, u32, i32, i64, i32, u32, u32, i32, u32
    );
}

/// The library, if the one that goes with this major version of HIP is installed and has code for the GPU.
pub fn serving(hip_version: u32, gpu: &str) -> Option<&'static Provider> {
    let api = API.get_or_init(|| open(hip_version)).as_ref()?;
    let function = api.rocblas_create_handle as _;
    rocm::serves(function, "rocblas", "ROCBLAS_TENSILE_LIBPATH", gpu).then_some(&PROVIDER)
}

fn open(hip_version: u32) -> Option<Api> {
    // Another version would load a second HIP, which knows nothing of our streams.
    let name = match hip_version {
        6 => "librocblas.so.4",
        7 => "librocblas.so.5",
        _ => return None,
    };
    // On RDNA4, rocBLAS 5 would hand a batch to hipBLASLt, and first read its arrays of pointers outside
    // the stream's order. The kernel that writes them may not have run by then.
    hip_runtime_sys::set_default("ROCBLAS_USE_HIPBLASLT_BATCHED", "0");
    Api::load(rocm::open(name, OVERRIDE)?)
}

fn data_type(element: Element) -> Option<u32> {
    Some(match (element.real, element.complex) {
        (Real::F16, false) => 150,
        (Real::F32, false) => 151,
        (Real::F64, false) => 152,
        (Real::F32, true) => 154,
        (Real::F64, true) => 155,
        (Real::I8, false) => 160,
        (Real::I32, false) => 162,
        (Real::Bf16, false) => 168,
        _ => return None,
    })
}

/// A matrix in rocBLAS's terms.
struct Operand {
    operation: u32,
    address: Address,
    data_type: u32,
    leading: i32,
    stride: i64,
}

impl Operand {
    const PLAIN: u32 = 111;
    const TRANSPOSED: u32 = 112;

    fn of(matrix: Matrix) -> Option<Self> {
        let (operation, leading) = match matrix.steps {
            [1, leading] if !matrix.conjugate && leading >= matrix.size[0] => {
                (Self::PLAIN, leading)
            }
            [leading, 1] if leading >= matrix.size[1] => {
                (Self::TRANSPOSED + u32::from(matrix.conjugate), leading)
            }
            _ => return None,
        };
        (!matrix.indirect || matrix.offset == 0).then_some(Self {
            operation,
            address: matrix
                .address
                .wrapping_add_signed(matrix.offset * matrix.element.bytes()),
            data_type: data_type(matrix.element)?,
            leading: leading.try_into().ok()?,
            stride: matrix.batch_step,
        })
    }
}

fn plan(product: &Product, _multiprocessors: i64) -> Result<Parts, Declined> {
    if !product.is_plain() {
        return Err(Declined);
    }
    let Product {
        a, b, c, scalars, ..
    } = *product;
    let working = c.element.working();
    // rocBLAS would wait for the stream, to copy scalars from the device. cuBLAS returns at once.
    let takes_scalars = scalars.iter().all(|scalar| scalar.address == 0);
    let fits = [a.size, b.size]
        .as_flattened()
        .iter()
        .all(|size| (1..=i32::MAX.into()).contains(size));
    let [Some(_), Some(_), Some(of_c)] = [a, b, c].map(Operand::of) else {
        return Err(Declined);
    };
    // These are the pairs of types that `rocblas_gemm_ex` documents.
    let takes_types = a.element == b.element
        && a.element.working() == working
        && (a.element == c.element || c.element == working)
        && c.element.real != Real::I8;
    (takes_scalars && fits && takes_types && of_c.operation == Operand::PLAIN)
        .then_some([1, 1])
        .ok_or(Declined)
}

/// A handle for each device and stream, with the most recently used last.
type Handles = Vec<((CUdevice, usize), Handle)>;

fn handle_for(api: &Api, handles: &mut Handles, key: (CUdevice, usize)) -> Option<Handle> {
    let mut handle = 0;
    // SAFETY: the handles are rocBLAS's own, and the stream is alive. Destroying one waits for its work.
    unsafe {
        if let Some(at) = handles.iter().position(|(known, _)| *known == key) {
            handle = handles.remove(at).1;
        } else {
            if handles.len() == MOST_HANDLES {
                (api.rocblas_destroy_handle)(handles.remove(0).1);
            }
            let is_ready = (api.rocblas_create_handle)(&raw mut handle) == SUCCESS
                && (api.rocblas_set_stream)(handle, key.1) == SUCCESS
                // Results must repeat from run to run, as cuBLAS's do.
                && (api.rocblas_set_atomics_mode)(handle, 0) == SUCCESS;
            is_ready.then_some(())?;
        }
    }
    handles.push((key, handle));
    Some(handle)
}

unsafe fn run(job: &Job, stream: usize) -> Outcome {
    static HANDLES: Mutex<Handles> = Mutex::new(Vec::new());
    let (product, mut handles) = (&job.product, HANDLES.lock());
    let working = product.c.element.working();
    let call = || {
        let api = API.get()?.as_ref()?;
        let handle = handle_for(api, &mut handles, (job.device, stream))?;
        let [a, b, c] = [
            Operand::of(product.a)?,
            Operand::of(product.b)?,
            Operand::of(product.c)?,
        ];
        let [m, n, k, count] = [
            product.c.size[0],
            product.c.size[1],
            product.a.size[1],
            product.batches,
        ]
        .map(|size| size as i32);
        let values = product.scalars.map(|scalar| {
            let [real, imaginary] = scalar.value.map(|part| working.real.bits(part));
            if working.real == Real::F32 {
                [real | imaginary << 32, 0]
            } else {
                [real, imaginary]
            }
        });
        let [alpha, beta] = values.each_ref().map(|value| value.as_ptr() as Address);
        let compute = data_type(working)?;
        // SAFETY: `plan` accepted the product, and the program vouches for its operands.
        Some(unsafe {
            if product.c.indirect {
                (api.rocblas_gemm_batched_ex)(
                    handle,
                    a.operation,
                    b.operation,
                    m,
                    n,
                    k,
                    alpha,
                    a.address,
                    a.data_type,
                    a.leading,
                    b.address,
                    b.data_type,
                    b.leading,
                    beta,
                    c.address,
                    c.data_type,
                    c.leading,
                    c.address,
                    c.data_type,
                    c.leading,
                    count,
                    compute,
                    0,
                    0,
                    0,
                )
            } else {
                (api.rocblas_gemm_strided_batched_ex)(
                    handle,
                    a.operation,
                    b.operation,
                    m,
                    n,
                    k,
                    alpha,
                    a.address,
                    a.data_type,
                    a.leading,
                    a.stride,
                    b.address,
                    b.data_type,
                    b.leading,
                    b.stride,
                    beta,
                    c.address,
                    c.data_type,
                    c.leading,
                    c.stride,
                    c.address,
                    c.data_type,
                    c.leading,
                    c.stride,
                    count,
                    compute,
                    0,
                    0,
                    0,
                )
            }
        })
    };
    match { call }() {
        Some(SUCCESS) => Outcome::Done,
        _ => Outcome::Failed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_are_kept_from_hipblaslt_before_the_library_loads() {
        open(7);
        assert_eq!(std::env::var("ROCBLAS_USE_HIPBLASLT_BATCHED").unwrap(), "0");
    }
}
