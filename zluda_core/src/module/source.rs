//! From images to a linked program, and what the user is told when that fails.

use crate::settings::SETTINGS;
use crate::{Error, Result, diagnostics};
use ptx_abi::{CompileError, ErrorKind};
use ptx_image::{ImageError, Kind};
use ptx_syntax::{Program, Unit};
use std::sync::Arc;

/// Gets the text of an error, for the buffer that the program gave. An empty text keeps the last one.
pub type JitLog = dyn Fn(&str) + Send + Sync;

#[derive(Clone)]
pub(super) struct Failure {
    pub error: Error,
    pub message: String,
}

impl Failure {
    pub fn new(error: Error, message: impl ToString) -> Self {
        Self {
            error,
            message: message.to_string(),
        }
    }

    pub fn report(&self) -> Error {
        diagnostics::report(&self.message);
        self.error
    }

    pub fn report_to(&self, log: &JitLog) -> Error {
        log(&self.message);
        self.report()
    }
}

impl From<CompileError> for Failure {
    fn from(failure: CompileError) -> Self {
        let error = match failure.kind {
            ErrorKind::Invalid | ErrorKind::Link | ErrorKind::Limit | ErrorKind::Internal => {
                Error::INVALID_PTX
            }
            ErrorKind::Version => Error::UNSUPPORTED_PTX_VERSION,
            ErrorKind::Unsupported => Error::NOT_SUPPORTED,
            ErrorKind::CompilerMissing => Error::JIT_COMPILER_NOT_FOUND,
        };
        Self::new(error, failure)
    }
}

impl From<ImageError> for Failure {
    fn from(failure: ImageError) -> Self {
        let error = if failure == ImageError::NoPtx {
            Error::NO_BINARY_FOR_GPU
        } else {
            Error::INVALID_IMAGE
        };
        Self::new(error, failure)
    }
}

/// Bare PTX is checked whole, since programs expect its errors now. What is only unsupported goes to
/// the log, and fails when its kernel is used.
pub(super) fn units(image: &[u8], log: &JitLog) -> Result<Vec<Arc<Unit>>, Failure> {
    let is_bare = Kind::of(image) == Kind::Text;
    let unit = |text: String| {
        if is_bare && !text.contains(".version") {
            let message =
                "the image is neither PTX, which starts with `.version`, nor a fatbin or cubin";
            return Err(Failure::new(Error::INVALID_IMAGE, message));
        }
        let unit = Arc::new(Unit::index(text)?);
        if is_bare {
            let unsupported = Vec::from_iter(
                ptx_lower::check(unit.clone())?
                    .iter()
                    .map(ToString::to_string),
            );
            log(&unsupported.join("\n"));
        }
        Ok(unit)
    };
    ptx_image::ptx_units(image, SETTINGS.capability)?
        .into_iter()
        .map(unit)
        .collect()
}

/// Unless all names must be defined, a kernel that needs a missing one fails alone.
pub(super) fn link(units: Vec<Arc<Unit>>, needs_all_names: bool) -> Result<Program, Failure> {
    Ok(if needs_all_names {
        Program::link(units)
    } else {
        Program::link_partly(units)
    }?)
}
