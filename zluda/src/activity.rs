//! The table of [`cuda_private::activity`], which our CUPTI and the tracer fetch with `cuGetExportTable`.

use crate::entry::guard;
use crate::prelude::*;
use cuda_private::activity::{Observer, Table, Wishes};
use zluda_core::activity;

pub static TABLE: Table = Table {
    attach,
    wish,
    collect,
    now,
};

extern "system" fn attach(observer: Observer, seat: &mut u32) -> CUresult {
    activity::attach(observer).map(|free| *seat = free)
}

extern "system" fn wish(seat: u32, wishes: Wishes) {
    activity::wish(seat, wishes);
}

extern "system" fn collect() {
    let _ = guard("the collection of a profile", || {
        activity::collect();
        Ok(())
    });
}

extern "system" fn now() -> u64 {
    backend_api::steady_time()
}
