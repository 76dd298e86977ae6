//! The compiler's intermediate form: typed SSA with block parameters, free of any vendor.
//!
//! A [`Function`] describes one thread. [`Op`] lists every operation, and says which of them an
//! emitter has to know. Addresses are plain integers; an access names its [`Space`].
#![forbid(unsafe_code)]

pub mod analysis;
mod builder;
mod entity;
pub mod eval;
mod expr;
mod fold;
mod function;
mod kernel;
mod matrix;
mod notes;
mod op;
mod position;
pub mod text;
mod verify;

pub use builder::Builder;
pub use entity::{Block, Entity, FunctionId, SharedId, Slot, Table, Value, Variable};
pub use expr::{Expr, Operand};
pub use function::{BlockData, Edge, End, EndKind, Function, Inst, Layout};
pub use kernel::Kernel;
pub use matrix::{Element, MatrixProduct, TileProduct};
pub use notes::Notes;
pub use op::*;
pub use position::Position;
pub use verify::verify;
