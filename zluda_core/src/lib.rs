//! CUDA's rules, written once for every back end: contexts, handles, the memory map, stream order,
//! modules and graphs.
//!
//! The program's handles are looked up in tables and its pointers are numbers, so nothing here
//! touches the program's memory. Only a back end does, when it copies.
#![forbid(unsafe_code)]

pub mod activity;
pub mod attributes;
mod background;
pub mod context;
pub mod device;
pub mod diagnostics;
pub mod driver;
mod error;
pub mod event;
pub mod graph;
mod handle;
pub mod interop;
mod line;
pub mod memory;
pub mod module;
pub mod operation;
pub mod pool;
pub mod run;
pub mod settings;
mod shared_file;
pub mod stream;
pub mod texture;
mod thread;
pub mod walls;

pub use error::{Error, Result, ensure, unsupported, valid};
pub use handle::{Handle, Object};
