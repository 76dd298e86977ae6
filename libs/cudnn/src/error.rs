//! Why a call fails, and how that reaches the program and its user.

use crate::arguments::List;
use crate::types::cudnnStatus_t;
use cuda_types::CUerror;
use library_kernels::matrix::Invalid;
use library_operations::Error as Cause;
use std::cell::Cell;
use std::ffi::c_char;

pub use crate::types::cudnnError_t as Status;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    pub status: Status,
    cause: Cause,
    is_quiet: bool,
}

impl Error {
    const fn new(status: Status, cause: Cause) -> Self {
        Self {
            status,
            cause,
            is_quiet: false,
        }
    }

    pub const fn invalid(why: &'static str) -> Self {
        Self::new(Status::BAD_PARAM, Cause::Invalid(why))
    }

    /// The user reads "`what` is not supported".
    pub const fn unsupported(what: &'static str) -> Self {
        Self::new(Status::NOT_SUPPORTED, Cause::Unsupported(what))
    }

    /// With a more exact status.
    pub const fn with(self, status: Status) -> Self {
        Self { status, ..self }
    }

    /// For the answer to a question, which the user need not see.
    pub const fn quietly(self) -> Self {
        Self {
            is_quiet: true,
            ..self
        }
    }
}

pub fn require(holds: bool, otherwise: &'static str) -> Result {
    holds.then_some(()).ok_or(Error::invalid(otherwise))
}

/// Like `require`, for what is valid but can't be done.
pub fn support(holds: bool, what: &'static str) -> Result {
    holds.then_some(()).ok_or(Error::unsupported(what))
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        let status = match cause {
            Cause::NotInitialised(_) => Status::NOT_INITIALIZED,
            Cause::Invalid(_) => Status::BAD_PARAM,
            Cause::Unsupported(_) | Cause::Driver(CUerror::NOT_SUPPORTED) => Status::NOT_SUPPORTED,
            Cause::Driver(CUerror::OUT_OF_MEMORY) => {
                Status::INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED
            }
            Cause::Driver(_) | Cause::Copy(_) => Status::EXECUTION_FAILED_CUDA_DRIVER,
            Cause::Panic => Status::INTERNAL_ERROR,
        };
        Self::new(status, cause)
    }
}

impl From<CUerror> for Error {
    fn from(error: CUerror) -> Self {
        Cause::from(error).into()
    }
}

impl From<Invalid> for Error {
    fn from(error: Invalid) -> Self {
        Cause::from(error).into()
    }
}

thread_local! {
    /// The last failure that the program has not asked about, with its function.
    static LAST: Cell<Option<(&'static str, Error)>> = const { Cell::new(None) };
}

/// Keeps a panic from reaching the program.
pub fn guard(function: &'static str, body: impl FnOnce() -> Result) -> cudnnStatus_t {
    library_runtime::guard(function, body, || Err(Cause::Panic.into())).map_err(|error| {
        if !error.is_quiet {
            error.cause.report(function);
        }
        LAST.set(Some((function, error)));
        error.status
    })
}

#[unsafe(no_mangle)]
extern "system" fn cudnnGetErrorString(status: cudnnStatus_t) -> *const c_char {
    let name = status.map_or_else(Status::name, |()| Some(c"CUDNN_STATUS_SUCCESS"));
    name.unwrap_or(c"CUDNN_UNKNOWN_STATUS").as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "system" fn cudnnGetLastErrorString(message: *mut c_char, capacity: usize) {
    let describe = |(function, error): (_, Error)| format!("{function}: {}", error.cause.cause());
    let text = LAST.take().map(describe).unwrap_or_default();
    // SAFETY: the program passes so much room.
    _ = unsafe { List::new(message) }.write_text(capacity, &text);
}
