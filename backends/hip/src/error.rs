//! HIP's errors in the terms of the traits. HIP's numbers are never passed on: several of them mean
//! something else in CUDA.

use backend_api::{Error, Result};
use hip_runtime_sys::hipErrorCode_t as Code;
use ptx_abi::services::Fault;

/// Calls HIP and maps the result.
macro_rules! call {
    ($hip:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let runtime = &$hip.runtime;
        $crate::gate::pass(|| runtime.$function($($argument),*))
            .and_then(|status| status.map_err(|code| $crate::error::map(stringify!($function), code)))
    }};
}

/// Calls a function whose first argument receives its answer.
macro_rules! ask {
    ($hip:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let mut answer = Default::default();
        $crate::error::call!($hip, $function(&raw mut answer, $($argument),*)).map(|()| answer)
    }};
}

pub(crate) use {ask, call};

#[cold]
pub fn map(function: &'static str, code: Code) -> Error {
    match code {
        Code::OutOfMemory => Error::OutOfMemory,
        Code::LaunchOutOfResources | Code::CooperativeLaunchTooLarge => Error::OutOfResources,
        Code::InvalidValue
        | Code::InvalidConfiguration
        | Code::InvalidPitchValue
        | Code::InvalidDevicePointer
        | Code::InvalidMemcpyDirection
        | Code::MissingConfiguration => Error::InvalidValue,
        Code::IllegalAddress => Error::Fault(Fault::IllegalAddress),
        Code::Assert => Error::Fault(Fault::Assert),
        Code::LaunchFailure | Code::PriorLaunchFailure => Error::Fault(Fault::Trap),
        Code::NotSupported => Error::Unsupported(function),
        _ => Error::Failed(format!("{function} failed with {code:?}")),
    }
}

/// The answer of a query, for which "not ready" is no failure.
pub fn is_ready(function: &'static str, query: impl FnOnce() -> Result<(), Code>) -> Result<bool> {
    match crate::gate::pass(query)? {
        Ok(()) => Ok(true),
        Err(Code::NotReady) => Ok(false),
        Err(code) => Err(map(function, code)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_keep_their_meaning_and_not_their_number() {
        assert_eq!(map("f", Code::InvalidConfiguration), Error::InvalidValue);
        assert_eq!(
            map("f", Code::PriorLaunchFailure),
            Error::Fault(Fault::Trap)
        );
        assert_eq!(
            map("hipModuleLoadData", Code::InvalidKernelFile).to_string(),
            "hipModuleLoadData failed with hipErrorInvalidKernelFile"
        );
    }
}
