//! Expands the macros as the driver does, and calls what they define.

use cuda_types::entry_points::ENTRY_POINTS;
use cuda_types::{CUcontext, CUerror, CUresult, CUstream};
use std::cell::Cell;

thread_local! {
    static LAST_CALL: Cell<(&'static str, bool)> = const { Cell::new(("", false)) };
}

macro_rules! dispatch {
    ($name:literal, $per_thread:literal, $call:expr) => {{
        LAST_CALL.set(($name, $per_thread));
        $call
    }};
}

fn refuse(name: &'static str) -> CUresult {
    LAST_CALL.set((name, false));
    Err(CUerror::NOT_SUPPORTED)
}

mod context {
    pub fn destroy_v2(_: super::CUcontext) -> super::CUresult {
        Err(super::CUerror::INVALID_CONTEXT)
    }
}

mod stream {
    pub fn query(_: super::CUstream) -> super::CUresult {
        Err(super::CUerror::NOT_READY)
    }
}

cuda_base::export_functions! {
    implemented = dispatch,
    unsupported = refuse,
    [cuStreamQuery, cuCtxDestroy = cuCtxDestroy_v2]
}

#[test]
fn exports_reach_their_implementations() {
    // SAFETY: the implementations above ignore their arguments.
    unsafe {
        assert_eq!(cuStreamQuery(CUstream::default()), Err(CUerror::NOT_READY));
        assert_eq!(LAST_CALL.get(), ("cuStreamQuery", false));
        assert_eq!(
            cuStreamQuery_ptsz(CUstream::default()),
            Err(CUerror::NOT_READY)
        );
        assert_eq!(LAST_CALL.get(), ("cuStreamQuery_ptsz", true));
        assert_eq!(
            cuCtxDestroy(CUcontext::default()),
            Err(CUerror::INVALID_CONTEXT)
        );
        assert_eq!(cuGLInit(), Err(CUerror::NOT_SUPPORTED));
        assert_eq!(LAST_CALL.get(), ("cuGLInit", false));
    }
    assert_eq!(
        IMPLEMENTED,
        ["cuCtxDestroy", "cuStreamQuery", "cuStreamQuery_ptsz"]
    );
}

#[test]
fn every_entry_point_has_an_address() {
    for (.., export) in ENTRY_POINTS {
        assert!(address_of(export).is_some(), "{export}");
    }
    assert_eq!(address_of("cuInit"), Some(cuInit as *mut _));
    assert_eq!(address_of("cuNothing"), None);
}
