//! The ways to ask for a transform. Most come in four forms: `plan` makes a new handle, `make` fills one, `size`
//! asks a handle about the work area, and `estimate` asks with none.
#![allow(clippy::too_many_arguments, reason = "they are cuFFT's")]

use crate::arguments::List;
use crate::plan;
use crate::request::{Embedding, Request, Types};
use crate::status::Result;
use crate::types::{cudaDataType, cufftHandle, cufftType};

/// Writes the named forms of a shape, from its arguments and the request that they make.
macro_rules! shape {
    ($name:ident [$($form:ident)*] $arguments:tt => $request:expr) => {
        pub mod $name {
            use super::*;

            $(shape!(@$form $arguments () $request);)*
        }
    };
    (@plan ($($argument:ident: $type:ty),*) () $request:expr) => {
        pub fn plan(handle: List<cufftHandle>, $($argument: $type),*) -> Result {
            plan::create_made(handle, || $request)
        }
    };
    (@estimate ($($argument:ident: $type:ty),*) () $request:expr) => {
        pub fn estimate($($argument: $type,)* bytes: List<usize>) -> Result {
            plan::estimate(bytes, || $request)
        }
    };
    (@make ($($argument:ident: $type:ty),*) ($($last:tt)*) $request:expr) => {
        pub fn make(handle: cufftHandle, $($argument: $type,)* bytes: List<usize>, $($last)*) -> Result {
            plan::make(handle, bytes, || $request)
        }
    };
    (@size ($($argument:ident: $type:ty),*) ($($last:tt)*) $request:expr) => {
        pub fn size(handle: cufftHandle, $($argument: $type,)* bytes: List<usize>, $($last)*) -> Result {
            plan::with(handle, |_| plan::estimate(bytes, || $request))
        }
    };
}

shape!(line [plan make size estimate] (x: i32, kind: cufftType, batch: i32) => Request::basic(&[x], kind, batch));
shape!(plane [plan make size estimate] (x: i32, y: i32, kind: cufftType) => Request::basic(&[x, y], kind, 1));
shape!(volume [plan make size estimate] (x: i32, y: i32, z: i32, kind: cufftType)
    => Request::basic(&[x, y, z], kind, 1));

macro_rules! many {
    ($name:ident $forms:tt $integer:ty) => {
        shape!($name $forms (
            rank: i32, sizes: List<$integer>,
            input: List<$integer>, input_stride: $integer, input_distance: $integer,
            output: List<$integer>, output_stride: $integer, output_distance: $integer,
            kind: cufftType, batch: $integer
        ) => {
            let input = Embedding::new(input, input_stride, input_distance);
            let output = Embedding::new(output, output_stride, output_distance);
            Request::advanced(rank, sizes, [input, output], Types::named(kind), batch)
        });
    };
}
many!(many [plan make size estimate] i32);
many!(many_64 [make size] i64);

macro_rules! typed {
    ($($form:ident)*) => {$(
        shape!(@$form (
            rank: i32, sizes: List<i64>,
            input: List<i64>, input_stride: i64, input_distance: i64, input_type: cudaDataType,
            output: List<i64>, output_stride: i64, output_distance: i64, output_type: cudaDataType,
            batch: i64
        ) (working_type: cudaDataType) {
            let input = Embedding::new(input, input_stride, input_distance);
            let output = Embedding::new(output, output_stride, output_distance);
            Request::advanced(rank, sizes, [input, output], Types::of(input_type, output_type, working_type), batch)
        });
    )*};
}

pub mod typed {
    use super::*;

    typed!(make size);
}
