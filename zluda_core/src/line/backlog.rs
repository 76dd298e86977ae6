//! Submits a line's backlog in order, as each step becomes safe to hand to the device.
//!
//! A line that waits for another line's event holds no thread: recording that event resumes it.

use super::marker::Point;
use super::{Doubt, Line, Risk, State, crew};
use backend_api::Result;
use parking_lot::MutexGuard;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

/// A program that is this many steps ahead of the device waits.
const MOST_STEPS: usize = 4096;

type Work = Box<dyn FnOnce(&Line) -> Result<()> + Send>;

pub(super) enum Step {
    /// It only submits to the queue, so any thread can do it.
    Quick(Work),
    /// It may wait for the program, so it needs a thread of its own.
    Slow(Work),
    Record(Arc<Point>),
    Wait(Arc<Point>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Thread {
    /// The program's thread, or one that resumes several lines. It must not block.
    Borrowed,
    Own,
}

impl Line {
    pub(super) fn hold(self: &Arc<Self>, step: Step) {
        let mut state = self.state.lock();
        self.is_clear.store(false, SeqCst);
        match &mut state.backlog {
            Some(steps) => steps.push_back(step),
            none => {
                *none = Some(VecDeque::from([step]));
                drop(state);
                self.advance(Thread::Borrowed);
            }
        }
    }

    pub(super) fn wait_for_room(&self) {
        let is_full = |steps: &VecDeque<Step>| steps.len() >= MOST_STEPS;
        self.progress.wait_while(&mut self.state.lock(), |state| {
            state.is_moving && state.backlog.as_ref().is_some_and(is_full)
        });
    }

    fn advance(self: &Arc<Self>, thread: Thread) {
        let mut state = self.state.lock();
        loop {
            let next = state.backlog.as_ref().and_then(VecDeque::front);
            let is_slow = matches!(next, Some(Step::Slow(_)));
            if thread == Thread::Borrowed && (is_slow || next.is_some() && !state.doubts.is_empty())
            {
                let line = self.clone();
                drop(state);
                return crew::run(move || line.advance(Thread::Own));
            }
            if next.is_some() && self.await_doubts(&mut state) {
                continue;
            }
            let next = state.backlog.as_ref().and_then(VecDeque::front);
            if matches!(next, Some(Step::Wait(point)) if point.holds_up(self)) {
                return self.note_moving(&mut state, false);
            }
            if let Some(next) = state.backlog.as_mut().and_then(VecDeque::front_mut)
                && let Step::Wait(point) = next
                && point.is_out_of_reach(&*self.family.device)
            {
                let point = point.clone();
                *next = Step::Slow(Box::new(move |_| point.event.synchronize()));
                continue;
            }
            let Some(step) = state.backlog.as_mut().and_then(VecDeque::pop_front) else {
                return self.end_backlog(&mut state);
            };
            self.note_moving(&mut state, !is_slow);
            if let Some(point) = MutexGuard::unlocked(&mut state, || self.take(step)) {
                // Whoever sees the point reached must also see the line idle, if it was the last step.
                if state.backlog.as_ref().is_some_and(VecDeque::is_empty) {
                    self.end_backlog(&mut state);
                    drop(state);
                    return resume(point.release());
                }
                MutexGuard::unlocked(&mut state, || resume(point.release()));
            }
        }
    }

    /// Waits for the oldest kernel that may fail, and says whether there was one.
    fn await_doubts(&self, state: &mut MutexGuard<'_, State>) -> bool {
        let Some(Doubt { end, risk }) = state.doubts.first().cloned() else {
            return false;
        };
        self.note_moving(state, risk != Risk::Polls);
        if let Err(error) = MutexGuard::unlocked(state, || end.synchronize()) {
            self.family.alarm.raise(error);
        }
        state.doubts.retain(|other| !Arc::ptr_eq(&other.end, &end));
        true
    }

    /// Gives the point that it has recorded, if any. The step's caller has gone, so a failure is a fault.
    fn take(&self, step: Step) -> Option<Arc<Point>> {
        let (result, recorded) = match step {
            Step::Quick(work) | Step::Slow(work) => {
                let panicked = |_| {
                    Err(backend_api::Error::Failed(
                        "a stream's work panicked".into(),
                    ))
                };
                let result = catch_unwind(AssertUnwindSafe(|| work(self)));
                (result.unwrap_or_else(panicked), None)
            }
            Step::Wait(point) => (self.submit(|queue| queue.wait(&*point.event)), None),
            Step::Record(point) => (self.record_here(&point), Some(point)),
        };
        if let Err(error) = result {
            self.family.alarm.raise(error);
        }
        recorded
    }

    fn note_moving(&self, state: &mut State, is_moving: bool) {
        state.is_moving = is_moving;
        let steps = state.backlog.as_ref().map_or(0, VecDeque::len);
        if !is_moving || steps <= MOST_STEPS / 2 {
            self.progress.notify_all();
        }
    }

    fn end_backlog(&self, state: &mut State) {
        state.backlog = None;
        self.is_clear.store(state.doubts.is_empty(), SeqCst);
        self.note_moving(state, false);
    }
}

/// On another thread, since a chain of lines that wait for each other may be of any length.
fn resume(lines: Vec<Arc<Line>>) {
    if !lines.is_empty() {
        crew::run(move || lines.iter().for_each(|line| line.advance(Thread::Borrowed)));
    }
}
