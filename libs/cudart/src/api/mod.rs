//! The functions that are more than another name for one of the driver's.
//!
//! Each hands the program's pointers to the driver, or reads and writes them as the runtime API says it does.
#![allow(unsafe_op_in_unsafe_fn, reason = "all of it is the C edge")]

mod copy;
mod device;
mod error;
mod graph;
mod launch;
mod memory;
mod texture;

pub use copy::*;
pub use device::*;
pub use error::*;
pub use graph::*;
pub use launch::*;
pub use memory::*;
pub use texture::*;
