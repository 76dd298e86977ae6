//! Floating-point operations that some devices lack, built from the IR's basic operations.
//!
//! Nothing here branches, so constant operands fold to a constant result.
#![forbid(unsafe_code)]

mod approximate;
mod directed;
mod double;
mod format;
mod integer;

pub use approximate::approximate;
pub use directed::{directed, fma_through_doubles, fma_to_odd};
pub use double::without_doubles;
pub use format::{Format, Narrowing};
pub use integer::{integer_to_float, integer_to_odd};
