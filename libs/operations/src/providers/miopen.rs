//! Convolutions with a 3x3 filter by AMD's MIOpen, whose Winograd kernels multiply less than half as often as ours.
//!
//! It is asked in its immediate mode, which measures nothing, and we take its first choice only if that is such a kernel
//! with no workspace. Those are assembly that serves all sizes, and use no atomics. Its other kinds may compile for
//! many seconds for each shape, or sum in any order, or be its naive loops.

use super::rocm::{self, Object, Owned, SUCCESS, functions};
use super::search::{Answers, Question};
use crate::{Queue, Result};
use cuda_types::CUdevice;
use library_kernels::convolution::{Convolution, Direction, Window};
use library_kernels::element::Real;
use library_kernels::tensor::Tensor;
use library_runtime::host_work::{HostWork, Job, Outcome};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const OVERRIDE: &str = "ZLUDA_MIOPEN_LIBRARY";
/// Fewer multiplications, or fewer channels, do not repay loading the library and transforming the tensors.
const LEAST_WORK: i64 = 1 << 24;
const LEAST_CHANNELS: i64 = 32;

type Address = u64;

/// A `miopenConvSolution_t`.
#[derive(Default)]
#[repr(C)]
struct Solution {
    time: f32,
    workspace_bytes: usize,
    id: u64,
    algorithm: u32,
}

functions! {
    miopenGetVersion(*mut usize, *mut usize, *mut usize);
    miopenCreateWithStream(*mut Object, usize);
    miopenSetStream(Object, usize);
    miopenCreateTensorDescriptor(*mut Object);
    miopenSet4dTensorDescriptor(Object, u32, i32, i32, i32, i32);
    miopenDestroyTensorDescriptor(Object);
    miopenCreateConvolutionDescriptor(*mut Object);
    miopenInitConvolutionDescriptor(Object, u32, i32, i32, i32, i32, i32, i32);
    miopenSetConvolutionAttribute(Object, u32, i32);
    miopenDestroyConvolutionDescriptor(Object);
    miopenConvolutionForwardGetSolution(Object, Object, Object, Object, Object, usize, *mut usize, *mut Solution);
    miopenConvolutionForwardCompileSolution(Object, Object, Object, Object, Object, u64);
    miopenConvolutionForwardImmediate(
        Object, Object, Address, Object, Address, Object, Object, Address, Address, usize, u64
    );
    miopenConvolutionBackwardDataGetSolution(Object, Object, Object, Object, Object, usize, *mut usize, *mut Solution);
    miopenConvolutionBackwardDataCompileSolution(Object, Object, Object, Object, Object, u64);
    miopenConvolutionBackwardDataImmediate(
        Object, Object, Address, Object, Address, Object, Object, Address, Address, usize, u64
    );
}

/// The numbers of its header.
mod names {
    pub const F16: u32 = 0;
    pub const F32: u32 = 1;
    pub const CROSS_CORRELATION: u32 = 0;
    pub const DETERMINISTIC: u32 = 1;
    pub const WINOGRAD: u32 = 3;
}

/// The library, if the one for HIP 7 is installed. That of HIP 6 has the same name, and knows nothing of our streams.
fn library() -> Option<&'static Api> {
    static API: OnceLock<Option<Api>> = OnceLock::new();
    let open = || {
        let (api, [mut major, mut minor, mut patch]) =
            (Api::load(rocm::open("libMIOpen.so.1", OVERRIDE)?)?, [0; 3]);
        // SAFETY: it writes three numbers.
        unsafe { (api.miopenGetVersion)(&mut major, &mut minor, &mut patch) };
        (major == 3 && minor >= 5).then_some(api)
    };
    API.get_or_init(open).as_ref()
}

/// All that the choice of a kernel depends on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    device: CUdevice,
    is_forward: bool,
    data_type: u32,
    /// Of the packed tensors, in the order of the library's arguments: W, X and Y forward, and else Y, W and X.
    sizes: [[i32; 4]; 3],
    padding: [i32; 2],
}

#[derive(Clone, Copy)]
struct Call {
    api: &'static Api,
    shape: Shape,
    addresses: [Address; 3],
}

fn packed_sizes(tensor: &Tensor) -> Option<[i32; 4]> {
    let packed = Tensor::packed(tensor.address, tensor.element, tensor.sizes()).ok()?;
    let is_packed =
        (0..4).all(|axis| tensor.sizes[axis] == 1 || tensor.strides[axis] == packed.strides[axis]);
    let fits = tensor.rank == 4 && tensor.count() * tensor.element.bytes() <= i32::MAX.into();
    (is_packed && fits && tensor.address.is_multiple_of(4))
        .then(|| std::array::from_fn(|axis| tensor.sizes[axis] as i32))
}

impl Call {
    fn new(device: CUdevice, it: &Convolution) -> Option<Self> {
        let Convolution {
            x, w, y, windows, ..
        } = *it;
        let tensors = match it.direction {
            Direction::Forward => [w, x, y],
            Direction::DataGradient => [y, w, x],
            Direction::FilterGradient => return None,
        };
        let data_type = match tensors.map(|it| it.element) {
            [Real::F32, Real::F32, Real::F32] => names::F32,
            [Real::F16, Real::F16, Real::F16] => names::F16,
            _ => return None,
        };
        let padding = |window: Window| match window {
            Window {
                stride: 1,
                dilation: 1,
                padding: [before @ 0..=2, after],
            } if before == after => Some(before as i32),
            _ => None,
        };
        let is_large = w.sizes[0].min(w.sizes[1]) >= LEAST_CHANNELS
            && y.count().saturating_mul(9 * w.sizes[1]) >= LEAST_WORK;
        (is_large && w.sizes()[2..] == [3, 3] && it.groups() == 1 && !it.flips_filter)
            .then_some(())?;
        let [first, second, result] = tensors.each_ref().map(packed_sizes);
        let shape = Shape {
            device,
            is_forward: it.direction == Direction::Forward,
            data_type,
            sizes: [first?, second?, result?],
            padding: [padding(windows[0])?, padding(windows[1])?],
        };
        Some(Self {
            api: library()?,
            shape,
            addresses: tensors.map(|it| it.address),
        })
    }

    /// The library's descriptors of the convolution, and of its tensors.
    fn describe(&self) -> Option<(Owned, [Owned; 3])> {
        let (
            api,
            Shape {
                data_type,
                sizes,
                padding: [down, across],
                ..
            },
        ) = (self.api, self.shape);
        // SAFETY: each call gets a place for its object, or an object of its kind.
        unsafe {
            let tensor = |[n, c, h, w]: [i32; 4]| {
                let it = Owned::new(api.miopenDestroyTensorDescriptor, |out| {
                    (api.miopenCreateTensorDescriptor)(out)
                })?;
                ((api.miopenSet4dTensorDescriptor)(it.0, data_type, n, c, h, w) == SUCCESS)
                    .then_some(it)
            };
            let it = Owned::new(api.miopenDestroyConvolutionDescriptor, |out| {
                (api.miopenCreateConvolutionDescriptor)(out)
            })?;
            let statuses = [
                (api.miopenInitConvolutionDescriptor)(
                    it.0,
                    names::CROSS_CORRELATION,
                    down,
                    across,
                    1,
                    1,
                    1,
                    1,
                ),
                (api.miopenSetConvolutionAttribute)(it.0, names::DETERMINISTIC, 1),
            ];
            let [first, second, result] = sizes.map(tensor);
            (statuses == [SUCCESS; 2]).then_some((it, [first?, second?, result?]))
        }
    }
}

/// One for each device. Streams can share it, since we allow no kernel that needs a workspace.
static HANDLES: Mutex<BTreeMap<CUdevice, Object>> = Mutex::new(BTreeMap::new());

/// Debian's build offers Winograd kernels that it lacks, and prints an error for each. So it is asked no more.
static LACKS_KERNELS: AtomicBool = AtomicBool::new(false);

impl Question for Call {
    type Shape = Shape;
    /// The number of a solution, whose kernel is ready.
    type Answer = u64;

    fn answers() -> &'static Answers<Self> {
        static SOLUTIONS: Answers<Call> = Mutex::new(BTreeMap::new());
        &SOLUTIONS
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

    fn find(&self) -> Option<u64> {
        (!LACKS_KERNELS.load(Relaxed)).then_some(())?;
        let (api, mut handles) = (self.api, HANDLES.lock());
        let (convolution, [first, second, result]) = self.describe()?;
        let (search, compile) = match self.shape.is_forward {
            true => (
                api.miopenConvolutionForwardGetSolution,
                api.miopenConvolutionForwardCompileSolution,
            ),
            false => (
                api.miopenConvolutionBackwardDataGetSolution,
                api.miopenConvolutionBackwardDataCompileSolution,
            ),
        };
        let (handle, mut best, mut count) = (
            handles.entry(self.shape.device).or_default(),
            Solution::default(),
            0,
        );
        // SAFETY: each call gets the library's own objects, and places for its answers.
        unsafe {
            // The handle's last stream may be gone.
            let status = if *handle == 0 {
                (api.miopenCreateWithStream)(handle, 0)
            } else {
                (api.miopenSetStream)(*handle, 0)
            };
            let is_offered = status == SUCCESS
                && search(
                    *handle,
                    first.0,
                    second.0,
                    convolution.0,
                    result.0,
                    1,
                    &mut count,
                    &mut best,
                ) == SUCCESS
                && (count, best.algorithm, best.workspace_bytes) == (1, names::WINOGRAD, 0);
            is_offered.then_some(())?;
            let is_ready =
                compile(*handle, first.0, second.0, convolution.0, result.0, best.id) == SUCCESS;
            LACKS_KERNELS.fetch_or(!is_ready, Relaxed);
            is_ready.then_some(best.id)
        }
    }
}

#[derive(Clone, Copy)]
struct Run(Call, u64);

impl Job for Run {
    const NAME: &'static str = "zluda::miopen_convolution";

    unsafe fn run(&self, stream: usize) -> Outcome {
        let (
            Self(
                call @ Call {
                    api,
                    shape,
                    addresses,
                },
                solution,
            ),
            handles,
        ) = (*self, HANDLES.lock());
        let (Some(&handle), Some((convolution, [first, second, result]))) =
            (handles.get(&shape.device), call.describe())
        else {
            return Outcome::Failed;
        };
        let run = if shape.is_forward {
            api.miopenConvolutionForwardImmediate
        } else {
            api.miopenConvolutionBackwardDataImmediate
        };
        // SAFETY: the library chose this solution for these descriptors, and the program vouches for the operands.
        let is_done = unsafe {
            (api.miopenSetStream)(handle, stream) == SUCCESS
                && run(
                    handle,
                    first.0,
                    addresses[0],
                    second.0,
                    addresses[1],
                    convolution.0,
                    result.0,
                    addresses[2],
                    0,
                    0,
                    solution,
                ) == SUCCESS
        };
        if is_done {
            Outcome::Done
        } else {
            Outcome::Failed
        }
    }
}

/// Says whether the library stored the convolution's sums in its result.
pub fn convolve(work: &HostWork, queue: &Queue, convolution: &Convolution) -> Result<bool> {
    let Some(call) = Call::new(queue.device.ordinal, convolution) else {
        return Ok(false);
    };
    let Some(solution) = call.answer(work, queue)? else {
        return Ok(false);
    };
    work.submit(queue.stream, &Run(call, solution), 1)?;
    Ok(true)
}
