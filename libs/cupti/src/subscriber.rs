//! The one subscriber to callbacks. It can hear of the driver's calls, and of contexts.

use crate::api::Out;
use crate::generated::calls::IDS;
use crate::types::{
    CUcontext, CUpti_CallbackDomain as Domain, CUpti_CallbackFunc as Callback,
    CUpti_CallbackIdResource as Resource, CUpti_DomainTable, CUpti_ResourceData,
    CUpti_SubscriberHandle as Handle, CUpti_SubscriberParams,
};
use crate::{Error, Result, calls, session, status};
use parking_lot::RwLock;
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const CALLS: Domain = Domain::CUPTI_CB_DOMAIN_DRIVER_API;
const RESOURCES: Domain = Domain::CUPTI_CB_DOMAIN_RESOURCE;
const CONTEXTS: [u32; 2] = [
    Resource::CUPTI_CBID_RESOURCE_CONTEXT_CREATED.0,
    Resource::CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING.0,
];

static DOMAINS: [Domain; 2] = [CALLS, RESOURCES];
static SUBSCRIBER: RwLock<Option<Subscriber>> = RwLock::new(None);

struct Subscriber {
    handle: usize,
    callback: Callback,
    data: usize,
    /// Domains and ids.
    enabled: BTreeSet<(u32, u32)>,
}

/// A callback that is due.
pub struct Listener {
    callback: Callback,
    data: usize,
    domain: Domain,
    id: u32,
}

pub fn subscribe(handle: Out<Handle>, callback: Callback, data: *mut c_void) -> Result {
    static HANDLES: AtomicUsize = AtomicUsize::new(1);
    session::connection()?;
    let mut subscriber = SUBSCRIBER.write();
    if subscriber.is_some() {
        return Err(Error::MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
    }
    let new = subscriber.insert(Subscriber {
        handle: HANDLES.fetch_add(1, Relaxed),
        callback,
        data: data as usize,
        enabled: BTreeSet::new(),
    });
    handle.set(Handle(std::ptr::without_provenance_mut(new.handle)))
}

/// We keep no subscriber's name.
pub fn subscribe_by_name(
    handle: Out<Handle>,
    callback: Callback,
    data: *mut c_void,
    _: *mut CUpti_SubscriberParams,
) -> Result {
    subscribe(handle, callback, data)
}

fn with<T>(handle: Handle, action: impl FnOnce(&mut Subscriber) -> T) -> Result<T> {
    let mut subscriber = SUBSCRIBER.write();
    let named = subscriber
        .as_mut()
        .filter(|it| it.handle == handle.0.addr());
    named.map(action).ok_or(Error::INVALID_PARAMETER)
}

pub fn unsubscribe(handle: Handle) -> Result {
    with(handle, |_| ())?;
    forget();
    session::revise()
}

pub fn forget() {
    *SUBSCRIBER.write() = None;
}

pub fn domains(count: Out<usize>, table: Out<CUpti_DomainTable>) -> Result {
    count.set(DOMAINS.len())?;
    table.set(DOMAINS.as_ptr().cast_mut())
}

/// The callbacks that we have of a domain.
fn ids(domain: Domain) -> Result<Vec<u32>> {
    status::require((1..Domain::CUPTI_CB_DOMAIN_SIZE.0).contains(&domain.0))?;
    match domain {
        CALLS => Ok(IDS.iter().map(|it| it.1).collect()),
        RESOURCES => Ok(CONTEXTS.into()),
        _ => Err(Error::NOT_SUPPORTED),
    }
}

/// A callback that we don't have is off already.
fn switch(is_on: u32, handle: Handle, domain: Domain, ids: Result<Vec<u32>>) -> Result {
    let ids = match ids {
        Err(Error::NOT_SUPPORTED) if is_on == 0 => Vec::new(),
        ids => ids?,
    };
    with(handle, |Subscriber { enabled, .. }| {
        for key in ids.into_iter().map(|id| (domain.0, id)) {
            match is_on {
                0 => enabled.remove(&key),
                _ => enabled.insert(key),
            };
        }
    })?;
    session::revise()
}

pub fn enable(is_on: u32, handle: Handle, domain: Domain, id: u32) -> Result {
    let one = match domain {
        CALLS => calls::export(id).map(drop),
        _ => {
            ids(domain).and_then(|all| all.contains(&id).then_some(()).ok_or(Error::NOT_SUPPORTED))
        }
    };
    switch(is_on, handle, domain, one.map(|()| vec![id]))
}

pub fn enable_domain(is_on: u32, handle: Handle, domain: Domain) -> Result {
    switch(is_on, handle, domain, ids(domain))
}

pub fn enable_all(is_on: u32, handle: Handle) -> Result {
    (DOMAINS.into_iter()).try_for_each(|domain| enable_domain(is_on, handle, domain))
}

pub fn is_enabled(answer: Out<u32>, handle: Handle, domain: Domain, id: u32) -> Result {
    answer.set(with(handle, |it| it.enabled.contains(&(domain.0, id)))?.into())
}

/// Whether it wants to hear of calls, and of contexts.
pub fn wishes() -> (bool, bool) {
    let subscriber = SUBSCRIBER.read();
    let enabled = || subscriber.iter().flat_map(|it| &it.enabled);
    DOMAINS
        .map(|domain| enabled().any(|it| it.0 == domain.0))
        .into()
}

pub fn listener(domain: Domain, id: u32) -> Option<Listener> {
    let subscriber = SUBSCRIBER.read();
    let wanting = (subscriber.as_ref()).filter(|it| it.enabled.contains(&(domain.0, id)))?;
    Some(Listener {
        callback: wanting.callback,
        data: wanting.data,
        domain,
        id,
    })
}

impl Listener {
    /// `details` is the domain's structure.
    pub fn tell<T>(&self, details: &T) {
        if let Some(callback) = self.callback {
            let (data, details) = (self.data as *mut c_void, std::ptr::from_ref(details));
            // SAFETY: the program gave this function, to be called with these arguments.
            unsafe { callback(data, self.domain, self.id, details.cast()) };
        }
    }
}

fn tell_of_context(id: u32, context: cuda_types::CUcontext) {
    let details = CUpti_ResourceData {
        context: CUcontext(context.0),
        ..Default::default()
    };
    listener(RESOURCES, id).inspect(|it| it.tell(&details));
}

pub fn context_created(context: cuda_types::CUcontext) {
    tell_of_context(CONTEXTS[0], context);
}

pub fn context_ending(context: cuda_types::CUcontext) {
    tell_of_context(CONTEXTS[1], context);
}
