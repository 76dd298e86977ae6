//! Runs kernels that are written in the compiler's IR, through the emitter, LLVM and the runtime.
#![cfg(target_os = "linux")]

mod emitter;
mod faults;
mod interpreter;
mod memory;
mod random;
mod rig;
mod scheduling;
