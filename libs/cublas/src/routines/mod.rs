//! The routines, with BLAS's arguments in BLAS's order. A constant parameter `H` picks the Hermitian or
//! conjugating form.
#![allow(clippy::too_many_arguments)]

pub(crate) use crate::{handle, log};

pub mod factorisations;
pub mod grouped;
pub mod legacy;
pub mod level1;
pub mod level2;
pub mod level3;
pub mod mixed;
pub mod transfer;
pub mod xt;
