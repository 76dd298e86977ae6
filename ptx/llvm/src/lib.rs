//! Writes LLVM IR as text. It keeps to what LLVM 19 and 22 both read, since AMD's comgr has the former.
#![forbid(unsafe_code)]

mod arithmetic;
mod function;
mod module;
mod value;

pub use arithmetic::arithmetic;
pub use function::{FunctionWriter, Label, Phi};
pub use module::{LlvmModule, ModuleWriter, quoted};
pub use value::{Scalar, Ty, Val};
