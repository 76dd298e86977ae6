//! Statuses, and how one reaches the program.

pub use crate::types::cufftError as Status;
use crate::types::cufftResult;
use cuda_types::CUerror;
use library_operations::Error;

/// An error, with the status that the program gets for it.
#[derive(Clone, Copy)]
pub struct Failure(pub Error, pub Status);

pub type Result<T = ()> = std::result::Result<T, Failure>;

impl Status {
    pub const fn because(self, cause: &'static str) -> Failure {
        Failure(Error::Invalid(cause), self)
    }

    pub fn unless(self, holds: bool, cause: &'static str) -> Result {
        holds.then_some(()).ok_or(self.because(cause))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::NotInitialised(_) => Status::SETUP_FAILED,
            Error::Invalid(_) => Status::INVALID_VALUE,
            Error::Unsupported(_) => Status::NOT_SUPPORTED,
            Error::Driver(CUerror::OUT_OF_MEMORY) => Status::ALLOC_FAILED,
            Error::Driver(_) | Error::Copy(_) => Status::EXEC_FAILED,
            Error::Panic => Status::INTERNAL_ERROR,
        };
        Self(error, status)
    }
}

impl From<CUerror> for Failure {
    fn from(error: CUerror) -> Self {
        Error::Driver(error).into()
    }
}

/// Keeps a panic from reaching the program.
pub fn guard(function: &'static str, body: impl FnOnce() -> Result) -> cufftResult {
    library_runtime::guard(function, body, || Err(Error::Panic.into())).map_err(
        |Failure(error, status)| {
            error.report(function);
            status
        },
    )
}
