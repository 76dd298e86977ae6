//! Runs a plan. As in NVIDIA's library, the plan alone decides the types, whichever function is called.

use crate::arguments::Array;
use crate::plan;
use crate::status::{Result, Status};
use crate::types::{CUFFT_FORWARD, CUFFT_INVERSE, cufftHandle};
use library_kernels::fourier::Domain;
use library_operations::{Device, Queue};

const INVERSE: i32 = CUFFT_INVERSE as i32;

pub fn forward(handle: cufftHandle, input: Array, output: Array) -> Result {
    run(handle, input, output, CUFFT_FORWARD)
}

pub fn inverse(handle: cufftHandle, input: Array, output: Array) -> Result {
    run(handle, input, output, INVERSE)
}

pub fn run(
    handle: cufftHandle,
    Array(input): Array,
    Array(output): Array,
    direction: i32,
) -> Result {
    plan::with(handle, |plan| {
        let (workspace, stream, made) = (plan.workspace()?, plan.stream, plan.made()?);
        let (types, arrays) = (made.request.types, [input, output]);
        let require = |holds, cause| Status::INVALID_VALUE.unless(holds, cause);
        require(!arrays.contains(&0), "a pointer to an array is null")?;
        let is_aligned = arrays
            .iter()
            .all(|it| it % types.real.paired().bytes() as u64 == 0);
        require(is_aligned, "an array is not aligned to a complex number")?;
        let suits_plan = match direction {
            CUFFT_FORWARD => types.domain != Domain::ToReal,
            INVERSE => types.domain != Domain::FromReal,
            _ => false,
        };
        require(
            suits_plan,
            "the direction is invalid, or not that of the plan",
        )?;
        let (_, device) = Device::current(Some(made.context))?;
        let route = made.route(&device, input == output)?;
        Ok(Queue::new(device, stream, workspace).fourier(route, arrays, direction == INVERSE)?)
    })
}
