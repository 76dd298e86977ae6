//! The tracer: a stand-in for the CUDA driver that forwards every call to a real one, and logs it.

mod call;
mod exports;
mod format;
mod handshake;
mod hooks;
mod kernels;
mod modules;
mod nvtx;
#[cfg_attr(unix, path = "os/unix.rs")]
#[cfg_attr(windows, path = "os/windows.rs")]
mod os;
mod peek;
mod reasons;
mod spans;
mod tables;
mod tracer;
mod work;

#[rustfmt::skip]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    pub mod formatters;
}
