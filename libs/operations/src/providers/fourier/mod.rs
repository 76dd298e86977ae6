//! Fourier transforms by a tuned library, where the device has one.

pub mod processor;
