//! Runs a rank's operations on the host's memory. Ranks exchange their shares directly, which moves as few
//! bytes as a ring does.

use crate::operation::{Kind, Operation, Span, Weight};
use crate::reduction::Reduction;
use crate::status::{Result, Status};
use nccl_ucx::{Channel, Mesh, Reach, Transfer};

/// A reduction receives about this much in one round, so that it adds what is still in a cache.
const ROUND_BYTES: usize = 4 << 20;
/// Up to this size, one round with more bytes is quicker than two.
const SMALL_BYTES: usize = 16 << 10;
/// Shares are multiples of this, and so of every element's size.
const ALIGNMENT: usize = 64;

pub struct Engine {
    pub rank: usize,
    pub size: usize,
    /// None for a rank that is alone. It is dropped first, since its transfers use the buffers below.
    pub mesh: Option<Mesh>,
    received: Vec<u8>,
    weighted: Vec<u8>,
    /// What the ranks tell each other to make new communicators.
    notes: [Vec<u8>; 2],
}

/// An engine at work. If that fails, the engine must be dropped before the operations' memory is.
pub struct Run<'a> {
    engine: &'a mut Engine,
    gives_up: &'a dyn Fn() -> bool,
}

fn resized(buffer: &mut Vec<u8>, bytes: usize) -> Span {
    if buffer.len() < bytes {
        buffer.resize(bytes, 0);
    }
    Span::of(&mut buffer[..bytes])
}

impl Engine {
    pub fn new(rank: usize, size: usize, mesh: Option<Mesh>) -> Self {
        Self {
            rank,
            size,
            mesh,
            received: Vec::new(),
            weighted: Vec::new(),
            notes: Default::default(),
        }
    }

    /// # Safety
    /// The spans that the run gets are valid until it has succeeded, or the engine is dropped.
    pub unsafe fn start<'a>(&'a mut self, gives_up: &'a dyn Fn() -> bool) -> Run<'a> {
        Run {
            engine: self,
            gives_up,
        }
    }
}

impl Run<'_> {
    /// Sends and receives all go on at once, beside the collectives, which take turns.
    pub fn group(&mut self, operations: &[Operation]) -> Result {
        let (rank, mut to_self, mut from_self) = (self.engine.rank, Vec::new(), Vec::new());
        for operation in operations {
            match operation.kind {
                Kind::Send(peer) if peer == rank => to_self.push(operation.input),
                Kind::Receive(peer) if peer == rank => from_self.push(operation.output),
                Kind::Send(peer) => {
                    self.post(Channel::Direct, Transfer::Send(peer, operation.input))
                }
                Kind::Receive(peer) => {
                    self.post(Channel::Direct, Transfer::Receive(peer, operation.output))
                }
                _ => {}
            }
        }
        let are_paired = to_self
            .iter()
            .map(|it| it.bytes)
            .eq(from_self.iter().map(|it| it.bytes));
        Status::InvalidUsage.unless(
            are_paired,
            "a send to the rank itself needs its receive in the same group",
        )?;
        to_self
            .into_iter()
            .zip(from_self)
            .for_each(|(from, to)| self.copy(from, to));
        operations.iter().try_for_each(|it| self.collective(it))?;
        self.finish(Channel::Direct)
    }

    pub fn reach(&self) -> Option<Reach> {
        self.engine.mesh.as_ref().map(|mesh| mesh.reach.clone())
    }

    /// Gives the note of each of the members, who all call this.
    pub fn share(&mut self, members: &[usize], note: &[u8]) -> Result<Vec<Vec<u8>>> {
        let lengths =
            self.share_among(members, &note.len().to_le_bytes(), |_| size_of::<usize>())?;
        let length =
            |index: usize| usize::from_le_bytes(lengths[index][..].try_into().unwrap_or_default());
        self.share_among(members, note, length)
    }

    fn share_among(
        &mut self,
        members: &[usize],
        note: &[u8],
        length: impl Fn(usize) -> usize,
    ) -> Result<Vec<Vec<u8>>> {
        let longest = (0..members.len()).map(&length).max().unwrap_or(0);
        let [own, all] = &mut self.engine.notes;
        note.clone_into(own);
        let (own, all) = (Span::of(own), resized(all, longest * members.len()));
        let index = |peer| members.iter().position(|&it| it == peer);
        let place = |index| all.piece(index, longest).piece(0, length(index));
        self.exchange(
            |peer| index(peer).map(|_| own).unwrap_or_default(),
            |peer| index(peer).map(place).unwrap_or_default(),
        )?;
        let note = |index| self.engine.notes[1][index * longest..][..length(index)].to_vec();
        Ok((0..members.len()).map(note).collect())
    }

    fn collective(&mut self, operation: &Operation) -> Result {
        let (size, output, none) = (self.engine.size, operation.output, Span::default());
        let input = self.weighted(operation);
        let share = |span: Span| move |peer| span.piece(peer, span.bytes / size);
        let only = |root, span| move |peer| if peer == root { span } else { none };
        match operation.kind {
            Kind::AllGather => self.exchange(|_| input, share(output)),
            Kind::AllToAll => self.exchange(share(input), share(output)),
            Kind::Gather(root) => self.exchange(only(root, input), share(output)),
            Kind::Scatter(root) => self.exchange(share(input), only(root, output)),
            Kind::Broadcast(root) if size <= 2 || output.bytes <= SMALL_BYTES => {
                self.exchange(|_| input, only(root, output))
            }
            Kind::Broadcast(root) => {
                let bytes = output.bytes.div_ceil(size);
                let own = output.piece(self.engine.rank, bytes);
                self.exchange(|peer| input.piece(peer, bytes), only(root, own))?;
                let is_root = self.engine.rank == root;
                self.copy(input, output);
                self.exchange(
                    |peer| if peer == root { none } else { own },
                    |peer| {
                        if is_root {
                            none
                        } else {
                            output.piece(peer, bytes)
                        }
                    },
                )
            }
            Kind::AllReduce(reduction) if input.bytes <= SMALL_BYTES => {
                self.reduce(reduction, |_| input, output)
            }
            Kind::AllReduce(reduction) => self.all_reduce(reduction, input, output),
            Kind::Reduce(reduction, root) => {
                self.reduce_in_rounds(reduction, input.bytes, only(root, input), output)
            }
            Kind::ReduceScatter(reduction) => {
                self.reduce_in_rounds(reduction, output.bytes, share(input), output)
            }
            Kind::Send(_) | Kind::Receive(_) => Ok(()),
        }
    }

    fn weighted(&mut self, operation: &Operation) -> Span {
        let (
            Some(weight),
            Kind::AllReduce(reduction)
            | Kind::Reduce(reduction, _)
            | Kind::ReduceScatter(reduction),
        ) = (operation.weight, operation.kind)
        else {
            return operation.input;
        };
        let mut value = [0; 8];
        match weight {
            Weight::Value(given) => value = given,
            Weight::At(span) => self.copy(span, Span::of(&mut value)),
        }
        let weighted = resized(&mut self.engine.weighted, operation.input.bytes);
        self.copy(operation.input, weighted);
        // SAFETY: the buffer is our own.
        unsafe { reduction.ty.scale(value, weighted) };
        weighted
    }

    fn round_share(&self) -> usize {
        (ROUND_BYTES / self.engine.size).next_multiple_of(ALIGNMENT)
    }

    fn all_reduce(&mut self, reduction: Reduction, input: Span, output: Span) -> Result {
        let round_bytes = self.round_share() * self.engine.size;
        (0..input.bytes.div_ceil(round_bytes)).try_for_each(|round| {
            let [input, output] = [input, output].map(|it| it.piece(round, round_bytes));
            let bytes = input
                .bytes
                .div_ceil(self.engine.size)
                .next_multiple_of(ALIGNMENT);
            let own = output.piece(self.engine.rank, bytes);
            self.reduce(reduction, |peer| input.piece(peer, bytes), own)?;
            self.exchange(|_| own, |peer| output.piece(peer, bytes))
        })
    }

    fn reduce_in_rounds(
        &mut self,
        reduction: Reduction,
        longest: usize,
        share: impl Fn(usize) -> Span,
        output: Span,
    ) -> Result {
        let bytes = self.round_share();
        (0..longest.div_ceil(bytes)).try_for_each(|round| {
            self.reduce(
                reduction,
                |peer| share(peer).piece(round, bytes),
                output.piece(round, bytes),
            )
        })
    }

    /// Gives each rank its share of our input, and combines those that are for us.
    fn reduce(
        &mut self,
        reduction: Reduction,
        share: impl Fn(usize) -> Span,
        output: Span,
    ) -> Result {
        let (rank, size) = (self.engine.rank, self.engine.size);
        let received = resized(&mut self.engine.received, size * output.bytes);
        let source = |peer| {
            if peer == rank {
                share(rank)
            } else {
                received.piece(peer, output.bytes)
            }
        };
        self.exchange(&share, source)?;
        // SAFETY: the promise of `start`. All shares for one rank are equally long.
        unsafe { reduction.apply(&Vec::from_iter((0..size).map(source)), output) };
        Ok(())
    }

    /// Sends to each rank, and receives from each, what is not empty.
    fn exchange(&mut self, to: impl Fn(usize) -> Span, from: impl Fn(usize) -> Span) -> Result {
        let (rank, size) = (self.engine.rank, self.engine.size);
        // Each rank starts with another, so that none is everybody's first.
        for peer in (rank + 1..size).chain(0..rank) {
            self.post(Channel::Collective, Transfer::Receive(peer, from(peer)));
            self.post(Channel::Collective, Transfer::Send(peer, to(peer)));
        }
        self.copy(to(rank), from(rank));
        self.finish(Channel::Collective)
    }

    fn post(&mut self, channel: Channel, transfer: Transfer) {
        let (Transfer::Send(_, span) | Transfer::Receive(_, span)) = transfer;
        if let Some(mesh) = self.engine.mesh.as_mut().filter(|_| span.bytes > 0) {
            // SAFETY: the promise of `start`, and our own buffers grow only between exchanges.
            unsafe { mesh.start(channel, transfer) };
        }
    }

    fn finish(&mut self, channel: Channel) -> Result {
        let mesh = self.engine.mesh.as_mut();
        Ok(mesh.map_or(Ok(()), |mesh| mesh.finish(channel, self.gives_up))?)
    }

    fn copy(&self, from: Span, to: Span) {
        let bytes = from.bytes.min(to.bytes);
        if bytes > 0 && from.address != to.address {
            // SAFETY: the promise of `start`.
            unsafe { to.start::<u8>().copy_from(from.start(), bytes) };
        }
    }
}
