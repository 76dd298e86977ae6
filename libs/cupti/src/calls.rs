//! The program's calls of the driver: their records, and the callbacks around them.

use crate::api::Out;
use crate::generated::calls::IDS;
use crate::types::{
    CUpti_ActivityAPI, CUpti_ActivityKind as Kind, CUpti_ApiCallbackSite as Site,
    CUpti_CallbackData, CUpti_CallbackDomain as Domain,
};
use crate::{
    Error, Result, buffers, clock, correlation, ids, records, session, status, subscriber,
};
use cuda_private::activity::Call;
use cuda_types::{CUfunction, CUresult};
use parking_lot::RwLock;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::c_char;

/// The functions whose calls get no record.
static LEFT_OUT: RwLock<BTreeSet<u32>> = RwLock::new(BTreeSet::new());

thread_local! {
    /// When the call in progress began.
    static START: Cell<u64> = const { Cell::new(0) };
    /// What the subscriber keeps from its start to its end.
    static KEPT: Cell<u64> = const { Cell::new(0) };
}

fn id_of(call: &Call) -> Option<u32> {
    let found = IDS.binary_search_by_key(&call.export.get(), |it| it.0);
    found.ok().map(|index| IDS[index].1)
}

pub fn export(id: u32) -> Result<&'static str> {
    let found = IDS.iter().find(|it| it.1 == id);
    found.map(|it| it.0).ok_or(Error::INVALID_PARAMETER)
}

pub fn name(domain: Domain, id: u32, name: Out<*const c_char>) -> Result {
    if domain == Domain::CUPTI_CB_DOMAIN_RUNTIME_API {
        return Err(Error::NOT_SUPPORTED);
    }
    status::require(domain == Domain::CUPTI_CB_DOMAIN_DRIVER_API)?;
    name.set(records::lasting(export(id)?).as_ptr())
}

/// Picks among the functions, while records of calls are enabled.
pub fn choose(id: u32, is_recorded: u8) -> Result {
    export(id)?;
    match is_recorded {
        0 => LEFT_OUT.write().insert(id),
        _ => LEFT_OUT.write().remove(&id),
    };
    Ok(())
}

pub fn enter(call: &Call) {
    KEPT.set(0);
    if let Some(id) = id_of(call) {
        call_back(call, id, None);
    }
    START.set(clock::now());
}

/// A call of our libraries' own has no id, but its work belongs to an operator too.
pub fn leave(call: &Call, result: CUresult) {
    let (end, id) = (clock::now(), id_of(call));
    if session::is_recording() && id.is_none_or(|id| !LEFT_OUT.read().contains(&id)) {
        buffers::open();
        correlation::write(call.correlation);
        if let Some(id) = id.filter(|_| session::is_enabled(Kind::CUPTI_ACTIVITY_KIND_DRIVER)) {
            buffers::write(CUpti_ActivityAPI {
                kind: Kind::CUPTI_ACTIVITY_KIND_DRIVER,
                cbid: id,
                start: START.get(),
                end,
                processId: std::process::id(),
                threadId: ids::thread(),
                correlationId: call.correlation,
                returnValue: result.map_or_else(|error| error.0.get(), |()| 0),
            });
        }
    }
    if let Some(id) = id {
        call_back(call, id, Some(result));
    }
}

fn launched_kernel(call: &Call) -> Option<CUfunction> {
    let place = match call.export.get().trim_end_matches("_ptsz") {
        "cuLaunchKernel" | "cuLaunchCooperativeKernel" => 0,
        "cuLaunchKernelEx" => 1,
        _ => return None,
    };
    // SAFETY: that argument is the kernel, and any before it is a pointer.
    Some(unsafe { call.arguments.cast::<CUfunction>().add(place).read() })
}

fn call_back(call: &Call, id: u32, result: Option<CUresult>) {
    let Some(listener) = subscriber::listener(Domain::CUPTI_CB_DOMAIN_DRIVER_API, id) else {
        return;
    };
    let (context, context_id) = ids::current_context().unwrap_or_default();
    let mut returned = result.unwrap_or(Ok(()));
    listener.tell(&CUpti_CallbackData {
        callbackSite: result.map_or(Site::CUPTI_API_ENTER, |_| Site::CUPTI_API_EXIT),
        functionName: records::lasting(call.export.get()).as_ptr(),
        functionParams: call.arguments,
        functionReturnValue: (&raw mut returned).cast(),
        symbolName: launched_kernel(call).map_or(std::ptr::null(), ids::kernel_name),
        context,
        contextUid: context_id,
        correlationData: KEPT.with(Cell::as_ptr),
        correlationId: call.correlation,
    });
}
