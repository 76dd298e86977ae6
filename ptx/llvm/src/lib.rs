//! Writes LLVM IR as text. It keeps to what LLVM 19 and 22 both read, since AMD's comgr has the former.
#![forbid(unsafe_code)]

mod arithmetic;
mod flow;
mod function;
mod module;
mod value;

pub use arithmetic::arithmetic;
pub use flow::Flow;
pub use function::{FunctionWriter, Label, Phi, list};
pub use module::{LlvmModule, ModuleWriter, quoted};
pub use value::{Scalar, Ty, Val};
