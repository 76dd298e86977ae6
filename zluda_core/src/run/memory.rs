//! Copies, fills, operations on words, and stream-ordered frees.

use super::staged::Staged;
use super::watches;
use crate::context::Context;
use crate::line::timed;
use crate::memory::map::{self, Found, Origin};
use crate::memory::{self, GraphAllocation, sync_memops};
use crate::operation::values::{Step, WaitValue};
use crate::operation::{Copy, Fill, Operation, ValueBatch};
use crate::stream::{Stream, capture};
use crate::{Error, Handle, Object, Result};
use backend_api::{MemoryKind, Pageable, Place};

impl Copy {
    pub fn submit(self, stream: &Stream) -> Result {
        if self.is_empty() {
            return Ok(());
        }
        let (transfer, sides) = self.resolve()?;
        if stream.is_capturing() {
            return stream.capture(Operation::Copy(Box::new(self)));
        }
        if let Some(staged) = Staged::if_needed(&self, &transfer, &sides, stream.context.device) {
            staged.submit(stream)?;
            return match transfer.pageable() {
                Pageable::Unused => Ok(()),
                _ => stream.finish(),
            };
        }
        let watch = self.watch(&sides, stream)?;
        stream.enqueue(|line| line.transfer_timed(&transfer, watch))?;
        if transfer.to.place == Place::Pageable {
            stream.context.after_wait()
        } else {
            Ok(())
        }
    }

    /// The calls without `Async`, which may still return early: see `sync_memops`.
    pub fn submit_and_wait(self, stream: &Stream) -> Result {
        if self.is_empty() {
            return Ok(());
        }
        let (transfer, sides) = self.resolve()?;
        stream.refuse_capture()?;
        if let Some(staged) = Staged::if_needed(&self, &transfer, &sides, stream.context.device) {
            return staged.submit(stream).and_then(|()| stream.finish());
        }
        let watch = self.watch(&sides, stream)?;
        stream.enqueue(|line| line.transfer_timed(&transfer, watch))?;
        match transfer.pageable() {
            Pageable::Unused => {
                sync_memops::end_call(stream, sides.iter().flatten().map(|side| &**side))
            }
            _ => stream.finish(),
        }
    }

    /// Returns only when the source has been read, even if that is device memory.
    pub fn submit_reading_now(self, stream: &Stream) -> Result {
        self.submit_and_wait(stream)?;
        stream.finish()
    }

    /// Reads pageable memory in stream order too, since an earlier node may write it.
    pub(super) fn run_as_node(&self, stream: &Stream) -> Result {
        let (transfer, sides) = self.resolve()?;
        if let Some(staged) = Staged::if_needed(self, &transfer, &sides, stream.context.device) {
            return staged.submit(stream);
        }
        let watch = self.watch(&sides, stream)?;
        stream.enqueue(|line| line.transfer_in_order(transfer, watch))
    }

    pub fn submit_reading_in_order(self, stream: &Stream) -> Result {
        stream.refuse_capture()?;
        self.run_as_node(stream)
    }

    /// A peer copy without `Async` is also ordered against the work of both sides' contexts.
    pub fn submit_between(self, contexts: [Handle; 2], stream: &Stream) -> Result {
        let mut others = Vec::new();
        for context in contexts {
            Context::device_of(context)?;
            others.extend(
                Context::find(context)
                    .ok()
                    .filter(|other| other.id != stream.context.id),
            );
        }
        others.iter().for_each(|other| other.drain());
        self.submit_and_wait(stream)?;
        if others.is_empty() {
            Ok(())
        } else {
            stream.finish()
        }
    }
}

/// A device may be unable to reach another's memory, so that one does the work if it has a context.
fn queue_fill(fill: &backend_api::Fill, found: &Found, stream: &Stream) -> Result {
    let queue = |stream: &Stream| {
        let (fill, watch) = (*fill, watches::of_fill(fill, found, stream)?);
        stream.enqueue(|line| line.add(timed(watch, move |queue| queue.fill(&fill))))
    };
    if stream.context.device.is_near(found) {
        return queue(stream);
    }
    let owner =
        Context::find(found.context).or_else(|_| Context::find(found.device.primary_handle()));
    owner.map_or_else(|_| queue(stream), |owner| stream.delegate(&owner, queue))
}

impl Fill {
    pub(super) fn run(&self, stream: &Stream) -> Result {
        let (fill, found) = self.resolve()?;
        queue_fill(&fill, &found, stream)
    }

    pub fn submit(self, stream: &Stream) -> Result {
        if self.is_empty() {
            Ok(())
        } else {
            Operation::Fill(self).submit(stream)
        }
    }

    /// The calls without `Async`, which may still return early: see `sync_memops`.
    pub fn submit_and_wait(self, stream: &Stream) -> Result {
        if self.is_empty() {
            return Ok(());
        }
        let (fill, found) = self.resolve()?;
        stream.refuse_capture()?;
        queue_fill(&fill, &found, stream)?;
        sync_memops::end_call(stream, [&*found].into_iter())
    }
}

impl WaitValue {
    /// The host polls, since a wait in a device's queue would hold up other streams and outlast a fault.
    fn hold_back(self, stream: &Stream) -> Result {
        let device = stream.context.device.or_owner_of(self.address);
        stream.hold_until(move || {
            let mut word = [0; 8];
            let bytes = device.download(self.address, self.bytes as usize)?;
            word[..bytes.len()].copy_from_slice(&bytes);
            Ok(self.is_met_by(u64::from_le_bytes(word)))
        })
    }
}

impl ValueBatch {
    pub(super) fn run(&self, stream: &Stream) -> Result {
        let (steps, device) = (self.resolve()?, stream.context.device);
        steps.iter().try_for_each(|step| match *step {
            Step::Wait(wait) => wait.hold_back(stream),
            Step::Write(address, bytes, value) if device.or_owner_of(address) != device => {
                let (owner, context) = (device.or_owner_of(address), stream.context.clone());
                let write = move || {
                    let written = owner.upload(address, &value.to_le_bytes()[..bytes as usize]);
                    written.unwrap_or_else(|error| context.fail(error))
                };
                stream.enqueue(|line| line.call(write))
            }
            Step::Write(address, 4, value) => {
                stream.enqueue(|line| line.fill(backend_api::Fill::words(address, value as u32, 1)))
            }
            Step::Write(address, _, value) => {
                stream.enqueue(|line| line.transfer(&memory::upload(address, &value.to_le_bytes())))
            }
            Step::Nothing => Ok(()),
        })
    }
}

pub fn free_in_order(address: u64, stream: &Stream) -> Result {
    if !stream.is_capturing() {
        capture::refuse_unsafe_call()?;
    }
    if address == 0 {
        return Ok(());
    }
    if stream.is_capturing() {
        return stream.capture(Operation::Free(GraphAllocation::at(address)?));
    }
    let allocation = map::starting_at(address).ok_or(Error::INVALID_VALUE)?;
    match &allocation.origin {
        Origin::Pool(pool) => pool.free(&allocation, Some(stream)),
        Origin::Graph(_) => {
            let allocation = GraphAllocation::at(address)?;
            allocation.end_in(stream)?;
            stream.keep_until_done(allocation)
        }
        Origin::Program if allocation.kind == MemoryKind::Device => {
            map::remove_in(&allocation, stream)?;
            stream.keep_until_done(allocation)
        }
        _ => Err(Error::INVALID_VALUE),
    }
}
