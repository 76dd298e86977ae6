use crate::sys::ze_error_t;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("cannot open the Level Zero loader: {0}")]
    NoLoader(String),
    #[error("{function} gave {status:?}")]
    Status {
        function: &'static str,
        status: ze_error_t,
    },
    /// With the compiler's log.
    #[error("the module does not build: {0}")]
    Build(String),
    /// An argument that was refused before it reached the driver.
    #[error("{0}")]
    Invalid(&'static str),
}

impl Error {
    /// What the driver answered, if it was asked.
    pub fn status(&self) -> Option<ze_error_t> {
        match self {
            Self::Status { status, .. } => Some(*status),
            Self::Build(_) => Some(ze_error_t::MODULE_BUILD_FAILURE),
            Self::NoLoader(_) | Self::Invalid(_) => None,
        }
    }
}

/// Makes "not ready" an answer instead of an error.
pub(crate) fn is_ready(result: Result<()>) -> Result<bool> {
    match result {
        Err(error) if error.status() == Some(ze_error_t::ZE_RESULT_NOT_READY) => Ok(false),
        other => other.map(|()| true),
    }
}
