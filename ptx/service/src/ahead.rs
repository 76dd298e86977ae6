//! Speculatively compiles the kernels that a program will probably launch next.
//!
//! Such a *guess* starts only while the program waits for another compile, when the cores are idle. It
//! is given up if a needed kernel wants its core. With a warm cache, nothing is guessed.

use crate::cache::Key;
use crate::pool::displaced;
use crate::{Purpose, Service};
use parking_lot::{Condvar, Mutex};
use ptx_abi::{CompileOptions, KernelSource, Target};
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

const RETRY_TIME: std::time::Duration = std::time::Duration::from_millis(100);

/// Gives a kernel to compile, unless there is no longer a reason to.
pub type Guess = Box<dyn FnOnce() -> Option<(KernelSource, CompileOptions)> + Send>;

pub(crate) struct Ahead {
    /// The likeliest last.
    guesses: Mutex<Vec<(Target, Guess)>>,
    workers: usize,
    guessing_threads: AtomicUsize,
    in_progress: Mutex<HashSet<Key>>,
    finished: Condvar,
}

/// Keeps other threads from compiling the same kernel.
pub(crate) struct Claim<'a>(&'a Ahead, Key);

/// Dropping it forgets the guesses that have not started.
pub(crate) struct Guessing<'a>(&'a Ahead);

impl Ahead {
    pub fn new(workers: usize) -> Self {
        Self {
            guesses: Mutex::default(),
            workers,
            guessing_threads: 0.into(),
            in_progress: Mutex::default(),
            finished: Condvar::new(),
        }
    }

    /// Waits until no other thread is compiling this.
    pub fn claim(&self, key: Key) -> Claim<'_> {
        let mut keys = self.in_progress.lock();
        self.finished
            .wait_while(&mut keys, |keys| !keys.insert(key));
        Claim(self, key)
    }

    pub fn try_claim(&self, key: Key) -> Option<Claim<'_>> {
        let is_free = self.in_progress.lock().insert(key);
        is_free.then(|| Claim(self, key))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.in_progress.lock().remove(&self.1);
        self.0.finished.notify_all();
    }
}

impl Drop for Guessing<'_> {
    fn drop(&mut self) {
        self.0.guesses.lock().clear();
    }
}

fn thread() -> std::thread::Builder {
    std::thread::Builder::new().name("zluda-ahead".into())
}

impl Service {
    /// The caller needs a core too, unless what it waits for is being compiled already.
    pub(crate) fn start_guessing(
        self: &Arc<Self>,
        target: &Target,
        guesses: Vec<Guess>,
        needs_core: bool,
    ) -> Guessing<'_> {
        let (count, threads) = (guesses.len(), &self.ahead.guessing_threads);
        let most = self.ahead.workers.saturating_sub(needs_core.into());
        let jobs = guesses
            .into_iter()
            .rev()
            .map(|guess| (target.clone(), guess));
        *self.ahead.guesses.lock() = jobs.collect();
        let take_thread = |_: &usize| {
            threads
                .fetch_update(SeqCst, SeqCst, |n| (n < most).then_some(n + 1))
                .is_ok()
        };
        for _ in (0..count).take_while(take_thread) {
            let service = self.clone();
            if thread().spawn(move || service.guess()).is_err() {
                threads.fetch_sub(1, SeqCst);
            }
        }
        Guessing(&self.ahead)
    }

    pub(crate) fn compile_aside(
        self: Arc<Self>,
        source: KernelSource,
        target: Target,
        options: CompileOptions,
        done: impl FnOnce() + Send + 'static,
    ) -> bool {
        let work = move || {
            let attempt = || self.compile(&source, &target, &options, Purpose::Guess, |_| ());
            // By the message alone, since the error may have been given the kernel's name.
            while attempt().is_err_and(|error| error.message == displaced().message) {
                std::thread::sleep(RETRY_TIME);
            }
            done();
        };
        thread().spawn(work).is_ok()
    }

    fn guess(&self) {
        for (target, guess) in std::iter::from_fn(|| self.ahead.guesses.lock().pop()) {
            if let Some((source, options)) = guess() {
                // A failure is ignored: it is reported if the program asks for that kernel.
                let _ = self.compile(&source, &target, &options, Purpose::Guess, |_| ());
            }
        }
        self.ahead.guessing_threads.fetch_sub(1, SeqCst);
    }
}
