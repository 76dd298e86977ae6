//! The clock of records: nanoseconds since 1970, or whatever the program's own function counts.
//!
//! The driver's times are converted by the line through two readings of both clocks, one before and one after.

use crate::api::Out;
use crate::session::{self, Connection};
use crate::types::CUpti_TimestampCallbackFunc as Source;
use crate::{Result, status};
use parking_lot::{Mutex, RwLock};
use std::time::UNIX_EPOCH;

static SOURCE: RwLock<Source> = RwLock::new(None);
static READINGS: Mutex<Option<[Reading; 2]>> = Mutex::new(None);

#[derive(Clone, Copy)]
struct Reading {
    driver: u64,
    own: u64,
}

impl Reading {
    /// The best of a few, since the thread may be stopped between the two clocks.
    fn take(connection: &Connection) -> Self {
        let once = |_| {
            let (before, own, after) = ((connection.table.now)(), now(), (connection.table.now)());
            let driver = before.midpoint(after);
            (after - before, Self { driver, own })
        };
        let [first, others @ ..] = [0; 3].map(once);
        let better =
            |best: (u64, Self), next: (u64, Self)| if next.0 < best.0 { next } else { best };
        others.into_iter().fold(first, better).1
    }
}

pub fn now() -> u64 {
    let source = *SOURCE.read();
    match source {
        // SAFETY: the program gave this function, which takes nothing.
        Some(source) => unsafe { source() },
        None => UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64,
    }
}

pub fn read(time: Out<u64>) -> Result {
    time.set(now())
}

pub fn register(source: Source) -> Result {
    status::require(source.is_some())?;
    let connection = session::connection()?;
    *SOURCE.write() = source;
    *READINGS.lock() = Some([Reading::take(connection); 2]);
    Ok(())
}

/// Comes before any work is recorded.
pub fn start(connection: &Connection) {
    (READINGS.lock()).get_or_insert_with(|| [Reading::take(connection); 2]);
}

/// A past time of the driver's.
pub fn convert(time: u64) -> u64 {
    let mut readings = READINGS.lock();
    let (Some([first, last]), Ok(connection)) = (&mut *readings, session::connection()) else {
        return 0;
    };
    if time > last.driver || first.driver == last.driver {
        *last = Reading::take(connection);
    }
    let between = |from: u64, to: u64| i128::from(to) - i128::from(from);
    let scaled = between(last.driver, time) * between(first.own, last.own);
    (i128::from(last.own) + scaled / between(first.driver, last.driver).max(1)) as u64
}
