//! The operations that our libraries' calls come down to. A library checks its arguments, describes its
//! operands as views, and gives an operation to a [`Queue`]. That runs it by a *provider*, which is a tuned
//! library for the device, or else by our own kernels.

mod convolution;
mod device;
mod error;
mod factorisations;
mod fourier;
pub mod layers;
mod operations;
mod product;
mod providers;
mod queue;
mod timing;

pub use device::{Device, driver};
pub use error::{Error, Result, require};
pub use factorisations::Lu;
pub use fourier::{FourierEngine, FourierPlan};
pub use queue::{Queue, Scratch, Workspace};
