//! Memory, registrations and the program's own reductions.

use crate::arguments::{Buffer, List, Out};
use crate::communicator::{Communicator, driver};
use crate::operation::{Span, Weight};
use crate::reduction::DataType;
use crate::status::{Result, Status};
use crate::types::*;
use library_runtime::{answer, bind_context};
use std::ffi::c_void;
use std::sync::Arc;

pub fn version(version: Out<i32>) -> Result {
    version.set(NCCL_VERSION_CODE as i32)
}

pub fn allocate(out: Out<*mut c_void>, bytes: usize) -> Result {
    let driver = driver()?;
    bind_context(driver, None)?;
    // SAFETY: it writes one address.
    let allocate = || answer(|address| unsafe { driver.cuMemAlloc_v2(address, bytes) });
    out.set(if bytes == 0 { 0 } else { allocate()? } as _)
}

pub fn free(Buffer(address): Buffer) -> Result {
    // SAFETY: the driver checks the address.
    Ok(unsafe { driver()?.cuMemFree_v2(address) }?)
}

/// It is only a hint, and any memory serves equally well here.
pub fn register(
    _: Arc<Communicator>,
    buffer: *mut c_void,
    _bytes: usize,
    handle: Out<*mut c_void>,
) -> Result {
    handle.set(buffer)
}

pub fn deregister(_: Arc<Communicator>, _handle: *mut c_void) -> Result {
    Ok(())
}

pub fn create_weighted_sum(
    out: Out<ncclRedOp_t>,
    scalar: List<c_void>,
    ty: DataType,
    residence: ncclScalarResidence_t,
    communicator: Arc<Communicator>,
) -> Result {
    Status::InvalidArgument.unless(!scalar.is_null(), "the scalar is null")?;
    let weight = if residence == ncclScalarResidence_t::ncclScalarHostImmediate {
        let mut value = [0; 8];
        value[..ty.bytes].copy_from_slice(scalar.bytes(ty.bytes)?);
        Weight::Value(value)
    } else {
        Weight::At(Span {
            address: scalar.as_ptr() as u64,
            bytes: ty.bytes,
        })
    };
    let mut weights = communicator.weights.lock();
    let mut number = ncclRedOp_t::ncclNumOps.0;
    while weights.contains_key(&number) {
        number += 1;
    }
    weights.insert(number, (ty.number, weight));
    out.set(ncclRedOp_t(number))
}

pub fn destroy_weighted_sum(number: ncclRedOp_t, communicator: Arc<Communicator>) -> Result {
    let removed = communicator.weights.lock().remove(&number.0);
    Status::InvalidArgument.unless(removed.is_some(), "the program has made no such reduction")
}
