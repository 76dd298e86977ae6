//! AMD's RCCL, which carries a communicator's operations from GPU to GPU if all of its ranks can use it.
//!
//! The ranks keep their own connections too: to `agree` on RCCL, to `watch` each other, and for what it is not given.

mod agree;
mod binding;
mod library;
mod watch;

pub use agree::agree;
pub use watch::Flight;

use crate::communicator::{Communicator, Place};
use crate::operation::{Kind, Operation};
use crate::status::{Result, Status};
use cuda_types::CUstream;
use library::{Caller, Handle, Library};
use library_runtime::Registry;
use library_runtime::host_work::{HostWork, Job, Outcome};
use parking_lot::{Mutex, RwLock};
use std::sync::Arc;

pub type Batch = (Arc<Communicator>, Vec<Operation>);
/// It gets a stream of HIP's.
type Task = Arc<dyn Fn(usize) -> Outcome + Send + Sync>;

static TASKS: Registry<Task> = Registry::new();

pub struct Rccl {
    library: &'static Library,
    pub work: HostWork,
    place: Place,
    /// Each use holds a read lock, so that the end waits for it.
    handle: RwLock<Option<Handle>>,
    pub flights: Mutex<watch::Flights>,
}

#[derive(Clone, Copy)]
struct Submitted(usize);

impl Job for Submitted {
    const NAME: &'static str = "zluda::rccl";

    unsafe fn run(&self, stream: usize) -> Outcome {
        let task = TASKS.remove(std::ptr::without_provenance_mut(self.0));
        task.map_or(Outcome::Failed, |task| task(stream))
    }
}

/// Runs a task in the stream's order, with its GPU as HIP's current device. That is at once, unless the driver holds
/// the stream's work back.
fn submit(work: HostWork, stream: CUstream, task: Task) -> Result {
    let handle = TASKS.add(task);
    let submitted = work.submit(stream, &Submitted(handle.addr()), 1);
    Ok(submitted.inspect_err(|_| drop(TASKS.remove(handle)))?)
}

/// RCCL's floats of 8 bits are not NVIDIA's on all GPUs.
pub fn takes(operation: &Operation) -> bool {
    use crate::types::ncclDataType_t as Type;
    match operation.kind {
        Kind::AllReduce(it) | Kind::Reduce(it, _) | Kind::ReduceScatter(it) => {
            !matches!(it.ty.number, Type::ncclFloat8e4m3 | Type::ncclFloat8e5m2)
        }
        _ => true,
    }
}

/// Makes one group of all that `work` gives RCCL on this thread, and returns when that is in its streams. RCCL
/// connects ranks only now, and one thread may have several of them.
pub fn grouped<T>(communicators: &[Arc<Communicator>], work: impl FnOnce() -> T) -> (T, Result) {
    let users = communicators
        .iter()
        .filter_map(|it| Some((it, it.rccl.get()?)));
    let users =
        Vec::from_iter(users.map(|(it, rccl)| (it, rccl.library, rccl.handle.read_recursive())));
    let Some(&(_, library, _)) = users.first() else {
        return (work(), Ok(()));
    };
    let (value, mut result) = library.grouped(work);
    for (communicator, _, handle) in &users {
        let wait = |handle| {
            // SAFETY: the lock is held.
            while !unsafe { library.is_ready(handle) }? {
                communicator.is_wanted()?;
                std::thread::yield_now();
            }
            Ok(())
        };
        result = result.and(handle.map_or(Ok(()), wait));
    }
    let fail_all = |failure: &_| {
        users
            .iter()
            .for_each(|it| drop(it.0.fail(Clone::clone(failure))))
    };
    (value, result.inspect_err(fail_all))
}

/// The batches are of one context, and their communicators have RCCL.
pub fn launch(batches: Vec<Batch>, stream: CUstream) -> Result {
    let Some(work) = batches
        .first()
        .and_then(|it| it.0.rccl.get())
        .map(|it| it.work)
    else {
        return Ok(());
    };
    let task = move |stream| {
        let communicators = Vec::from_iter(batches.iter().map(|it| it.0.clone()));
        let call = |(communicator, operations): &Batch| {
            let rccl = communicator.rccl.get().ok_or(nccl_ucx::Error::Aborted)?;
            // SAFETY: the program keeps its buffers until the stream has passed this.
            unsafe { rccl.call(operations, stream) }.map_err(|it| communicator.fail(it))
        };
        let (called, ended) = grouped(&communicators, || batches.iter().try_for_each(call));
        match called.and(ended) {
            Err(_) if !communicators.iter().any(|it| it.is_given_up()) => Outcome::Failed,
            _ => Outcome::Done,
        }
    };
    submit(work, stream, Arc::new(task))
}

impl Rccl {
    /// # Safety
    /// As for [`Caller::call`], and the thread has a group.
    unsafe fn call(&self, operations: &[Operation], stream: usize) -> Result {
        let handle = self.handle.read_recursive();
        let caller = Caller {
            library: self.library,
            handle: handle
                .ok_or_else(|| Status::InvalidUsage.because("the communicator has ended"))?,
            stream,
            rank: self.place.rank,
            size: self.place.size,
        };
        // SAFETY: the caller's promise, and the lock is held.
        (operations.iter()).try_for_each(|it| unsafe { caller.call(it) })
    }

    fn is_ready(&self) -> Result<bool> {
        // SAFETY: the lock is held.
        let ask = |handle| unsafe { self.library.is_ready(handle) };
        self.handle.read_recursive().map_or(Ok(true), ask)
    }

    /// An abort also ends its kernels.
    pub fn end(&self, is_abort: bool) {
        if let Some(handle) = self.handle.write().take() {
            // SAFETY: nobody else has the handle any more.
            unsafe { self.library.end(handle, is_abort) };
        }
    }
}
