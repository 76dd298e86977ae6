//! Loads RCCL, and gives its calls in our terms.

use crate::operation::{Kind, Operation, Span, Weight};
use crate::reduction::{Operator, Reduction};
use crate::status::{Result, Status};
use crate::types::*;
use library_runtime::rocm::{self, functions};
use std::ffi::c_void;
use std::sync::OnceLock;

const OVERRIDE: &str = "ZLUDA_RCCL_LIBRARY";
/// The first with communicators that don't block, and a configuration that may be short.
const LEAST_VERSION: i32 = 21800;
const BYTES: ncclDataType_t = ncclDataType_t::ncclUint8;

/// One of RCCL's communicators.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Handle(usize);
type Stream = usize;

/// The start of `ncclConfig_t`. RCCL supplies the rest of an old version's.
#[repr(C)]
struct Configuration {
    bytes: usize,
    magic: u32,
    version: u32,
    blocking: i32,
}

functions! {
    hipRuntimeGetVersion(*mut i32);
    ncclGetVersion(*mut i32);
    ncclGetUniqueId(*mut ncclUniqueId);
    ncclCommInitRankConfig(*mut Handle, i32, ncclUniqueId, i32, *const Configuration);
    ncclCommGetAsyncError(Handle, *mut u32);
    ncclCommDestroy(Handle);
    ncclCommAbort(Handle);
    ncclGroupStart();
    ncclGroupEnd();
    ncclRedOpCreatePreMulSum(*mut ncclRedOp_t, u64, ncclDataType_t, ncclScalarResidence_t, Handle);
    ncclRedOpDestroy(ncclRedOp_t, Handle);
    ncclAllReduce(u64, u64, usize, ncclDataType_t, ncclRedOp_t, Handle, Stream);
    ncclReduce(u64, u64, usize, ncclDataType_t, ncclRedOp_t, i32, Handle, Stream);
    ncclReduceScatter(u64, u64, usize, ncclDataType_t, ncclRedOp_t, Handle, Stream);
    ncclAllGather(u64, u64, usize, ncclDataType_t, Handle, Stream);
    ncclBroadcast(u64, u64, usize, ncclDataType_t, i32, Handle, Stream);
    ncclSend(u64, usize, ncclDataType_t, i32, Handle, Stream);
    ncclRecv(u64, usize, ncclDataType_t, i32, Handle, Stream);
}

pub struct Library {
    api: Api,
    pub version: i32,
}

/// Says whether the work is finished.
fn outcome(code: u32) -> Result<bool> {
    let status = match std::num::NonZeroU32::new(code).map(Status) {
        None => return Ok(true),
        Some(Status::InProgress) => return Ok(false),
        Some(status) => status,
    };
    Err(status.because(format!("RCCL answers {code}; NCCL_DEBUG=WARN shows why")))
}

impl Library {
    /// `None` unless it is installed, and built for this major version of HIP.
    pub fn find(hip: u32) -> Option<&'static Self> {
        static FOUND: OnceLock<Option<Library>> = OnceLock::new();
        let load = || {
            let api = Api::load(rocm::open("librccl.so.1", OVERRIDE)?)?;
            let [mut version, mut its_hip] = [0; 2];
            // SAFETY: none of its code has run yet but its initialisers, and each call writes one number.
            unsafe {
                super::binding::bind_to_itself(api.ncclGetVersion as *const c_void)?;
                (api.ncclGetVersion)(&raw mut version);
                (api.hipRuntimeGetVersion)(&raw mut its_hip);
            }
            let fits = version >= LEAST_VERSION && its_hip / 10_000_000 == hip as i32;
            fits.then_some(Self { api, version })
        };
        FOUND.get_or_init(load).as_ref()
    }

    pub fn unique_id(&self) -> Result<ncclUniqueId> {
        let mut id = ncclUniqueId { internal: [0; _] };
        // SAFETY: it writes one id.
        outcome(unsafe { (self.api.ncclGetUniqueId)(&raw mut id) }).map(|_| id)
    }

    /// For HIP's current device. No call blocks: see [`Self::is_ready`].
    pub fn join(&self, id: ncclUniqueId, rank: usize, size: usize) -> Result<Handle> {
        let configuration = Configuration {
            bytes: size_of::<Configuration>(),
            magic: NCCL_API_MAGIC,
            version: 21400,
            blocking: 0,
        };
        let (join, mut handle) = (self.api.ncclCommInitRankConfig, Handle::default());
        // SAFETY: it reads the configuration and writes one handle.
        outcome(unsafe {
            join(
                &raw mut handle,
                size as i32,
                id,
                rank as i32,
                &configuration,
            )
        })?;
        Ok(handle)
    }

    /// Whether it has started, and its last group is in its streams.
    ///
    /// # Safety
    /// The communicator is live.
    pub unsafe fn is_ready(&self, handle: Handle) -> Result<bool> {
        let mut state = 0;
        // SAFETY: the caller's promise, and it writes one number.
        outcome(unsafe { (self.api.ncclCommGetAsyncError)(handle, &raw mut state) })?;
        outcome(state)
    }

    /// An abort also ends its kernels.
    ///
    /// # Safety
    /// The communicator is live, and nothing else uses it.
    pub unsafe fn end(&self, handle: Handle, is_abort: bool) {
        // SAFETY: the caller's promise.
        unsafe {
            match is_abort {
                true => (self.api.ncclCommAbort)(handle),
                false => (self.api.ncclCommDestroy)(handle),
            }
        };
    }

    pub fn grouped<T>(&self, work: impl FnOnce() -> T) -> (T, Result) {
        // SAFETY: they take no arguments.
        unsafe {
            (self.api.ncclGroupStart)();
            (work(), outcome((self.api.ncclGroupEnd)()).map(drop))
        }
    }
}

/// Adds operations to the thread's group.
pub struct Caller<'a> {
    pub library: &'a Library,
    pub handle: Handle,
    pub stream: Stream,
    pub rank: usize,
    pub size: usize,
}

impl Caller<'_> {
    /// # Safety
    /// The communicator and the stream are live, and the spans stay valid until the stream has passed them.
    pub unsafe fn call(&self, operation: &Operation) -> Result {
        let (api, handle, stream) = (&self.library.api, self.handle, self.stream);
        let (input, output, none) = (operation.input, operation.output, Span::default());
        let (from, to) = (input.address, output.address);
        let share = |span: Span| move |peer| span.piece(peer, span.bytes / self.size);
        let only = |root, span| move |peer| if peer == root { span } else { none };
        // SAFETY: the caller's promise.
        unsafe {
            let reduce = |it: Reduction, span: Span, call: &dyn Fn(usize, ncclRedOp_t) -> u32| {
                self.with_operator(it, operation.weight, |op| {
                    call(span.bytes / it.ty.bytes, op)
                })
            };
            match operation.kind {
                Kind::AllReduce(it) => reduce(it, input, &|count, op| {
                    (api.ncclAllReduce)(from, to, count, it.ty.number, op, handle, stream)
                }),
                Kind::Reduce(it, root) => reduce(it, input, &|count, op| {
                    (api.ncclReduce)(
                        from,
                        to,
                        count,
                        it.ty.number,
                        op,
                        root as i32,
                        handle,
                        stream,
                    )
                }),
                Kind::ReduceScatter(it) => reduce(it, output, &|count, op| {
                    (api.ncclReduceScatter)(from, to, count, it.ty.number, op, handle, stream)
                }),
                Kind::AllGather => outcome((api.ncclAllGather)(
                    from,
                    to,
                    input.bytes,
                    BYTES,
                    handle,
                    stream,
                ))
                .map(drop),
                Kind::Broadcast(root) => {
                    let call = api.ncclBroadcast;
                    outcome(call(
                        from,
                        to,
                        output.bytes,
                        BYTES,
                        root as i32,
                        handle,
                        stream,
                    ))
                    .map(drop)
                }
                Kind::AllToAll => self.exchange(share(input), share(output)),
                Kind::Gather(root) => self.exchange(only(root, input), share(output)),
                Kind::Scatter(root) => self.exchange(share(input), only(root, output)),
                Kind::Send(peer) => self.transfer(peer, input, none),
                Kind::Receive(peer) => self.transfer(peer, none, output),
            }
        }
    }

    unsafe fn with_operator(
        &self,
        reduction: Reduction,
        weight: Option<Weight>,
        call: impl FnOnce(ncclRedOp_t) -> u32,
    ) -> Result {
        let (api, mut op) = (&self.library.api, ncclRedOp_t::ncclSum);
        let (scalar, residence) = match &weight {
            None => return outcome(call(number_of(reduction.operator))).map(drop),
            Some(Weight::At(span)) => (span.address, ncclScalarResidence_t::ncclScalarDevice),
            Some(Weight::Value(bytes)) => (
                bytes.as_ptr().expose_provenance() as u64,
                ncclScalarResidence_t::ncclScalarHostImmediate,
            ),
        };
        let (create, ty) = (api.ncclRedOpCreatePreMulSum, reduction.ty.number);
        // SAFETY: the promise of `call`. An operation copies what it needs of its operator.
        unsafe {
            outcome(create(&raw mut op, scalar, ty, residence, self.handle))?;
            let code = call(op);
            outcome((api.ncclRedOpDestroy)(op, self.handle))
                .and(outcome(code))
                .map(drop)
        }
    }

    unsafe fn exchange(&self, to: impl Fn(usize) -> Span, from: impl Fn(usize) -> Span) -> Result {
        let mut peers = (0..self.size).filter(|&peer| peer != self.rank || to(peer) != from(peer));
        // SAFETY: the promise of `call`.
        peers.try_for_each(|peer| unsafe { self.transfer(peer, to(peer), from(peer)) })
    }

    unsafe fn transfer(&self, peer: usize, sent: Span, received: Span) -> Result {
        let api = &self.library.api;
        for (call, span) in [(api.ncclSend, sent), (api.ncclRecv, received)] {
            let Span { address, bytes } = span;
            if bytes > 0 {
                // SAFETY: the promise of `call`.
                outcome(unsafe {
                    call(address, bytes, BYTES, peer as i32, self.handle, self.stream)
                })?;
            }
        }
        Ok(())
    }
}

fn number_of(operator: Operator) -> ncclRedOp_t {
    match operator {
        Operator::Sum => ncclRedOp_t::ncclSum,
        Operator::Product => ncclRedOp_t::ncclProd,
        Operator::Greatest => ncclRedOp_t::ncclMax,
        Operator::Least => ncclRedOp_t::ncclMin,
        Operator::Average => ncclRedOp_t::ncclAvg,
    }
}
