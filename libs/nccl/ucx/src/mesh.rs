//! One rank's connections to all others.

use crate::generated::types::*;
use crate::neighbour::{self, Neighbour};
use crate::worker::{Reach, Request, Worker};
use crate::{Error, Result};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// A little more than it takes to wake a thread.
const SPIN_TIME: Duration = Duration::from_micros(50);
/// What a peer sent before it went may take this long to arrive.
const GRACE: Duration = Duration::from_millis(500);
/// How long each step of leaving may wait for the others.
const LEAVING_TIME: Duration = Duration::from_secs(2);

/// Bytes of the host's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub address: u64,
    pub bytes: usize,
}

impl Span {
    pub fn of<T>(items: &mut [T]) -> Self {
        Self {
            address: items.as_mut_ptr().expose_provenance() as u64,
            bytes: size_of_val(items),
        }
    }

    /// Piece `index` of those of this size, or as much of it as there is.
    pub fn piece(self, index: usize, bytes: usize) -> Self {
        let start = index.saturating_mul(bytes).min(self.bytes);
        Self {
            address: self.address + start as u64,
            bytes: bytes.min(self.bytes - start),
        }
    }

    pub fn start<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.address as usize)
    }
}

/// Between two ranks, the messages of one channel arrive in the order in which they were sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    Collective,
    Direct,
    /// Its one message says that the sender has left.
    Farewell,
}

#[derive(Clone, Copy)]
pub enum Transfer {
    Send(usize, Span),
    Receive(usize, Span),
}

struct Peer {
    endpoint: ucp_ep_h,
    farewell: Request,
    process: Option<Neighbour>,
    /// UCX has its address.
    gone: Box<OnceLock<Instant>>,
}

/// Dropping it tells the other ranks, and ends all use of the transfers' memory.
pub struct Mesh {
    pub reach: Reach,
    rank: usize,
    /// By rank, with none for our own.
    peers: Vec<Option<Peer>>,
    pending: Vec<(Channel, Transfer, Request)>,
    worker: Worker,
}

// SAFETY: the endpoints go with their worker.
unsafe impl Send for Mesh {}

unsafe extern "system" fn note_gone(gone: *mut c_void, _: ucp_ep_h, _: ucs_status_t) {
    // SAFETY: the peer outlives its endpoint.
    unsafe { &*gone.cast::<OnceLock<Instant>>() }.get_or_init(Instant::now);
}

fn tag(channel: Channel, sender: usize) -> u64 {
    (channel as u64) << 32 | sender as u64
}

impl Mesh {
    pub fn open(reach: &Reach) -> Result<Self> {
        Ok(Self {
            reach: reach.clone(),
            rank: 0,
            peers: Vec::new(),
            pending: Vec::new(),
            worker: Worker::open(reach)?,
        })
    }

    /// What the other ranks need to [`connect`](Self::connect).
    pub fn address(&self) -> Result<Vec<u8>> {
        Ok([neighbour::own_identity(), self.worker.address()?].concat())
    }

    /// Returns once every rank has answered.
    pub fn connect(
        &mut self,
        rank: usize,
        addresses: &[Vec<u8>],
        gives_up: &dyn Fn() -> bool,
    ) -> Result {
        self.rank = rank;
        for (peer, address) in addresses.iter().enumerate() {
            let peer = (peer != rank).then(|| self.dial(peer, address));
            self.peers.push(peer.transpose()?);
        }
        for peer in (0..addresses.len()).filter(|&peer| peer != rank) {
            for transfer in [Transfer::Send, Transfer::Receive] {
                // SAFETY: it has no bytes.
                unsafe { self.start(Channel::Collective, transfer(peer, Span::default())) };
            }
        }
        self.finish(Channel::Collective, gives_up)
    }

    fn dial(&self, peer: usize, address: &[u8]) -> Result<Peer> {
        use ucp_ep_params_field as Field;
        let (identity, address) = address.split_first_chunk().ok_or(Error::Gone(peer))?;
        let (ucx, gone, mut endpoint) =
            (self.worker.ucx, Box::<OnceLock<_>>::default(), null_mut());
        let fields = Field::UCP_EP_PARAM_FIELD_REMOTE_ADDRESS.0
            | Field::UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE.0
            | Field::UCP_EP_PARAM_FIELD_ERR_HANDLER.0;
        let parameters = ucp_ep_params_t {
            field_mask: fields.into(),
            address: address.as_ptr().cast(),
            err_mode: ucp_err_handling_mode_t::UCP_ERR_HANDLING_MODE_PEER,
            err_handler: ucp_err_handler_t {
                cb: Some(note_gone),
                arg: (&raw const *gone).cast_mut().cast(),
            },
            ..Default::default()
        };
        // SAFETY: the address is one that a rank of this job got from UCX.
        let status =
            unsafe { (ucx.ucp_ep_create)(self.worker.handle, &parameters, &raw mut endpoint) };
        ucx.check(&format!("reach rank {peer}"), status)?;
        // SAFETY: it has no bytes.
        let farewell =
            unsafe { self.post(Channel::Farewell, Transfer::Receive(peer, Span::default())) };
        Ok(Peer {
            endpoint,
            farewell,
            process: Neighbour::find(identity),
            gone,
        })
    }

    unsafe fn post(&self, channel: Channel, transfer: Transfer) -> Request {
        let (ucx, mut options) = (self.worker.ucx, ucp_request_param_t::default());
        // SAFETY: the handles are live, and the caller keeps the memory.
        self.worker.request(unsafe {
            match transfer {
                Transfer::Send(peer, span) => {
                    let peer = self.peers[peer].as_ref().expect("it is another rank");
                    let tag = tag(channel, self.rank);
                    (ucx.ucp_tag_send_nbx)(peer.endpoint, span.start(), span.bytes, tag, &options)
                }
                Transfer::Receive(peer, span) => {
                    // Only a request tells the message's length.
                    options.op_attr_mask = ucp_op_attr_t::UCP_OP_ATTR_FLAG_NO_IMM_CMPL.0;
                    let (worker, tag) = (self.worker.handle, tag(channel, peer));
                    (ucx.ucp_tag_recv_nbx)(worker, span.start(), span.bytes, tag, !0, &options)
                }
            }
        })
    }

    /// # Safety
    /// The memory stays valid until [`finish`](Self::finish) has succeeded for the channel, or the mesh is dropped.
    pub unsafe fn start(&mut self, channel: Channel, transfer: Transfer) {
        // SAFETY: the caller's promise.
        let request = unsafe { self.post(channel, transfer) };
        self.pending.push((channel, transfer, request));
    }

    /// Waits for a channel's transfers, while those of the others go on too.
    pub fn finish(&mut self, channel: Channel, gives_up: &dyn Fn() -> bool) -> Result {
        let mut last_news = Instant::now();
        loop {
            let had_news = self.worker.progress();
            self.collect(!had_news && last_news.elapsed() > SPIN_TIME)?;
            if self.pending.iter().all(|it| it.0 != channel) {
                return Ok(());
            } else if gives_up() {
                return Err(Error::Aborted);
            } else if had_news {
                last_news = Instant::now();
            } else if let idle = last_news.elapsed()
                && idle > SPIN_TIME
            {
                self.worker
                    .sleep((idle.as_millis() / 8).clamp(1, 20) as i32);
            }
        }
    }

    /// Forgets the transfers that have ended. Fails if one did, or can't end any more.
    fn collect(&mut self, is_idle: bool) -> Result {
        let (worker, peers, mut result) = (&self.worker, &mut self.peers, Ok(()));
        self.pending.retain_mut(|(_, transfer, request)| {
            let (rank, expected) = match *transfer {
                Transfer::Send(rank, _) => (rank, None),
                Transfer::Receive(rank, span) => (rank, Some(span.bytes)),
            };
            let outcome = worker.poll(request, expected.is_some());
            let error = match outcome {
                Some((ucs_status_t::UCS_OK, length)) if expected.is_none_or(|it| it == length) => {
                    None
                }
                Some((ucs_status_t::UCS_OK | ucs_status_t::UCS_ERR_MESSAGE_TRUNCATED, _)) => {
                    Some(Error::Mismatch(rank))
                }
                Some(_) => Some(Error::Gone(rank)),
                None if !is_idle => None,
                None => (peers[rank].as_mut())
                    .and_then(|peer| peer.is_long_gone(worker).then_some(Error::Gone(rank))),
            };
            if let Some(error) = error {
                result = Err(error);
            }
            outcome.is_none()
        });
        result
    }

    /// Answers the other ranks while this one has nothing to do.
    pub fn tend(&mut self) {
        while self.worker.progress() {}
    }

    /// The ranks that have died or left.
    pub fn gone(&mut self) -> Vec<usize> {
        let peers = self.peers.iter_mut().enumerate();
        let gone =
            peers.filter_map(|(rank, it)| it.as_mut()?.is_long_gone(&self.worker).then_some(rank));
        gone.collect()
    }

    fn settle(&self, mut requests: Vec<Request>) {
        let start = Instant::now();
        while !requests.is_empty() && start.elapsed() < LEAVING_TIME {
            if !self.worker.progress() {
                self.worker.sleep(1);
            }
            requests.retain_mut(|request| self.worker.poll(request, false).is_none());
        }
        requests.into_iter().for_each(|it| self.worker.abandon(it));
    }
}

impl Peer {
    fn is_long_gone(&mut self, worker: &Worker) -> bool {
        if worker.poll(&mut self.farewell, true).is_some()
            || self.process.as_ref().is_some_and(Neighbour::has_ended)
        {
            self.gone.get_or_init(Instant::now);
        }
        self.gone.get().is_some_and(|since| since.elapsed() > GRACE)
    }
}

impl Drop for Mesh {
    fn drop(&mut self) {
        let (worker, ucx) = (&self.worker, self.worker.ucx);
        let present = |&rank: &usize| {
            self.peers[rank]
                .as_ref()
                .is_some_and(|it| it.gone.get().is_none())
        };
        let force = ucp_request_param_t {
            op_attr_mask: ucp_op_attr_t::UCP_OP_ATTR_FIELD_FLAGS.0,
            flags: ucp_ep_close_flags_t::UCP_EP_CLOSE_FLAG_FORCE.0,
            ..Default::default()
        };
        // SAFETY: a farewell has no bytes, and each endpoint is closed once.
        unsafe {
            let farewell =
                |rank| self.post(Channel::Farewell, Transfer::Send(rank, Span::default()));
            self.settle(
                (0..self.peers.len())
                    .filter(present)
                    .map(farewell)
                    .collect(),
            );
            if self.pending.is_empty() {
                let flushed = (ucx.ucp_worker_flush_nbx)(worker.handle, &Default::default());
                self.settle(vec![worker.request(flushed)]);
            }
            let close = |peer: &Peer| worker.request((ucx.ucp_ep_close_nbx)(peer.endpoint, &force));
            self.settle(self.peers.iter().flatten().map(close).collect());
        }
        self.pending.drain(..).for_each(|it| worker.abandon(it.2));
        for peer in self.peers.drain(..).flatten() {
            worker.abandon(peer.farewell);
        }
    }
}
