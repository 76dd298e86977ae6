//! BLAS level 1: vector operations. A length of zero or less is not an error here.

use crate::Result;
use crate::arguments::Pointer;
use crate::call::{Call, Direction};
use library_kernels::basic::{Body, Elementwise, Reduction};
use library_kernels::matrix::Matrix;
use library_kernels::scalar::Scalar;

fn with_pair(
    call: Call,
    operation: Elementwise,
    scalars: &[Pointer],
    n: i64,
    x: (Pointer, i64),
    y: (Pointer, i64),
) -> Result {
    if n <= 0 {
        return Ok(());
    }
    let scalars: Vec<_> = scalars
        .iter()
        .map(|&scalar| call.scalar(scalar))
        .collect::<Result<_>>()?;
    let [x, y] = [x, y].map(|(pointer, step)| Matrix::strided(pointer, n, step));
    call.each_element(operation, &scalars, [x, x, y], 1)
}

pub fn axpy(
    call: Call,
    n: i64,
    alpha: Pointer,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
) -> Result {
    with_pair(
        call,
        Elementwise::Accumulate,
        &[alpha],
        n,
        (x, incx),
        (y, incy),
    )
}

pub fn scal(call: Call, n: i64, alpha: Pointer, x: Pointer, incx: i64) -> Result {
    with_pair(
        call,
        Elementwise::Scale,
        &[alpha],
        if incx > 0 { n } else { 0 },
        (x, incx),
        (x, incx),
    )
}

pub fn copy(call: Call, n: i64, x: Pointer, incx: i64, y: Pointer, incy: i64) -> Result {
    with_pair(call, Elementwise::Copy, &[], n, (x, incx), (y, incy))
}

pub fn swap(call: Call, n: i64, x: Pointer, incx: i64, y: Pointer, incy: i64) -> Result {
    with_pair(call, Elementwise::Swap, &[], n, (x, incx), (y, incy))
}

pub fn rot(
    call: Call,
    n: i64,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    c: Pointer,
    s: Pointer,
) -> Result {
    with_pair(call, Elementwise::Rotate, &[c, s], n, (x, incx), (y, incy))
}

pub fn rotm(
    call: Call,
    n: i64,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    parameters: Pointer,
) -> Result {
    let scalars = [0, 1, 2, 3, 4].map(|index| parameters.add(index));
    with_pair(
        call,
        Elementwise::RotateModified,
        &scalars,
        n,
        (x, incx),
        (y, incy),
    )
}

fn find_rotation<const N: usize>(
    call: Call,
    body: Body,
    arrays: [(Pointer, usize, Direction); N],
) -> Result {
    call.with_results(arrays, |pointers| {
        let first = Matrix::strided(pointers[0], 1, 1);
        call.launch(&body.launch([first; 3], &pointers.map(Scalar::on_device), 1))
    })
}

pub fn rotg(call: Call, a: Pointer, b: Pointer, c: Pointer, s: Pointer) -> Result {
    use Direction::*;
    find_rotation(
        call,
        Body::Givens,
        [(a, 1, Both), (b, 1, Both), (c, 1, Out), (s, 1, Out)],
    )
}

pub fn rotmg(
    call: Call,
    d1: Pointer,
    d2: Pointer,
    x1: Pointer,
    y1: Pointer,
    parameters: Pointer,
) -> Result {
    use Direction::*;
    let arrays = [
        (d1, 1, Both),
        (d2, 1, Both),
        (x1, 1, Both),
        (y1, 1, In),
        (parameters, 5, Both),
    ];
    find_rotation(call, Body::ModifiedGivens, arrays)
}

fn reduce(call: &Call, reduction: Reduction, x: Matrix, y: Matrix, result: Pointer) -> Result {
    call.with_results([(result, 1, Direction::Out)], |[result]| {
        call.reduce(reduction, x, y, result)
    })
}

pub fn dot<const H: bool>(
    call: Call,
    n: i64,
    x: Pointer,
    incx: i64,
    y: Pointer,
    incy: i64,
    result: Pointer,
) -> Result {
    let x = Matrix::strided(x, n, incx).conjugated_if(H);
    reduce(
        &call,
        Reduction::Dot,
        x,
        Matrix::strided(y, n, incy),
        result,
    )
}

fn measure(
    call: Call,
    reduction: Reduction,
    n: i64,
    x: Pointer,
    incx: i64,
    result: Pointer,
) -> Result {
    let x = Matrix::strided(x, if incx > 0 { n } else { 0 }, incx);
    reduce(&call, reduction, x, x, result)
}

pub fn nrm2(call: Call, n: i64, x: Pointer, incx: i64, result: Pointer) -> Result {
    measure(call, Reduction::Length, n, x, incx, result)
}

pub fn asum(call: Call, n: i64, x: Pointer, incx: i64, result: Pointer) -> Result {
    measure(call, Reduction::SumOfSizes, n, x, incx, result)
}

pub fn iamax(call: Call, n: i64, x: Pointer, incx: i64, result: Pointer) -> Result {
    measure(call, Reduction::Largest, n, x, incx, result)
}

pub fn iamin(call: Call, n: i64, x: Pointer, incx: i64, result: Pointer) -> Result {
    measure(call, Reduction::Smallest, n, x, incx, result)
}
