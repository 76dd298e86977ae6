//! The version that we answer as. Programs refuse one older than their headers'.

use crate::arguments::Out;
use crate::types::*;
use crate::{Error, Result};

#[unsafe(no_mangle)]
extern "system" fn cudnnGetVersion() -> usize {
    CUDNN_VERSION as usize
}

#[unsafe(no_mangle)]
extern "system" fn cudnnGetMaxDeviceVersion() -> usize {
    CUDNN_MAX_DEVICE_VERSION as usize
}

/// One library serves CUDA 12 and 13, and links neither's runtime.
#[unsafe(no_mangle)]
extern "system" fn cudnnGetCudartVersion() -> usize {
    13000
}

pub fn property(part: libraryPropertyType, place: Out<i32>) -> Result {
    let number = [CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL].get(part.0 as usize);
    place.set(*number.ok_or(Error::invalid("there is no such property"))? as i32)
}

/// Our sub-libraries are all one file, so their versions agree.
pub fn check() -> Result {
    Ok(())
}
