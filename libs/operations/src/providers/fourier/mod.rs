//! Fourier transforms by a tuned library, where the device has one.

pub mod processor;
#[cfg(target_os = "linux")]
pub mod rocfft;
