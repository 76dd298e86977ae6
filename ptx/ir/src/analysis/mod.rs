//! Facts about a function's control flow. Each is valid until the function's edges change.

mod cfg;
mod dominators;
mod joins;
mod loops;
mod ranges;
mod stretches;
mod uniformity;

pub use cfg::Cfg;
pub use dominators::Dominators;
pub use joins::{Parting, Partings, only_ends_lanes, parted_blocks};
pub use loops::{Loops, Selection};
pub use ranges::Ranges;
pub use uniformity::Uniformity;
