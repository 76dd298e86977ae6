//! What the program has asked for, and the connection to the driver that follows from it.

use crate::types::{CUpti_ActivityFlag as Flag, CUpti_ActivityKind as Kind};
use crate::{Error, Result, buffers, calls, clock, records, status, subscriber};
use cuda_client::Driver;
use cuda_private::activity::{ID, Notice, Table, Wishes};
use parking_lot::Mutex;
use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const KERNELS: [Kind; 2] = [
    Kind::CUPTI_ACTIVITY_KIND_KERNEL,
    Kind::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
];
const OTHERS: [Kind; 4] = [
    Kind::CUPTI_ACTIVITY_KIND_MEMCPY,
    Kind::CUPTI_ACTIVITY_KIND_MEMSET,
    Kind::CUPTI_ACTIVITY_KIND_DRIVER,
    Kind::CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION,
];

/// A bit for each kind of record.
static ENABLED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static IS_HIDDEN: Cell<bool> = const { Cell::new(false) };
}

pub struct Connection {
    pub driver: Driver,
    pub table: &'static Table,
    seat: u32,
}

/// It loads the driver, but does not start it. Only ours will do.
pub fn connection() -> Result<&'static Connection> {
    static CONNECTION: LazyLock<Option<Connection>> = LazyLock::new(|| {
        let (driver, mut seat) = (Driver::open(cuda_client::NAME).ok()?, 0);
        // SAFETY: the id is this table's.
        let table: &Table = unsafe { library_runtime::table(&driver, ID) }?;
        (table.attach)(hear, &mut seat).ok()?;
        Some(Connection {
            driver,
            table,
            seat,
        })
    });
    CONNECTION.as_ref().ok_or(Error::NOT_INITIALIZED)
}

/// The driver calls that `work` makes are not reported, like all that a profiler makes from its callbacks.
pub fn hidden<T>(work: impl FnOnce() -> T) -> T {
    let outer = IS_HIDDEN.replace(true);
    let result = work();
    IS_HIDDEN.set(outer);
    result
}

extern "C" fn hear(notice: &Notice<'_>) {
    let pass_on = || match *notice {
        Notice::Ended(activity) => hidden(|| records::write_work(activity)),
        Notice::Compiled(..) => {}
        _ if IS_HIDDEN.get() => {}
        Notice::Entering(call) => hidden(|| calls::enter(call)),
        Notice::Leaving(call, result) => hidden(|| calls::leave(call, result)),
        Notice::ContextCreated(context) => hidden(|| subscriber::context_created(context)),
        Notice::ContextEnding(context) => hidden(|| subscriber::context_ending(context)),
    };
    c_edge::guard(pass_on, || ());
}

pub fn is_recording() -> bool {
    ENABLED.load(Relaxed) != 0
}

pub fn is_enabled(kind: Kind) -> bool {
    ENABLED.load(Relaxed) >> kind.0 & 1 == 1
}

/// Tells the driver what is now wanted.
pub fn revise() -> Result {
    static REVISING: Mutex<()> = Mutex::new(());
    let (connection, _revising) = (connection()?, REVISING.lock());
    let (wants_calls, contexts) = subscriber::wishes();
    let wishes = Wishes {
        calls: wants_calls || is_recording(),
        contexts,
        kernels: KERNELS.into_iter().any(is_enabled),
        copies: is_enabled(Kind::CUPTI_ACTIVITY_KIND_MEMCPY),
        fills: is_enabled(Kind::CUPTI_ACTIVITY_KIND_MEMSET),
        compiles: false,
    };
    (connection.table.wish)(connection.seat, wishes);
    Ok(())
}

fn bit(kind: Kind) -> Result<u64> {
    match kind.0 {
        _ if KERNELS.contains(&kind) || OTHERS.contains(&kind) => Ok(1 << kind.0),
        number if (1..Kind::CUPTI_ACTIVITY_KIND_COUNT.0).contains(&number) => {
            Err(Error::NOT_SUPPORTED)
        }
        _ => Err(Error::INVALID_KIND),
    }
}

pub fn enable(kind: Kind) -> Result {
    let bit = bit(kind)?;
    clock::start(connection()?);
    if KERNELS.contains(&kind) {
        if KERNELS.into_iter().any(|it| it != kind && is_enabled(it)) {
            return Err(Error::NOT_COMPATIBLE);
        }
        records::call_kernels(kind);
    }
    ENABLED.fetch_or(bit, Relaxed);
    revise()
}

/// A kind that we don't have is off already.
pub fn disable(kind: Kind) -> Result {
    match bit(kind) {
        Err(Error::NOT_SUPPORTED) => Ok(()),
        bit => {
            ENABLED.fetch_and(!bit?, Relaxed);
            revise()
        }
    }
}

/// It waits for no work. Even if it is forced, what has not ended comes later, with its times.
pub fn flush(flags: u32) -> Result {
    status::require(flags & !Flag::CUPTI_ACTIVITY_FLAG_FLUSH_FORCED.0 == 0)?;
    if buffers::is_in_callback() {
        return Err(Error::INVALID_OPERATION);
    }
    (connection()?.table.collect)();
    hidden(buffers::hand_back)
}

pub fn finalise() -> Result {
    ENABLED.store(0, Relaxed);
    subscriber::forget();
    revise()?;
    if flush(0).is_ok() {
        buffers::forget();
    }
    Ok(())
}
