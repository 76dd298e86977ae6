use backend_api::{Error, Result, exit};
use level_zero::sys::ze_error_t as Status;
use ptx_abi::services::Fault;

/// For the calls that other threads may be making while the process exits.
pub fn unless_exiting<T>(call: impl FnOnce() -> level_zero::Result<T>) -> Result<T> {
    let _pass = exit::pass()?;
    call().or_backend()
}

pub trait OrBackend<T> {
    fn or_backend(self) -> Result<T>;
}

impl<T> OrBackend<T> for level_zero::Result<T> {
    fn or_backend(self) -> Result<T> {
        self.map_err(|error| match error.status() {
            Some(
                Status::OUT_OF_HOST_MEMORY
                | Status::OUT_OF_DEVICE_MEMORY
                | Status::UNSUPPORTED_SIZE,
            ) => Error::OutOfMemory,
            // The second is for a kernel whose stack and spills pass the hardware's limit.
            Some(Status::INVALID_GROUP_SIZE_DIMENSION | Status::INVALID_NATIVE_BINARY) => {
                Error::OutOfResources
            }
            // Level Zero does not say why. A kernel's stray access is the usual cause.
            Some(Status::DEVICE_LOST) => Error::Fault(Fault::IllegalAddress),
            _ => Error::Failed(format!("Level Zero: {:.4000}", error.to_string())),
        })
    }
}
