//! Puts a group's operations in their streams: for each context, one host function, with copies around it on a GPU.
//! What RCCL takes comes before that.

use crate::communicator::{Communicator, await_abort};
use crate::group::at_once;
use crate::operation::Operation;
use crate::rccl::{self, Flight};
use crate::staging::{Copies, Copy, Staging};
use crate::status::{Result, Status};
use cuda_types::*;
use library_runtime::host_work::{HostWork, Platform};
use library_runtime::{Driver, Registry, answer};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

static WORK: Registry<Arc<Work>> = Registry::new();

pub struct Call {
    pub communicator: Arc<Communicator>,
    pub stream: CUstream,
    pub operation: Operation,
}

/// Keeps a communicator's launches in order, whatever their streams.
#[derive(Default)]
pub struct Sequence {
    /// The end of the last launch outside a graph.
    eager: Option<CUevent>,
    /// That of the last captured launch, and its capture's id.
    captured: Option<(CUevent, u64)>,
    staging: Staging,
    /// Each launch in a graph holds a clone.
    in_graphs: Arc<()>,
}

#[derive(Clone, Copy)]
struct Capture {
    id: u64,
    graph: CUgraph,
}

struct Batch {
    communicator: Arc<Communicator>,
    operations: Vec<Operation>,
    _in_graph: Option<Arc<()>>,
}

struct Work {
    batches: Vec<Batch>,
    is_captured: bool,
    device: Option<HostWork>,
}

/// Groups items by a key, in the order of its first use.
fn grouped<T, K: PartialEq>(items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|group| key(&group[0]) == key(&item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

pub fn launch(calls: Vec<Call>) -> Result {
    let users = grouped(
        calls.iter().map(|it| it.communicator.clone()).collect(),
        Arc::as_ptr,
    );
    let users = Vec::from_iter(users.into_iter().map(|mut it| it.swap_remove(0)));
    let begin = |calls: Vec<Call>| {
        let first = calls[0].communicator.clone();
        first.in_context(|| Share::begin(first.driver, calls))
    };
    let contexts = grouped(calls, |call| call.communicator.context).into_iter();
    let (shares, ended) = rccl::grouped(&users, || contexts.map(begin).collect::<Result<Vec<_>>>());
    ended.and(shares)?.into_iter().try_for_each(|share| {
        let first = share.parts[0].communicator.clone();
        first.in_context(|| share.finish(first.driver))
    })
}

/// A context's share of a group. It runs in one stream, between the work of all that were named.
struct Share {
    stream: CUstream,
    others: Vec<CUstream>,
    capture: Option<Capture>,
    parts: Vec<Part>,
}

struct Part {
    communicator: Arc<Communicator>,
    for_host: Vec<Operation>,
    /// Of the rest.
    flight: Option<Flight>,
}

impl Share {
    fn begin(driver: &Driver, calls: Vec<Call>) -> Result<Self> {
        let streams = grouped(calls.iter().map(|call| call.stream).collect(), |&it| it);
        let (stream, others) = (
            streams[0][0],
            Vec::from_iter(streams[1..].iter().map(|it| it[0])),
        );
        let capture = capture_of(driver, stream)?;
        for &other in &others {
            let is_alike = capture_of(driver, other)?.map(|it| it.id) == capture.map(|it| it.id);
            Status::InvalidUsage.unless(
                is_alike,
                "a group's streams must all be captured by one graph, or none",
            )?;
            order(driver, other, stream)?;
        }
        let (mut parts, mut batches) = (Vec::new(), Vec::new());
        for calls in grouped(calls, |call| Arc::as_ptr(&call.communicator)) {
            let communicator = calls[0].communicator.clone();
            communicator
                .sequence
                .lock()
                .follow(driver, stream, capture)?;
            // RCCL may have to connect ranks first, and a graph's launch can't wait for another rank's.
            let has_rccl = communicator.rccl.get().is_some() && capture.is_none();
            let operations = calls.iter().map(|call| call.operation);
            let (for_rccl, for_host): (Vec<_>, _) =
                operations.partition(|it| has_rccl && rccl::takes(it));
            let flight = (!for_rccl.is_empty()).then(|| Flight::begin(driver, &for_rccl, stream));
            batches.extend(flight.is_some().then(|| (communicator.clone(), for_rccl)));
            parts.push(Part {
                communicator,
                for_host,
                flight: flight.transpose()?,
            });
        }
        rccl::launch(batches, stream)?;
        Ok(Self {
            stream,
            others,
            capture,
            parts,
        })
    }

    fn finish(mut self, driver: &Driver) -> Result {
        let (stream, capture) = (self.stream, self.capture);
        let mut work = Work {
            batches: Vec::new(),
            is_captured: capture.is_some(),
            device: HostWork::find(driver),
        };
        let needs_staging = work
            .device
            .is_none_or(|it| it.platform != Platform::Processor);
        let mut copies = Copies::default();
        for part in &mut self.parts {
            let (communicator, mut operations) =
                (&part.communicator, std::mem::take(&mut part.for_host));
            if let Some((rccl, flight)) = communicator.rccl.get().zip(part.flight.take()) {
                rccl.flights.lock().add(driver, flight, stream)?;
            }
            let is_alone = communicator.place()?.size == 1;
            if operations
                .iter()
                .all(|it| is_alone && it.is_copy_when_alone())
            {
                (copies.before).extend(operations.iter().map(|it| (it.input, it.output)));
                continue;
            }
            let mut sequence = communicator.sequence.lock();
            if needs_staging {
                (sequence.staging).stage(driver, &mut operations, work.is_captured, &mut copies)?;
            }
            work.batches.push(Batch {
                communicator: communicator.clone(),
                operations,
                _in_graph: capture.map(|_| sequence.in_graphs.clone()),
            });
        }
        copy(driver, &copies.before, stream)?;
        if !work.batches.is_empty() {
            work.submit(driver, stream, capture)?;
        }
        copy(driver, &copies.after, stream)?;
        for Part { communicator, .. } in self.parts {
            (communicator.sequence.lock()).record(driver, stream, capture)?;
        }
        (self.others.iter()).try_for_each(|&other| order(driver, stream, other))
    }
}

fn capture_of(driver: &Driver, stream: CUstream) -> Result<Option<Capture>> {
    let (mut status, mut id, mut graph) = (CUstreamCaptureStatus(0), 0, CUgraph::default());
    // SAFETY: it writes the three answers, and no others.
    unsafe {
        driver.cuStreamGetCaptureInfo_v2(
            stream,
            &raw mut status,
            &raw mut id,
            &raw mut graph,
            null_mut(),
            null_mut(),
        )
    }?;
    Ok(
        (status == CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE)
            .then_some(Capture { id, graph }),
    )
}

fn copy(driver: &Driver, copies: &[Copy], stream: CUstream) -> Result {
    for (from, to) in copies
        .iter()
        .filter(|(from, to)| from.bytes > 0 && from != to)
    {
        // SAFETY: the spans are the program's buffers, or ours.
        unsafe { driver.cuMemcpyAsync(to.address, from.address, from.bytes, stream) }?;
    }
    Ok(())
}

pub fn new_event(driver: &Driver) -> Result<CUevent> {
    // SAFETY: it writes one handle.
    Ok(answer(|event| unsafe {
        driver.cuEventCreate(event, CUevent_flags::CU_EVENT_DISABLE_TIMING.0)
    })?)
}

fn order(driver: &Driver, earlier: CUstream, later: CUstream) -> Result {
    let event = new_event(driver)?;
    // SAFETY: the driver checks the handles.
    unsafe {
        let ordered = driver
            .cuEventRecord(event, earlier)
            .and_then(|()| driver.cuStreamWaitEvent(later, event, 0));
        Ok(ordered.and(driver.cuEventDestroy_v2(event))?)
    }
}

impl Sequence {
    pub fn last(&self) -> Option<CUevent> {
        self.eager
    }

    pub fn has_memory(&self) -> bool {
        !self.staging.blocks.is_empty()
    }

    fn follow(&self, driver: &Driver, stream: CUstream, capture: Option<Capture>) -> Result {
        let last = match capture {
            Some(capture) => self.captured.filter(|it| it.1 == capture.id).map(|it| it.0),
            None => self.eager,
        };
        // SAFETY: the driver checks the handles.
        Ok(last.map_or(Ok(()), |event| unsafe {
            driver.cuStreamWaitEvent(stream, event, 0)
        })?)
    }

    fn record(&mut self, driver: &Driver, stream: CUstream, capture: Option<Capture>) -> Result {
        let reuse = |event: Option<CUevent>| event.map_or_else(|| new_event(driver), Ok);
        let event = match capture {
            Some(capture) => {
                self.captured
                    .insert((reuse(self.captured.map(|it| it.0))?, capture.id))
                    .0
            }
            None => *self.eager.insert(reuse(self.eager)?),
        };
        // SAFETY: the driver checks the handles.
        Ok(unsafe { driver.cuEventRecord(event, stream) }?)
    }

    /// Memory that a graph may still copy to stays until its context ends.
    pub fn release(self, driver: &Driver) -> Result {
        let is_unused = Arc::strong_count(&self.in_graphs) == 1;
        // SAFETY: the events and blocks are ours, and freeing waits for the work that uses them.
        unsafe {
            for event in self.eager.into_iter().chain(self.captured.map(|it| it.0)) {
                driver.cuEventDestroy_v2(event)?;
            }
            for block in self.staging.blocks.iter().filter(|_| is_unused) {
                driver.cuMemFreeHost(block.start())?;
            }
        }
        Ok(())
    }
}

impl Work {
    fn submit(self, driver: &Driver, stream: CUstream, capture: Option<Capture>) -> Result {
        let handle = WORK.add(Arc::new(self));
        // SAFETY: both functions take such a handle, and the driver checks the others.
        let submit = || unsafe {
            if let Some(Capture { graph, .. }) = capture {
                let flags = CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC.0;
                let owner = answer(|owner| {
                    driver.cuUserObjectCreate(owner, handle, Some(forget), 1, flags)
                })?;
                driver.cuGraphRetainUserObject(
                    graph,
                    owner,
                    1,
                    CUuserObjectRetain_flags::CU_GRAPH_USER_OBJECT_MOVE.0,
                )?;
            }
            driver.cuLaunchHostFunc(stream, Some(perform), handle)
        };
        Ok(submit().inspect_err(|_| forget(handle))?)
    }

    fn perform(&self) {
        // Other ranks may have named the communicators in another order.
        let jobs = self.batches.iter().map(|batch| {
            // SAFETY: the program keeps its buffers until the stream has passed this, and so do we.
            || unsafe { batch.communicator.run(|run| run.group(&batch.operations)) }
        });
        if at_once(jobs.collect()).is_err() {
            let communicators = Vec::from_iter(self.batches.iter().map(|it| &*it.communicator));
            await_abort(&communicators, self.device);
        }
    }
}

extern "system" fn perform(handle: *mut c_void) {
    let Some(work) = WORK.find(handle) else {
        return;
    };
    c_edge::guard(|| work.perform(), || ());
    if !work.is_captured {
        forget(handle);
    }
}

extern "system" fn forget(handle: *mut c_void) {
    WORK.remove(handle);
}
