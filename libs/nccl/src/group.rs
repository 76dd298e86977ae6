//! Calls between `ncclGroupStart` and `ncclGroupEnd`, which take effect together. Any other is a group of one.

use crate::launch::{self, Call};
use crate::refusals::unsupported;
use crate::status::{Failure, Result, Status};
use crate::types::ncclSimInfo_t;
use std::cell::RefCell;
use std::thread;

/// Work on the host that waits for other ranks, which may be of the same group.
pub struct Task {
    pub is_blocking: bool,
    pub work: Box<dyn FnOnce() -> Result + Send>,
}

#[derive(Default)]
struct Group {
    depth: usize,
    tasks: Vec<Task>,
    calls: Vec<Call>,
    failure: Option<Failure>,
}

thread_local!(static GROUP: RefCell<Group> = RefCell::default());

pub fn start() -> Result {
    GROUP.with_borrow_mut(|group| group.depth += 1);
    Ok(())
}

/// Gives the group, if this was its outermost end.
fn close() -> Result<Option<Group>> {
    GROUP.with_borrow_mut(|group| {
        Status::InvalidUsage.unless(group.depth > 0, "no group has been started")?;
        group.depth -= 1;
        Ok((group.depth == 0).then(|| std::mem::take(group)))
    })
}

pub fn end() -> Result {
    let Some(group) = close()? else { return Ok(()) };
    if let Some(failure) = group.failure {
        return Err(failure);
    }
    let (blocking, others): (Vec<_>, Vec<_>) =
        group.tasks.into_iter().partition(|it| it.is_blocking);
    let result = if others.is_empty() {
        Ok(())
    } else {
        Err(Failure::IN_PROGRESS)
    };
    for task in others {
        // Its communicator keeps the outcome.
        thread::Builder::new().spawn(task.work)?;
    }
    at_once(blocking.into_iter().map(|it| it.work).collect())?;
    launch::launch(group.calls).and(result)
}

pub fn simulate_end(_: *mut ncclSimInfo_t) -> Result {
    close().and(Err(unsupported("estimating a group's time")))
}

fn add(change: impl FnOnce(&mut Group)) -> Result {
    start()?;
    GROUP.with_borrow_mut(change);
    end()
}

pub fn add_task(task: Task) -> Result {
    add(|group| group.tasks.push(task))
}

pub fn add_call(call: Call) -> Result {
    add(|group| group.calls.push(call))
}

/// A call that fails takes its group with it.
pub fn note(failure: &Failure) {
    _ = GROUP.try_with(|group| {
        if let Ok(mut group) = group.try_borrow_mut()
            && group.depth > 0
        {
            group.failure.get_or_insert_with(|| failure.clone());
        }
    });
}

/// Runs jobs that may wait for each other.
pub fn at_once(mut jobs: Vec<impl FnOnce() -> Result + Send>) -> Result {
    let Some(own) = jobs.pop() else { return Ok(()) };
    thread::scope(|scope| {
        let start = |job| thread::Builder::new().spawn_scoped(scope, job);
        let others = jobs
            .into_iter()
            .map(start)
            .collect::<std::io::Result<Vec<_>>>()?;
        let mut result = own();
        for other in others {
            result = result.and(other.join().unwrap_or_else(|_| Err(Failure::panic())));
        }
        result
    })
}
