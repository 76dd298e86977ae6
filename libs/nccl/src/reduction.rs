//! NCCL's types, and arithmetic on arrays of them.

use crate::operation::Span;
use crate::status::{Result, Status};
use crate::types::ncclDataType_t;
use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};
use std::ops::{Add, Mul};

/// Elements that are combined at a time, which stay in the first cache.
const BLOCK: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Sum,
    Product,
    Greatest,
    Least,
    Average,
}

#[derive(Clone, Copy)]
pub struct Reduction {
    pub operator: Operator,
    pub ty: DataType,
}

#[derive(Clone, Copy)]
pub struct DataType {
    pub number: ncclDataType_t,
    pub bytes: usize,
    combine: unsafe fn(Operator, &[Span], Span),
    scale: unsafe fn([u8; 8], Span),
}

impl DataType {
    pub fn new(number: ncclDataType_t) -> Result<Self> {
        let describe = match number {
            ncclDataType_t::ncclInt8 => Self::of::<i8>,
            ncclDataType_t::ncclUint8 => Self::of::<u8>,
            ncclDataType_t::ncclInt32 => Self::of::<i32>,
            ncclDataType_t::ncclUint32 => Self::of::<u32>,
            ncclDataType_t::ncclInt64 => Self::of::<i64>,
            ncclDataType_t::ncclUint64 => Self::of::<u64>,
            ncclDataType_t::ncclFloat16 => Self::of::<f16>,
            ncclDataType_t::ncclFloat32 => Self::of::<f32>,
            ncclDataType_t::ncclFloat64 => Self::of::<f64>,
            ncclDataType_t::ncclBfloat16 => Self::of::<bf16>,
            ncclDataType_t::ncclFloat8e4m3 => Self::of::<F8E4M3>,
            ncclDataType_t::ncclFloat8e5m2 => Self::of::<F8E5M2>,
            _ => return Err(Status::InvalidArgument.because("there is no such type")),
        };
        Ok(describe(number))
    }

    fn of<T: Element>(number: ncclDataType_t) -> Self {
        Self {
            number,
            bytes: size_of::<T>(),
            combine: combine::<T>,
            scale: scale::<T>,
        }
    }

    /// Multiplies each element by the one at the start of `weight`.
    ///
    /// # Safety
    /// The span can be read and written.
    pub unsafe fn scale(self, weight: [u8; 8], span: Span) {
        // SAFETY: the caller's promise.
        unsafe { (self.scale)(weight, span) }
    }
}

impl Reduction {
    /// Combines the sources in their order, so that a result is the same in every run.
    ///
    /// # Safety
    /// The spans are valid and equally long. The output is one of the sources, or overlaps none.
    pub unsafe fn apply(self, sources: &[Span], output: Span) {
        // SAFETY: the caller's promise.
        unsafe { (self.ty.combine)(self.operator, sources, output) }
    }
}

trait Element: Copy {
    /// What holds a partial result.
    type Wide: Number;

    fn widen(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;
}

trait Number: Copy + Default {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
    fn lesser(self, other: Self) -> Self;
    fn over(self, count: usize) -> Self;
}

macro_rules! numbers {
    ($($type:ty)*: $plus:ident, $times:ident, $quotient:ty) => {$(
        impl Number for $type {
            fn plus(self, other: Self) -> Self { self.$plus(other) }
            fn times(self, other: Self) -> Self { self.$times(other) }
            fn greater(self, other: Self) -> Self { self.max(other) }
            fn lesser(self, other: Self) -> Self { self.min(other) }
            fn over(self, count: usize) -> Self { (self as $quotient / count as $quotient) as Self }
        }

        impl Element for $type {
            type Wide = Self;

            fn widen(self) -> Self { self }
            fn narrow(wide: Self) -> Self { wide }
        }
    )*};
}

numbers!(i8 i32 i64: wrapping_add, wrapping_mul, i64);
numbers!(u8 u32 u64: wrapping_add, wrapping_mul, u64);
numbers!(f32 f64: add, mul, Self);

macro_rules! short_floats {
    ($($type:ty)*) => {$(
        impl Element for $type {
            type Wide = f32;

            fn widen(self) -> f32 { self.to_f32() }
            fn narrow(wide: f32) -> Self { Self::from_f32(wide) }
        }
    )*};
}

short_floats!(f16 bf16 F8E4M3 F8E5M2);

unsafe fn combine<T: Element>(operator: Operator, sources: &[Span], output: Span) {
    let (count, keep) = (sources.len(), |it| it);
    // SAFETY: the promise of `apply`.
    unsafe {
        match operator {
            Operator::Sum => fold::<T>(sources, output, Number::plus, keep),
            Operator::Product => fold::<T>(sources, output, Number::times, keep),
            Operator::Greatest => fold::<T>(sources, output, Number::greater, keep),
            Operator::Least => fold::<T>(sources, output, Number::lesser, keep),
            Operator::Average => fold::<T>(sources, output, Number::plus, |sum| sum.over(count)),
        }
    }
}

unsafe fn scale<T: Element>(weight: [u8; 8], span: Span) {
    // SAFETY: no element has more than 8 bytes, and the caller vouches for the span.
    unsafe {
        let weight = weight.as_ptr().cast::<T>().read_unaligned().widen();
        fold::<T>(&[span], span, Number::plus, |it| it.times(weight));
    }
}

unsafe fn fold<T: Element>(
    sources: &[Span],
    output: Span,
    step: impl Fn(T::Wide, T::Wide) -> T::Wide,
    finish: impl Fn(T::Wide) -> T::Wide,
) {
    let (count, mut block) = (output.bytes / size_of::<T>(), [T::Wide::default(); BLOCK]);
    for start in (0..count).step_by(BLOCK) {
        let block = &mut block[..BLOCK.min(count - start)];
        let place = |span: Span, index: usize| span.start::<T>().wrapping_add(start + index);
        // SAFETY: each span has `count` elements.
        let read = |span, index| unsafe { place(span, index).read_unaligned() }.widen();
        let first = sources[0];
        block
            .iter_mut()
            .enumerate()
            .for_each(|(index, it)| *it = read(first, index));
        for &source in &sources[1..] {
            block
                .iter_mut()
                .enumerate()
                .for_each(|(index, it)| *it = step(*it, read(source, index)));
        }
        for (index, &it) in block.iter().enumerate() {
            // SAFETY: as above.
            unsafe { place(output, index).write_unaligned(T::narrow(finish(it))) };
        }
    }
}
