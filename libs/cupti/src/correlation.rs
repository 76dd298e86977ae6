//! A framework's own ids for what a thread is doing, such as the operator of PyTorch that it runs.

use crate::api::Out;
use crate::types::{
    CUpti_ActivityExternalCorrelation, CUpti_ActivityKind as Kind,
    CUpti_ExternalCorrelationKind as External,
};
use crate::{Error, Result, buffers, session, status};
use std::cell::RefCell;

const KINDS: usize = External::CUPTI_EXTERNAL_CORRELATION_KIND_SIZE.0 as usize;

thread_local! {
    static STACKS: RefCell<[Vec<u64>; KINDS]> = const { RefCell::new([const { Vec::new() }; _]) };
}

fn with_stack(kind: External, change: impl FnOnce(&mut Vec<u64>) -> Result) -> Result {
    status::require((1..KINDS).contains(&(kind.0 as usize)))?;
    let result = STACKS.try_with(|stacks| change(&mut stacks.borrow_mut()[kind.0 as usize]));
    result.unwrap_or(Err(Error::INVALID_OPERATION))
}

pub fn push(kind: External, id: u64) -> Result {
    with_stack(kind, |stack| {
        stack.push(id);
        Ok(())
    })
}

pub fn pop(kind: External, last: Option<Out<u64>>) -> Result {
    with_stack(kind, |stack| {
        let id = stack.pop().ok_or(Error::QUEUE_EMPTY)?;
        last.map_or(Ok(()), |last| last.set(id))
    })
}

/// Ties a call of the driver to the top of each of the thread's stacks.
pub fn write(call: u32) {
    let kind = Kind::CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION;
    // A thread may make calls after its stacks are gone.
    let tops = STACKS.try_with(|all| all.borrow().each_ref().map(|it| it.last().copied()));
    for (top, number) in tops.into_iter().flatten().zip(0..) {
        if let Some(id) = top.filter(|_| session::is_enabled(kind)) {
            buffers::write(CUpti_ActivityExternalCorrelation {
                kind,
                externalKind: External(number),
                externalId: id,
                correlationId: call,
                reserved: 0,
            });
        }
    }
}
