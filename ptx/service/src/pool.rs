//! A pool of worker processes, started on demand and reused.

use crate::Result;
use crate::command::unusable;
use crate::process::Process;
use parking_lot::{Condvar, Mutex};
use ptx_abi::{CompileError, CompiledKernel, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A retry on a fresh worker distinguishes a kill from outside from a kernel that crashes the compiler.
const ATTEMPTS: usize = 2;

pub struct Pool {
    workers: usize,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<Process>,
    needed: usize,
    /// For each guess in progress, the flag that displaces it. The latest comes last.
    guesses: Vec<Arc<AtomicBool>>,
}

impl Pool {
    pub fn new(workers: usize) -> Self {
        Self {
            workers: workers.max(1),
            state: Mutex::default(),
            freed: Condvar::new(),
        }
    }

    /// With `last`, the worker gets no further request. A guess fails rather than wait for a place, and
    /// loses its place to a needed kernel.
    pub fn compile(
        &self,
        command: &Path,
        request: &[u8],
        last: bool,
        is_guess: bool,
    ) -> Result<CompiledKernel> {
        let is_displaced = Arc::new(AtomicBool::new(false));
        let mut state = self.state.lock();
        if !is_guess {
            (self.freed).wait_while(&mut state, |state| state.needed == self.workers);
        }
        if state.needed + state.guesses.len() >= self.workers {
            let latest = state.guesses.pop_if(|_| !is_guess).ok_or_else(displaced)?;
            latest.store(true, Relaxed);
        }
        state.needed += usize::from(!is_guess);
        state.guesses.extend(is_guess.then(|| is_displaced.clone()));
        let mut worker = state.idle.pop();
        drop(state);

        let result = ask(&mut worker, command, request, &is_displaced);
        worker.take_if(|_| last);
        let mut state = self.state.lock();
        state.idle.extend(worker);
        state.needed -= usize::from(!is_guess);
        state.guesses.retain(|it| !Arc::ptr_eq(it, &is_displaced));
        self.freed.notify_one();
        result
    }
}

pub fn displaced() -> CompileError {
    CompileError::new(ErrorKind::Internal, "needed kernels have all the workers")
}

/// Leaves in `worker` a process that can be used again, if there is one.
fn ask(
    worker: &mut Option<Process>,
    command: &Path,
    request: &[u8],
    is_displaced: &Arc<AtomicBool>,
) -> Result<CompiledKernel> {
    // An idle worker may have timed out and exited, so its failure does not count as an attempt.
    let attempts = ATTEMPTS + usize::from(worker.is_some());
    let mut last_words = None;
    for _ in 0..attempts {
        let mut process = worker.take().map_or_else(|| Process::start(command), Ok)?;
        process.is_displaced = is_displaced.clone();
        match process.ask(request) {
            Ok(reply) => {
                *worker = Some(process);
                return reply;
            }
            Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                return Err(unusable(command, error));
            }
            Err(_) if is_displaced.load(Relaxed) => return Err(displaced()),
            Err(_) => last_words = process.has_greeted().then(|| process.last_words()),
        }
    }
    let message = match last_words.as_deref() {
        None => return Err(unusable(command, "it did not start as a worker")),
        Some("") => "the compiler was killed, perhaps for lack of memory".into(),
        Some(words) => format!("the compiler ended with these words:\n{words}"),
    };
    Err(CompileError::new(ErrorKind::Internal, message))
}
