//! One rank's end of a communicator: its state, and how it ends.

use crate::arguments::Out;
use crate::engine::{Engine, Run};
use crate::launch::Sequence;
use crate::operation::Weight;
use crate::rccl::{self, Rccl};
use crate::status::{Failure, Result, Status};
use crate::types::{ncclComm_t, ncclDataType_t, ncclResult_t};
use cuda_types::{CUcontext, CUdevice};
use library_runtime::host_work::HostWork;
use library_runtime::{Driver, Registry, answer, bind_context, unobserved};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

/// How often a rank with nothing to do answers the others.
const TENDING_PAUSE: Duration = Duration::from_millis(20);
/// How long a stream stays at an operation that failed, for the program to notice and abort.
const ABORTING_TIME: Duration = Duration::from_secs(10);

static ALL: Registry<Arc<Communicator>> = Registry::new();
/// Those with connections, and the process that made each.
static CONNECTED: Mutex<Vec<(u32, Weak<Communicator>)>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub struct Place {
    pub rank: usize,
    pub size: usize,
}

pub struct Communicator {
    pub driver: &'static Driver,
    pub context: CUcontext,
    pub device: CUdevice,
    pub is_blocking: bool,
    pub sequence: Mutex<Sequence>,
    /// The weighted sums that the program has made, by their numbers.
    pub weights: Mutex<BTreeMap<u32, (ncclDataType_t, Weight)>>,
    pub rccl: OnceLock<Arc<Rccl>>,
    /// Set once the ranks have met.
    place: OnceLock<Place>,
    engine: Mutex<Option<Engine>>,
    failure: OnceLock<Failure>,
    is_aborted: AtomicBool,
    is_ending: AtomicBool,
}

pub fn driver() -> Result<&'static Driver> {
    library_runtime::driver()
        .ok_or_else(|| Status::UnhandledCudaError.because("the driver did not start"))
}

impl Communicator {
    /// In the thread's context, if none is named. It can be used once it has [started](Self::start).
    pub fn new(context: Option<CUcontext>, is_blocking: bool) -> Result<(ncclComm_t, Arc<Self>)> {
        let driver = driver()?;
        let context = context.map_or_else(|| bind_context(driver, None).map(|it| it.0), Ok)?;
        let communicator = Arc::new(Self {
            driver,
            context,
            // SAFETY: it writes one number.
            device: answer(|device| unsafe { driver.cuCtxGetDevice_v2(device, context) })?,
            is_blocking,
            sequence: Mutex::default(),
            weights: Mutex::default(),
            rccl: OnceLock::new(),
            place: OnceLock::new(),
            engine: Mutex::default(),
            failure: OnceLock::new(),
            is_aborted: false.into(),
            is_ending: false.into(),
        });
        Ok((ncclComm_t(ALL.add(communicator.clone())), communicator))
    }

    pub fn find(handle: ncclComm_t) -> Result<Arc<Self>> {
        ALL.find(handle.0)
            .ok_or_else(|| Status::InvalidArgument.because("there is no such communicator"))
    }

    pub fn start(
        self: &Arc<Self>,
        connect: impl FnOnce(&dyn Fn() -> bool) -> Result<Engine>,
    ) -> Result {
        // An abort waits for this lock, and so for `connect` to give up.
        let mut slot = self.engine.lock();
        let connect = || {
            let gives_up = || self.is_aborted.load(Relaxed);
            let mut engine = connect(&gives_up)?;
            let Engine { rank, size, .. } = engine;
            let place = Place { rank, size };
            if engine.mesh.is_some() {
                // SAFETY: it passes no spans.
                let mut run = unsafe { engine.start(&gives_up) };
                if let Some(rccl) = self.in_context(|| rccl::agree(self, &mut run, place))? {
                    self.rccl.get_or_init(|| rccl);
                }
                self.keep_answering()?;
            }
            Ok((engine, place))
        };
        let (engine, place) =
            c_edge::guard(connect, || Err(Failure::panic())).map_err(|it| self.fail(it))?;
        self.place.get_or_init(|| place);
        *slot = Some(engine);
        Ok(())
    }

    fn keep_answering(self: &Arc<Self>) -> Result {
        static AT_EXIT: std::sync::Once = std::sync::Once::new();
        // SAFETY: the library is never unloaded. UCX is loaded by now, so this runs before it is shut down.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(leave_all) });
        let (weak, mut connected) = (Arc::downgrade(self), CONNECTED.lock());
        connected.retain(|it| it.1.strong_count() > 0);
        connected.push((std::process::id(), weak.clone()));
        let tend = move || {
            while weak.upgrade().is_some_and(|it| it.tend()) {
                thread::sleep(TENDING_PAUSE);
            }
        };
        thread::Builder::new()
            .name("zluda-nccl".into())
            .spawn(tend)?;
        Ok(())
    }

    /// Says whether the rank is still connected.
    fn tend(&self) -> bool {
        let Some(mut slot) = self.engine.try_lock() else {
            return true;
        };
        if let Some(mesh) = slot.as_mut().and_then(|it| it.mesh.as_mut()) {
            mesh.tend();
            let Some(rccl) = self.rccl.get() else {
                return true;
            };
            match (self.check())
                .and_then(|()| self.in_context(|| rccl.watch(self.driver, &mesh.gone())))
            {
                Ok(()) => return true,
                Err(failure) => drop(self.fail(failure)),
            }
        }
        *slot = None;
        drop(slot);
        if let Some(rccl) = self.rccl.get().filter(|_| self.check().is_err()) {
            if !rccl.flights.lock().is_empty() {
                await_abort(&[self], Some(rccl.work));
            }
            rccl.end(true);
        }
        false
    }

    /// Fails once it has been aborted.
    pub fn is_wanted(&self) -> Result {
        match self.is_aborted.load(Relaxed) {
            true => Err(nccl_ucx::Error::Aborted.into()),
            false => self.check(),
        }
    }

    /// Fails unless the communicator can be used.
    pub fn place(&self) -> Result<Place> {
        self.check()?;
        self.known_place()
    }

    fn known_place(&self) -> Result<Place> {
        let place = self.place.get().copied();
        place.ok_or_else(|| Status::InvalidArgument.because("the communicator is not ready"))
    }

    fn check(&self) -> Result {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Gives the first failure, which is for good.
    pub fn fail(&self, failure: Failure) -> Failure {
        let first = self.failure.get_or_init(|| {
            if !self.is_aborted.load(Relaxed) {
                failure.report("NCCL");
            }
            failure
        });
        first.clone()
    }

    /// After a failure the rank leaves, so that the others fail too.
    ///
    /// # Safety
    /// The spans that `work` passes on are valid until this returns.
    pub unsafe fn run<T>(&self, work: impl FnOnce(&mut Run<'_>) -> Result<T>) -> Result<T> {
        let (mut slot, gives_up) = (self.engine.lock(), || self.is_aborted.load(Relaxed));
        let run = || {
            let engine = slot.as_mut().ok_or(nccl_ucx::Error::Aborted)?;
            // SAFETY: the caller's promise, and a failure drops the engine.
            work(&mut unsafe { engine.start(&gives_up) })
        };
        c_edge::guard(run, || Err(Failure::panic())).map_err(|failure| {
            let failure = self.fail(failure);
            *slot = None;
            failure
        })
    }

    /// Whether the program has stopped counting on its results.
    pub fn is_given_up(&self) -> bool {
        self.is_aborted.load(Relaxed) || self.is_ending.load(Relaxed)
    }

    /// Calls the driver in the communicator's context, without disturbing a stream capture.
    pub fn in_context<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the driver checks the handle.
        unsafe { self.driver.cuCtxPushCurrent_v2(self.context) }?;
        let result = unobserved(self.driver, work);
        // SAFETY: it writes one handle.
        answer(|context| unsafe { self.driver.cuCtxPopCurrent_v2(context) })?;
        result
    }

    /// Waits for the operations that are in streams.
    pub fn drain(&self) -> Result {
        let last = self.sequence.lock().last();
        // SAFETY: the driver checks the handle.
        let wait =
            |event| self.in_context(|| Ok(unsafe { self.driver.cuEventSynchronize(event) }?));
        let waited = last.map_or(Ok(()), wait);
        self.check().and(waited)
    }

    fn leave(&self) {
        self.is_aborted.store(true, Relaxed);
        *self.engine.lock() = None;
    }

    fn end_rccl(&self, is_abort: bool) {
        self.rccl.get().inspect(|it| it.end(is_abort));
    }

    fn release(&self) {
        let sequence = std::mem::take(&mut *self.sequence.lock());
        // A context that has ended took all of it along.
        _ = self.in_context(|| {
            (self.rccl.get()).inspect(|it| it.flights.lock().release(self.driver));
            sequence.release(self.driver)
        });
    }
}

/// Later work must not take a failed operation's buffers for results. NCCL's kernels would wait for ever for an
/// abort. The communicators are of one context.
pub fn await_abort(communicators: &[&Communicator], device: Option<HostWork>) {
    let start = Instant::now();
    while !communicators.iter().any(|it| it.is_given_up()) {
        if start.elapsed() > ABORTING_TIME {
            let cause =
                "the program has not aborted its failed communicator, so its context fails too";
            library_runtime::report_once("NCCL", cause.into());
            let context = communicators[0].context;
            // A host function may not call the driver itself.
            _ = thread::scope(|scope| scope.spawn(|| device.map(|it| it.fail(context))).join());
            return;
        }
        thread::sleep(Duration::from_millis(10));
    }
}

/// Programs often exit with their communicators open, while their last messages are still on the way.
extern "C" fn leave_all() {
    // In a forked child, a thread that is gone may hold the lock.
    let Some(connected) = CONNECTED.try_lock_for(TENDING_PAUSE) else {
        return;
    };
    let own = connected.iter().filter(|it| it.0 == std::process::id());
    for communicator in own.filter_map(|it| it.1.upgrade()) {
        communicator.leave();
        // HIP would wait for its kernels.
        if (communicator.rccl.get()).is_some_and(|it| !it.flights.lock().is_empty()) {
            communicator.end_rccl(true);
        }
    }
}

pub fn count(communicator: Arc<Communicator>, count: Out<i32>) -> Result {
    count.set(communicator.known_place()?.size as i32)
}

pub fn rank(communicator: Arc<Communicator>, rank: Out<i32>) -> Result {
    rank.set(communicator.known_place()?.rank as i32)
}

pub fn device(communicator: Arc<Communicator>, device: Out<i32>) -> Result {
    device.set(communicator.device)
}

pub fn state(communicator: Arc<Communicator>, state: Out<ncclResult_t>) -> Result {
    let started = communicator.place.get().map(drop).ok_or(Status::InProgress);
    state.set(communicator.check().map_err(|it| it.status).and(started))
}

pub fn finalise(handle: ncclComm_t) -> Result {
    if handle.0.is_null() {
        return Ok(());
    }
    let communicator = Communicator::find(handle)?;
    // Otherwise `ncclCommDestroy` does the waiting.
    if communicator.is_blocking {
        communicator.drain()
    } else {
        communicator.check()
    }
}

/// `None` for the null handle, which NCCL lets a program end.
fn take(handle: ncclComm_t) -> Result<Option<Arc<Communicator>>> {
    if !handle.0.is_null() {
        Communicator::find(handle)?;
    }
    Ok(ALL.remove(handle.0))
}

pub fn destroy(handle: ncclComm_t) -> Result {
    let Some(communicator) = take(handle)? else {
        return Ok(());
    };
    communicator.is_ending.store(true, Relaxed);
    // The context may have ended first, which is no fault of the communicator.
    _ = communicator.drain();
    let result = communicator.check();
    communicator.leave();
    communicator.end_rccl(result.is_err());
    communicator.release();
    result
}

pub fn abort(handle: ncclComm_t) -> Result {
    let Some(communicator) = take(handle)? else {
        return Ok(());
    };
    communicator.leave();
    communicator.end_rccl(true);
    if communicator.sequence.lock().has_memory() {
        // Freeing waits for the context, where another communicator may be stuck until it is aborted too.
        thread::Builder::new().spawn(move || communicator.release())?;
    } else {
        communicator.release();
    }
    Ok(())
}
