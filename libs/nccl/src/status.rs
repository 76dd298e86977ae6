//! Statuses, and how one reaches the program.

pub use crate::types::ncclError_t as Status;
use crate::types::{ncclComm_t, ncclResult_t};
use cuda_types::CUerror;
use parking_lot::Mutex;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::io::{self, ErrorKind};

#[derive(Clone, Debug)]
pub struct Failure {
    pub status: Status,
    pub cause: String,
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

static LAST_CAUSE: Mutex<String> = Mutex::new(String::new());

impl Status {
    pub fn because(self, cause: impl ToString) -> Failure {
        Failure {
            status: self,
            cause: cause.to_string(),
        }
    }

    pub fn unless(self, holds: bool, cause: &str) -> Result {
        holds.then_some(()).ok_or_else(|| self.because(cause))
    }
}

impl Failure {
    pub fn panic() -> Self {
        Status::InternalError.because("an internal error, please report it")
    }

    /// What a call gives that has left its work to a thread.
    pub const IN_PROGRESS: Self = Self {
        status: Status::InProgress,
        cause: String::new(),
    };

    pub fn report(&self, place: &'static str) {
        if !self.cause.is_empty() {
            LAST_CAUSE.lock().clone_from(&self.cause);
            library_runtime::report_once(place, self.cause.clone());
        }
    }
}

impl From<CUerror> for Failure {
    fn from(error: CUerror) -> Self {
        Status::UnhandledCudaError.because(format!("the driver answers {error:?}"))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::InvalidInput => Status::InvalidUsage,
            ErrorKind::TimedOut => Status::Timeout,
            ErrorKind::ConnectionRefused
            | ErrorKind::ConnectionReset
            | ErrorKind::UnexpectedEof => Status::RemoteError,
            _ => Status::SystemError,
        };
        status.because(format!("the ranks cannot meet: {error}"))
    }
}

impl From<nccl_ucx::Error> for Failure {
    fn from(error: nccl_ucx::Error) -> Self {
        let status = match error {
            nccl_ucx::Error::System(_) => Status::SystemError,
            nccl_ucx::Error::Gone(_) => Status::RemoteError,
            nccl_ucx::Error::Mismatch(_) | nccl_ucx::Error::Aborted => Status::InvalidUsage,
        };
        status.because(error)
    }
}

/// Keeps a panic from reaching the program.
pub fn guard(function: &'static str, body: impl FnOnce() -> Result) -> ncclResult_t {
    c_edge::guard(body, || Err(Failure::panic())).map_err(|failure| {
        failure.report(function);
        crate::group::note(&failure);
        failure.status
    })
}

#[unsafe(no_mangle)]
extern "system" fn ncclGetErrorString(result: ncclResult_t) -> *const c_char {
    let text = match result {
        Ok(()) => c"no error",
        Err(Status::UnhandledCudaError) => c"unhandled cuda error",
        Err(Status::SystemError) => c"unhandled system error",
        Err(Status::InternalError) => c"internal error",
        Err(Status::InvalidArgument) => c"invalid argument",
        Err(Status::InvalidUsage) => c"invalid usage",
        Err(Status::RemoteError) => c"remote process exited or there was a network error",
        Err(Status::InProgress) => c"NCCL operation in progress",
        Err(Status::Timeout) => c"timeout",
        Err(_) => c"unknown result code",
    };
    text.as_ptr()
}

/// The text stays until the thread asks again.
#[unsafe(no_mangle)]
extern "system" fn ncclGetLastError(_: ncclComm_t) -> *const c_char {
    thread_local!(static TEXT: RefCell<CString> = RefCell::default());
    let given = TEXT.try_with(|text| {
        text.replace(CString::new(LAST_CAUSE.lock().clone()).unwrap_or_default());
        text.borrow().as_ptr()
    });
    given.unwrap_or(c"".as_ptr())
}
