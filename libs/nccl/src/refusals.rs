//! What we don't do. Programs that import the host's side of NCCL's device API can still be loaded.

use crate::status::{Failure, Status, guard};
use crate::types::ncclResult_t;

/// NCCL has no status for this.
pub fn unsupported(what: &str) -> Failure {
    Status::InvalidUsage.because(format!("{what} is not supported"))
}

macro_rules! device_api {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "system" fn $name() -> ncclResult_t {
            guard(stringify!($name), || Err(unsupported("NCCL's device API")))
        }
    )*};
}

device_api! {
    ncclCommQueryProperties ncclDevCommCreate ncclDevCommDestroy ncclGetLsaDevicePointer
    ncclGetLsaMultimemDevicePointer ncclGetMultimemDevicePointer ncclGetPeerDevicePointer
}
