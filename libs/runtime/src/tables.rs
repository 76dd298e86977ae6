//! The private tables that our own driver has for our libraries.

use cuda_client::{Driver, answer};
use cuda_private::TableId;
pub use cuda_private::strengths::Strengths;
use cuda_private::strengths::{ID, Table};
use cuda_types::CUuuid;
use std::ffi::c_void;

/// `None` on any driver but ours.
///
/// # Safety
/// The table with this id is a `T`.
pub unsafe fn table<T>(driver: &Driver, id: TableId) -> Option<&'static T> {
    let id = CUuuid {
        bytes: id.map(|byte| byte as _),
    };
    // SAFETY: the call writes one pointer, and the caller vouches for its type.
    unsafe {
        let table = answer::<*const c_void>(|table| driver.cuGetExportTable(table, &id));
        table.ok()?.cast::<T>().as_ref()
    }
}

/// Those of the current context's device. `None` on any driver but ours.
pub fn strengths(driver: &Driver) -> Option<Strengths> {
    // SAFETY: the id is this table's, and the call writes one value.
    unsafe {
        let table: &Table = table(driver, ID)?;
        answer(|strengths| (table.strengths)(strengths)).ok()
    }
}
