//! The calling thread's stack of contexts. It may hold ones that have since been destroyed.

use super::Context;
use crate::device::Device;
use crate::thread::THREAD;
use crate::{Error, Handle, Object, Result, ensure, valid};

/// Null if the stack is empty.
pub fn top() -> Handle {
    THREAD.with(|thread| thread.contexts.borrow().last().copied().unwrap_or_default())
}

fn check(handle: Handle) -> Result {
    ensure(
        Context::find(handle).is_ok() || Device::with_primary(handle).is_some(),
        Error::INVALID_CONTEXT,
    )
}

pub fn push(handle: Handle) -> Result {
    valid(!handle.is_null())?;
    check(handle)?;
    THREAD.with(|thread| thread.contexts.borrow_mut().push(handle));
    Ok(())
}

pub fn pop() -> Result<Handle> {
    THREAD.with(|thread| {
        let mut stack = thread.contexts.borrow_mut();
        let popped = stack.pop();
        if stack.len() <= 1 {
            // Nothing frees the stack when its thread ends.
            stack.shrink_to_fit();
        }
        popped.ok_or(Error::INVALID_CONTEXT)
    })
}

/// Replaces the top. Null only pops.
pub fn set(handle: Handle) -> Result {
    if !handle.is_null() {
        check(handle)?;
    }
    THREAD.with(|thread| {
        let mut stack = thread.contexts.borrow_mut();
        stack.pop();
        stack.extend(Some(handle).filter(|handle| !handle.is_null()));
    });
    Ok(())
}
