//! Shows a process an Intel GPU under Linux's `xe` driver. It answers queries and gives out memory, and all
//! work on it ends at once, undone.
//!
//! `ZLUDA_SIM_NODE` names a folder that stands for the root of the file system, as far as GPUs go.
//! `xtask/src/drivers/node.rs` fills it.
#![cfg(target_os = "linux")]

mod chip;
mod files;
mod requests;
