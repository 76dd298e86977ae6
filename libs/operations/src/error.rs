//! Why a call fails. Each library has its own status codes for these.

use cuda_types::CUerror;
use library_kernels::matrix::Invalid;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    NotInitialised(&'static str),
    Invalid(&'static str),
    Unsupported(&'static str),
    Driver(CUerror),
    Copy(CUerror),
    Panic,
}

impl From<CUerror> for Error {
    fn from(error: CUerror) -> Self {
        Self::Driver(error)
    }
}

pub fn require(holds: bool, otherwise: &'static str) -> Result {
    holds.then_some(()).ok_or(Error::Invalid(otherwise))
}

impl From<Invalid> for Error {
    fn from(Invalid(cause): Invalid) -> Self {
        Self::Invalid(cause)
    }
}

impl Error {
    pub fn cause(self) -> String {
        match self {
            Self::NotInitialised(cause) | Self::Invalid(cause) => cause.into(),
            Self::Unsupported(what) => format!("{what} is not supported"),
            Self::Driver(error) | Self::Copy(error) => format!("the driver gave {error:?}"),
            Self::Panic => "internal error, please report it".into(),
        }
    }

    /// Tells the user, once for each function and cause.
    #[cold]
    pub fn report(self, function: &'static str) {
        // Programs often use the library from their destructors.
        if self != Self::Driver(CUerror::DEINITIALIZED) {
            library_runtime::report_once(function, self.cause());
        }
    }
}
