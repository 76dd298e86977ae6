//! Algorithms and their workspaces. Every algorithm stands for the same kernels, which are deterministic and need no
//! workspace. So programs that insist on one get it.

use super::describe;
use super::descriptor::ConvolutionDescriptor;
use crate::arguments::{Address, List, Out};
use crate::filter::FilterDescriptor;
use crate::handle::Handle;
use crate::tensor::TensorDescriptor;
use crate::types::*;
use crate::{Result, require, support};
use library_kernels::convolution::{Convolution, Direction};
use library_operations::Queue;

/// The algorithms of one direction. Its calls take two factors and then the result.
pub trait Algorithm: Copy {
    const DIRECTION: Direction;
    const COUNT: u32;
    type First: Copy;
    type Second: Copy;
    type Result: Copy;
    type Report;

    /// As x, w and y.
    fn arrange(first: Self::First, second: Self::Second, result: Self::Result) -> Descriptors;
    fn number(self) -> u32;
    fn report(number: u32, milliseconds: f32, math: cudnnMathType_t) -> Self::Report;

    fn check(self) -> Result {
        support(self.number() < Self::COUNT, "this algorithm")
    }
}

type Descriptors = (TensorDescriptor, FilterDescriptor, TensorDescriptor);
pub type Forward = cudnnConvolutionFwdAlgo_t;
pub type DataGradient = cudnnConvolutionBwdDataAlgo_t;
pub type FilterGradient = cudnnConvolutionBwdFilterAlgo_t;

macro_rules! algorithms {
    ($($name:ident, $count:ident, $report:ident: |$a:ident: $first:ty, $b:ident: $second:ty, $c:ident: $result:ty| $all:expr;)*) => {$(
        impl Algorithm for $name {
            const DIRECTION: Direction = Direction::$name;
            const COUNT: u32 = Self::$count.0;
            type First = $first;
            type Second = $second;
            type Result = $result;
            type Report = $report;

            fn arrange($a: $first, $b: $second, $c: $result) -> Descriptors {
                $all
            }

            fn number(self) -> u32 {
                self.0
            }

            fn report(number: u32, milliseconds: f32, math: cudnnMathType_t) -> $report {
                $report {
                    algo: Self(number),
                    status: Ok(()),
                    time: milliseconds,
                    memory: 0,
                    determinism: cudnnDeterminism_t::CUDNN_DETERMINISTIC,
                    mathType: math,
                    reserved: [0; 3],
                }
            }
        }
    )*};
}

algorithms! {
    Forward, CUDNN_CONVOLUTION_FWD_ALGO_COUNT, cudnnConvolutionFwdAlgoPerf_t:
        |x: TensorDescriptor, w: FilterDescriptor, y: TensorDescriptor| (x, w, y);
    DataGradient, CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT, cudnnConvolutionBwdDataAlgoPerf_t:
        |w: FilterDescriptor, y: TensorDescriptor, x: TensorDescriptor| (x, w, y);
    FilterGradient, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT, cudnnConvolutionBwdFilterAlgoPerf_t:
        |x: TensorDescriptor, y: TensorDescriptor, w: FilterDescriptor| (x, w, y);
}

/// The convolution of a call, with its arguments in the call's order.
pub fn problem<A: Algorithm>(
    descriptor: &ConvolutionDescriptor,
    (first, second, result): (A::First, A::Second, A::Result),
) -> Result<Convolution> {
    describe(A::DIRECTION, descriptor, A::arrange(first, second, result))
}

/// With the addresses of the two factors and the result, in a call's order.
pub fn located(mut it: Convolution, addresses: [Address; 3]) -> Result<Convolution> {
    require(
        !addresses.contains(&Address(0)),
        "a pointer to a tensor is null",
    )?;
    let addresses = match (it.direction, addresses.map(|it| it.0)) {
        (Direction::DataGradient, [w, y, x]) => [y, w, x],
        (_, usual) => usual,
    };
    [it.x.address, it.w.address, it.y.address] = arranged(it.direction, addresses);
    Ok(it)
}

/// Turns the order of [`Convolution::tensors`] into x, w and y.
pub fn arranged<T>(direction: Direction, [first, second, result]: [T; 3]) -> [T; 3] {
    match direction {
        Direction::Forward => [first, second, result],
        Direction::DataGradient => [result, second, first],
        Direction::FilterGradient => [first, result, second],
    }
}

pub fn most<A: Algorithm>(_: Handle, count: Out<i32>) -> Result {
    count.set(A::COUNT as i32)
}

pub fn workspace<A: Algorithm>(
    _: Handle,
    first: A::First,
    second: A::Second,
    descriptor: ConvolutionDescriptor,
    result: A::Result,
    algorithm: A,
    bytes: Out<usize>,
) -> Result {
    problem::<A>(&descriptor, (first, second, result))?;
    algorithm.check()?;
    bytes.set(0)
}

fn list<A: Algorithm>(
    descriptor: &ConvolutionDescriptor,
    (room, count, reports): (i32, Out<i32>, List<A::Report>),
    milliseconds: impl FnOnce() -> Result<f32>,
) -> Result {
    require(
        room >= 0 && !reports.is_null(),
        "there is no room for an algorithm",
    )?;
    let (listed, milliseconds) = (A::COUNT.min(room as u32), milliseconds()?);
    // In each direction, algorithm 1 is the one that programs take to be deterministic and general.
    let numbers = [1, 0].into_iter().chain(2..).take(listed as usize);
    reports.fill(numbers.map(|number| A::report(number, milliseconds, descriptor.math)))?;
    count.set(listed as i32)
}

pub fn suggest<A: Algorithm>(
    _: Handle,
    first: A::First,
    second: A::Second,
    descriptor: ConvolutionDescriptor,
    result: A::Result,
    room: i32,
    count: Out<i32>,
    reports: List<A::Report>,
) -> Result {
    problem::<A>(&descriptor, (first, second, result))?;
    list::<A>(&descriptor, (room, count, reports), || Ok(-1.0))
}

fn time(queue: &Queue, convolution: &Convolution) -> Result<f32> {
    // The first run may compile.
    queue.convolve(convolution)?;
    Ok(queue.milliseconds(|| queue.convolve(convolution))?)
}

pub fn find<A: Algorithm>(
    queue: Queue,
    first: A::First,
    second: A::Second,
    descriptor: ConvolutionDescriptor,
    result: A::Result,
    room: i32,
    count: Out<i32>,
    reports: List<A::Report>,
) -> Result {
    let mut it = problem::<A>(&descriptor, (first, second, result))?;
    list::<A>(&descriptor, (room, count, reports), || {
        let mut memory = Vec::new();
        for tensor in [&mut it.x, &mut it.w, &mut it.y] {
            tensor.strides = tensor.strides.map(i64::abs);
            let scratch = queue.scratch(TensorDescriptor(*tensor).bytes())?;
            tensor.address = scratch.address;
            memory.push(scratch);
        }
        time(&queue, &it)
    })
}

pub fn find_with_data<A: Algorithm>(
    handle: Handle,
    first: A::First,
    first_data: Address,
    second: A::Second,
    second_data: Address,
    descriptor: ConvolutionDescriptor,
    result: A::Result,
    result_data: Address,
    room: i32,
    count: Out<i32>,
    reports: List<A::Report>,
    workspace: Address,
    bytes: usize,
) -> Result {
    let it = problem::<A>(&descriptor, (first, second, result))?;
    let it = located(it, [first_data, second_data, result_data])?;
    let queue = handle.queue(workspace, bytes)?;
    list::<A>(&descriptor, (room, count, reports), || time(&queue, &it))
}
