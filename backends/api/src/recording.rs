//! Work that is put into the device's own form once, and then run many times.

use crate::{Fill, OwnedLaunch, Transfer};
use std::any::Any;

#[derive(Clone, PartialEq)]
pub enum Work {
    /// It only joins its inputs.
    Nothing,
    /// It is not cooperative, and its kernel neither polls nor needs a stack of unknown depth.
    Launch(OwnedLaunch),
    /// One row, with no pageable side.
    Transfer(Transfer),
    /// One row.
    Fill(Fill),
}

pub struct Task {
    pub work: Work,
    /// The positions of the earlier tasks that it comes after. It may overlap with all others.
    pub inputs: Vec<usize>,
}

/// Any queue of the device can replay it. The driver orders each replay after the one before, and makes
/// none once memory that a task copies or fills has been freed.
pub trait Recording: Any + Send + Sync {
    /// Whether recording the same tasks again would now give something faster.
    fn is_outdated(&self) -> bool {
        false
    }
}
