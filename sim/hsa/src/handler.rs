//! Functions that run when a signal meets a condition. As in the real runtime, one thread runs them all.

use crate::ffi::Data;
use crate::signal::{Bell, Condition, POLL, Signal, State};
use crate::status::{Error, Status};
use crate::system::spawn;
use parking_lot::Mutex;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// Returns whether to keep watching.
type Callback = extern "C" fn(i64, Data) -> bool;

struct Handler {
    signal: &'static State,
    condition: Condition,
    reference: i64,
    callback: Callback,
    data: Data,
}

pub static BELL: Bell = Bell::new();
static HANDLERS: Mutex<Vec<Handler>> = Mutex::new(Vec::new());
static RUNNING: AtomicBool = AtomicBool::new(false);

/// Takes the oldest handler that is due, with the value that it saw.
fn take_due() -> Option<(Handler, i64)> {
    let mut handlers = HANDLERS.lock();
    let (index, value) = handlers.iter().enumerate().find_map(|(index, handler)| {
        let value = handler.signal.load();
        handler
            .condition
            .holds(value, handler.reference)
            .then_some((index, value))
    })?;
    RUNNING.store(true, SeqCst);
    Some((handlers.remove(index), value))
}

fn serve() {
    loop {
        BELL.wait_until(Duration::MAX, || !HANDLERS.lock().is_empty());
        let mut due = None;
        BELL.wait_until(POLL, || {
            due = take_due();
            due.is_some()
        });
        let Some((handler, value)) = due else {
            continue;
        };
        if (handler.callback)(value, handler.data) {
            HANDLERS.lock().push(handler);
        } else {
            handler.signal.handlers.fetch_sub(1, SeqCst);
        }
        RUNNING.store(false, SeqCst);
    }
}

/// On a busy machine this thread can lag far behind the signals, and then call into a HIP that `exit`
/// is tearing down. So `exit` first gives it a moment to catch up.
extern "C" fn catch_up() {
    const PATIENCE: Duration = Duration::from_millis(500);
    let is_due = |handler: &Handler| {
        handler
            .condition
            .holds(handler.signal.load(), handler.reference)
    };
    let is_busy = || {
        HANDLERS
            .try_lock()
            .is_none_or(|all| RUNNING.load(SeqCst) || all.iter().any(is_due))
    };
    let start = Instant::now();
    while is_busy() && start.elapsed() < PATIENCE {
        std::thread::sleep(POLL);
    }
}

fn start() -> Status {
    // SAFETY: the library is never unloaded.
    unsafe { libc::atexit(catch_up) };
    spawn("sim handlers", serve).map(drop)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_async_handler(
    signal: Signal,
    condition: Condition,
    reference: i64,
    callback: Option<Callback>,
    data: Data,
) -> Status {
    static STARTED: LazyLock<Status> = LazyLock::new(start);
    (*STARTED)?;
    let (signal, callback) = (signal.state()?, callback.ok_or(Error::INVALID_ARGUMENT)?);
    signal.handlers.fetch_add(1, SeqCst);
    HANDLERS.lock().push(Handler {
        signal,
        condition,
        reference,
        callback,
        data,
    });
    BELL.ring();
    Ok(())
}
