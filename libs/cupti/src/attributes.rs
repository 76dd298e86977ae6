//! Settings for buffers on the device and for each thread. We have neither, so they are only kept.

use crate::api::{List, Out};
use crate::types::CUpti_ActivityAttribute as Attribute;
use crate::{Error, Result};
use parking_lot::Mutex;
use std::ffi::c_void;

const COUNT: usize = Attribute::CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE_DEVICE_GRAPHS.0 as usize + 1;

static VALUES: Mutex<[[u8; size_of::<usize>()]; COUNT]> = Mutex::new([[0; _]; _]);

/// The bytes of the attribute's value, if the program has room for them.
fn width(attribute: Attribute, room: &Out<usize>) -> Result<usize> {
    let bytes = match attribute {
        Attribute::CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER
        | Attribute::CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED
        | Attribute::CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER => 1,
        _ if (attribute.0 as usize) < COUNT => size_of::<usize>(),
        _ => return Err(Error::INVALID_PARAMETER),
    };
    let fits = room.get()? >= bytes;
    fits.then_some(bytes)
        .ok_or(Error::PARAMETER_SIZE_NOT_SUFFICIENT)
}

pub fn get(attribute: Attribute, room: Out<usize>, value: List<c_void>) -> Result {
    let bytes = width(attribute, &room)?;
    let kept = VALUES.lock()[attribute.0 as usize];
    value.cast().fill(kept.into_iter().take(bytes))?;
    room.set(bytes)
}

pub fn set(attribute: Attribute, room: Out<usize>, value: List<c_void>) -> Result {
    let given = value.bytes(width(attribute, &room)?)?;
    VALUES.lock()[attribute.0 as usize][..given.len()].copy_from_slice(given);
    Ok(())
}
