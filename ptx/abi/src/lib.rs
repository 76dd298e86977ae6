//! What the driver, the back ends and the compiler agree on. It holds data and no behaviour, so that
//! the driver can launch a cached kernel without the compiler.
#![forbid(unsafe_code)]

pub mod amdgpu;
pub mod checks;
pub mod cpu;
mod error;
pub mod foreign;
mod kernel;
pub mod level_zero;
pub mod matrix;
pub mod services;
mod source;
mod strengths;
mod target;
pub mod texture;
pub mod vulkan;

pub use error::{CompileError, ErrorKind, Location};
pub use kernel::{CompiledKernel, Hidden, KernelInfo, Parameter, Pointer};
pub use source::{
    BUILT_FOR_LINUX, FunctionSource, KernelSource, StateSpace, Symbol, UnitSource, VariableSource,
};
pub use target::{CompileOptions, CpuTarget, Target, Toolchain};
