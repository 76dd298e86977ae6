//! Facts about a function's control flow. Each is valid until the function's edges change.

mod cfg;
mod dominators;
mod joins;
mod loops;
mod uniformity;

pub use cfg::Cfg;
pub use dominators::Dominators;
pub use joins::{Parting, only_ends_lanes, parting};
pub use loops::Loops;
pub use uniformity::Uniformity;
