//! Turns LLVM IR text into a linked object, with a code generator that is opened at run time.
//!
//! Finding a generator loads nothing, so the driver may do it. Only a process of our own may run
//! one: LLVM brings its own libstdc++, and ends the process on some errors.

mod comgr;
mod joins;
mod library;
mod linker;
mod llvm;
mod search;
mod zig;

pub use search::Search;

use ptx_abi::{CompileError, ErrorKind};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::{Path, PathBuf};

/// LLVM IR, and how to compile it.
#[derive(Clone, Copy, Debug)]
pub struct Module<'a> {
    /// It names no data layout, since that differs between versions of LLVM.
    pub text: &'a str,
    pub triple: &'a str,
    pub cpu: &'a str,
    /// Such as `+avx2,-xnack`.
    pub features: &'a str,
    /// As `opt -passes` takes them. comgr always runs its own `-O3` instead.
    pub pipeline: &'a str,
    /// The code generator's `-O` number and its options, as `llc` takes them. comgr ignores both.
    pub effort: u8,
    pub options: &'a [String],
}

impl Module<'_> {
    pub fn is_spirv(&self) -> bool {
        self.triple.starts_with("spirv")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Generator {
    Llvm {
        library: PathBuf,
        linker: PathBuf,
    },
    Comgr {
        library: PathBuf,
    },
    /// LLVM inside Zig's program, for the CPU device on Windows.
    Zig {
        program: PathBuf,
    },
}

impl Generator {
    /// Gives an AMD code object, a SPIR-V module, or a shared object that needs no other library.
    pub fn compile(&self, module: &Module) -> Result<Vec<u8>> {
        match self {
            Self::Llvm { library, .. } if module.is_spirv() => llvm::compile(library, module),
            Self::Llvm { library, linker } => {
                linker::link(linker, &llvm::compile(library, module)?)
            }
            Self::Comgr { library } => comgr::compile(library, module),
            Self::Zig { program } => zig::compile(program, module),
        }
    }

    /// Whether it may be older than LLVM 19, as the comgr of ROCm 6.0 to 6.3 is. This loads it.
    pub fn may_be_old(&self) -> Result<bool> {
        match self {
            Self::Llvm { .. } | Self::Zig { .. } => Ok(false),
            Self::Comgr { library } => comgr::may_be_old(library),
        }
    }

    /// As `ZLUDA_CODEGEN` spells it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Llvm { .. } | Self::Zig { .. } => "llvm",
            Self::Comgr { .. } => "comgr",
        }
    }

    pub fn library(&self) -> &Path {
        let (Self::Llvm { library, .. } | Self::Comgr { library } | Self::Zig { program: library }) =
            self;
        library
    }
}

type Result<T> = std::result::Result<T, CompileError>;

fn missing(message: String) -> CompileError {
    CompileError::new(ErrorKind::CompilerMissing, message)
}

/// A generator's complaint about our IR, which can quote a great deal of it.
fn failure(who: &str, message: impl fmt::Display) -> CompileError {
    let message = message.to_string();
    let kind = if message.contains("exceeds limit") {
        ErrorKind::Limit
    } else {
        ErrorKind::Internal
    };
    CompileError::new(kind, format!("{who}: {:.2000}", message.trim()))
}

fn c_string(text: impl Into<Vec<u8>>) -> Result<std::ffi::CString> {
    std::ffi::CString::new(text).map_err(|error| failure("the emitter", error))
}
