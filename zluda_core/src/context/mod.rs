//! A context owns streams, memory and modules, and is where a kernel's fault sticks.

mod each;
mod limits;
mod peer;
mod primary;
mod runtime_blocks;
mod services;
pub mod stack;
mod storage;

pub(crate) use each::PerContext;
pub(crate) use primary::Primary;
pub use storage::Destructor;

use crate::activity::Topic;
use crate::device::Device;
use crate::error::OrCuda;
use crate::handle::{object, unique_id};
use crate::line::Family;
use crate::stream::Streams;
use crate::texture::Textures;
use crate::{Error, Handle, Object, Result, ensure, memory, valid};
use backend_api::Scheduling;
use cuda_private::activity::Notice;
use cuda_types::{CUcontext, CUctx_flags, CUfunc_cache};
use parking_lot::Mutex;
use ptx_abi::services::Fault;
use rustc_hash::FxHashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

pub struct Context {
    handle: Handle,
    /// Unlike the handle, it changes when a primary context is reset.
    pub id: u64,
    pub device: &'static Device,
    flags: AtomicU32,
    /// The error that every call gets, or 0.
    error: AtomicU32,
    /// For `cuCtxAttach` and `cuCtxDetach`.
    users: AtomicU32,
    /// A hint that no back end has a use for.
    pub cache_preference: Mutex<CUfunc_cache>,
    limits: limits::Limits,
    services: services::Services,
    storage: storage::Storage,
    peers: Mutex<FxHashMap<u64, &'static Device>>,
    /// Whether another context has ever been given access to this one.
    is_a_peer: AtomicBool,
    pub(crate) lines: Arc<Family>,
    pub(crate) streams: Streams,
    pub(crate) textures: Textures,
    pub(crate) runtime_blocks: runtime_blocks::Blocks,
    /// Handles that die with the context, and how to end each.
    owned: Mutex<FxHashMap<Handle, fn(Handle)>>,
}
object!(Context, INVALID_CONTEXT);

fn check_flags(flags: u32) -> Result {
    let scheduling = flags & CUctx_flags::CU_CTX_SCHED_MASK.0;
    valid(flags & !CUctx_flags::CU_CTX_FLAGS_MASK.0 == 0 && scheduling.count_ones() <= 1)?;
    let dumps = CUctx_flags::CU_CTX_COREDUMP_ENABLE.0 | CUctx_flags::CU_CTX_USER_COREDUMP_ENABLE.0;
    match flags & dumps {
        0 => Ok(()),
        _ => Err(crate::unsupported("core dumps")),
    }
}

impl Context {
    fn new(handle: Handle, device: &'static Device, flags: u32) -> Self {
        Self {
            handle,
            id: unique_id(),
            device,
            flags: flags.into(),
            error: 0.into(),
            users: 1.into(),
            cache_preference: Mutex::new(CUfunc_cache::CU_FUNC_CACHE_PREFER_NONE),
            limits: Default::default(),
            services: Default::default(),
            storage: Default::default(),
            peers: Default::default(),
            is_a_peer: false.into(),
            lines: Arc::new(Family {
                device: device.backend.clone(),
                alarm: Arc::default(),
                polling: device.polling.clone(),
                queues: device.queues.clone(),
            }),
            streams: Default::default(),
            textures: Default::default(),
            runtime_blocks: Default::default(),
            owned: Default::default(),
        }
    }

    /// The new context becomes current.
    pub fn create(device: &'static Device, flags: u32) -> Result<Arc<Self>> {
        check_flags(flags)?;
        let context = Self::table().insert(|handle| Self::new(handle, device, flags))?;
        stack::push(context.handle)?;
        context.announce(Notice::ContextCreated);
        Ok(context)
    }

    /// The calling thread's context, provided that it can be used.
    pub fn current() -> Result<Arc<Self>> {
        let context = Self::named_or_current(Handle::NULL)?;
        context.check()?;
        Ok(context)
    }

    /// Unlike [`current`](Self::current), it also gives a context that has a sticky error.
    pub fn named_or_current(handle: Handle) -> Result<Arc<Self>> {
        if !handle.is_null() {
            return Self::find(handle);
        }
        let top = stack::top();
        ensure(!top.is_null(), Error::INVALID_CONTEXT)?;
        Self::find(top).map_err(|_| Error::CONTEXT_IS_DESTROYED)
    }

    /// Unlike most calls, this one works on a primary context that is not active.
    pub fn device_of(handle: Handle) -> Result<&'static Device> {
        let named = if handle.is_null() {
            stack::top()
        } else {
            handle
        };
        Device::with_primary(named).map_or_else(|| Ok(Self::named_or_current(handle)?.device), Ok)
    }

    pub fn check(&self) -> Result {
        NonZeroU32::new(self.error.load(Relaxed)).map_or(Ok(()), |code| Err(Error(code)))
    }

    /// Sets the sticky error, unless there is one.
    fn poison(&self, error: Error) {
        let set = self
            .error
            .compare_exchange(0, error.0.get(), Relaxed, Relaxed);
        if set.is_ok() && error == Error::ILLEGAL_INSTRUCTION {
            self.name_illegal_instruction();
        }
    }

    /// Makes the failure of any of the context's work stick, and gives the context's error.
    pub(crate) fn notice_fault(&self) -> Result {
        self.check()?;
        if let Err(error) = self.lines.alarm.check().or_cuda() {
            self.poison(error);
        }
        self.check()
    }

    /// Fails the context from asynchronous work, which has no call to return the error from.
    pub fn fail(&self, error: Error) {
        if self.notice_fault().is_ok() {
            self.poison(error);
            self.lines
                .alarm
                .raise(backend_api::Error::Fault(Fault::Trap));
        }
    }

    /// The result of a call on one of this context's lines or markers.
    #[inline]
    pub(crate) fn outcome<T>(&self, result: backend_api::Result<T>) -> Result<T> {
        if let Err(error) = &result {
            if let backend_api::Error::Fault(_) = error {
                self.lines.alarm.raise(error.clone());
            }
            self.notice_fault()?;
        }
        result.or_cuda()
    }

    /// A primary context maps host memory without being asked.
    pub fn flags(&self) -> u32 {
        self.flags.load(Relaxed)
            | if self.is_primary() {
                CUctx_flags::CU_CTX_MAP_HOST.0
            } else {
                0
            }
    }

    pub fn set_flags(&self, flags: u32) -> Result {
        check_flags(flags)?;
        self.flags.store(flags, Relaxed);
        Ok(())
    }

    /// How the program wants its threads to wait. `None` for `CU_CTX_SCHED_AUTO`.
    pub(crate) fn scheduling(&self) -> Option<Scheduling> {
        match CUctx_flags(self.flags.load(Relaxed) & CUctx_flags::CU_CTX_SCHED_MASK.0) {
            CUctx_flags::CU_CTX_SCHED_SPIN => Some(Scheduling::Spin),
            CUctx_flags::CU_CTX_SCHED_YIELD => Some(Scheduling::Yield),
            CUctx_flags::CU_CTX_SCHED_BLOCKING_SYNC => Some(Scheduling::Block),
            _ => None,
        }
    }

    /// Whether copies and fills without `Async` wait even if they touch only device memory.
    pub(crate) fn syncs_memops(&self) -> bool {
        self.flags.load(Relaxed) & CUctx_flags::CU_CTX_SYNC_MEMOPS.0 != 0
    }

    fn is_primary(&self) -> bool {
        self.handle == self.device.primary_handle()
    }

    pub fn attach(&self) {
        self.users.fetch_add(1, Relaxed);
    }

    pub fn detach(&self) -> Result {
        ensure(stack::top() == self.handle, Error::INVALID_CONTEXT)?;
        match self
            .users
            .fetch_update(Relaxed, Relaxed, |users| (users > 1).then(|| users - 1))
        {
            Err(_) if !self.is_primary() => self.destroy(),
            _ => Ok(()),
        }
    }

    pub fn destroy(&self) -> Result {
        ensure(!self.is_primary(), Error::INVALID_CONTEXT)?;
        self.prepare_to_end();
        Self::table().remove(self.handle)?.end();
        if stack::top() == self.handle {
            stack::pop()?;
        }
        Ok(())
    }

    fn announce(&self, notice: fn(CUcontext) -> Notice<'static>) {
        let handle = CUcontext(std::ptr::without_provenance_mut(self.handle.0 as usize));
        Topic::Contexts.audience().tell(&notice(handle));
    }

    /// What must happen while the handle still works.
    fn prepare_to_end(&self) {
        self.announce(Notice::ContextEnding);
        self.drain();
        self.run_storage_destructors();
    }

    fn end(&self) {
        self.error
            .store(Error::CONTEXT_IS_DESTROYED.0.get(), Relaxed);
        self.end_streams();
        let owned = std::mem::take(&mut *self.owned.lock());
        for (handle, end) in owned {
            end(handle);
        }
        self.textures.clear();
        memory::map::free_all_of(self.handle);
        self.end_peer_access();
    }

    /// Makes a handle die with the context.
    pub(crate) fn own<T: Object>(&self, object: &T) {
        self.own_with(object.handle(), |handle| T::table().discard(handle));
    }

    pub(crate) fn own_with(&self, handle: Handle, end: fn(Handle)) {
        self.owned.lock().insert(handle, end);
    }

    /// Ends a handle now, if no other thread has.
    pub(crate) fn disown(&self, handle: Handle) -> Result {
        let end = self
            .owned
            .lock()
            .remove(&handle)
            .ok_or(Error::INVALID_HANDLE)?;
        end(handle);
        Ok(())
    }
}
