use serde::{Deserialize, Serialize};
use std::fmt;

/// Why a module or kernel was refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub struct CompileError {
    pub kind: ErrorKind,
    pub message: String,
    pub kernel: Option<String>,
    pub location: Option<Box<Location>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The text is not valid PTX.
    Invalid,
    /// Its `.version` is newer than we can read.
    Version,
    /// A symbol is defined twice or not at all.
    Link,
    /// Valid PTX that we can't compile for this target.
    Unsupported,
    /// The input passes a documented limit.
    Limit,
    /// The worker or a code generator is missing.
    CompilerMissing,
    /// A bug in the compiler.
    Internal,
}

impl ErrorKind {
    /// Whether trying again would only repeat it.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Internal | Self::CompilerMissing)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// Counted from 1.
    pub line: u32,
    /// That line, clipped and free of control characters. Errors after lowering leave it empty.
    pub text: String,
    /// `FILE:LINE` of the source that the PTX was compiled from, if `.loc` says.
    pub source: Option<String>,
}

impl CompileError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            kernel: None,
            location: None,
        }
    }

    pub fn in_kernel(mut self, name: &str) -> Self {
        self.kernel = Some(name.to_owned());
        self
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(kernel) = &self.kernel {
            write!(f, "kernel `{kernel:.300}`: ")?;
        }
        if self.kind == ErrorKind::Internal {
            f.write_str("internal compiler error, please report it: ")?;
        }
        f.write_str(&self.message)?;
        let Some(at) = &self.location else {
            return Ok(());
        };
        write!(f, "\n  --> line {}", at.line)?;
        if !at.text.is_empty() {
            write!(f, ": {}", at.text)?;
        }
        (at.source.iter()).try_for_each(|source| write!(f, "\n      from {source}"))
    }
}
