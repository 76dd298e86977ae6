//! Names the instruction of a newer GPU that a kernel has reached.

use super::source::Failure;
use crate::settings::SETTINGS;
use crate::{Result, diagnostics};
use parking_lot::Mutex;
use ptx_abi::{CompileError, KernelInfo};
use std::collections::BTreeMap;

/// The first capability with instructions that we lack.
const INCOMPLETE_CAPABILITY: u32 = 90;

static BY_MARK: Mutex<BTreeMap<u32, CompileError>> = Mutex::new(BTreeMap::new());

/// A program that is told of such a GPU will take those paths, so it is better off with a refusal now.
pub(super) fn admit(kernel: &KernelInfo) -> Result {
    match kernel.newer.first() {
        None => {}
        Some((_, error)) if SETTINGS.capability >= INCOMPLETE_CAPABILITY => {
            return Err(Failure::from(error.clone()).report());
        }
        Some(_) => BY_MARK.lock().extend(kernel.newer.iter().cloned()),
    }
    Ok(())
}

pub(crate) fn report_reached(mark: u32) {
    if let Some(error) = BY_MARK.lock().get(&mark) {
        diagnostics::report(format_args!(
            "an instruction of a newer GPU was reached in {error}"
        ));
    }
}
