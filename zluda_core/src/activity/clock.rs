//! Places a device's timestamps on the host's clock.
//!
//! A back end gives only the time between two events, and waiting for one to learn its time would hold up
//! the program. So each is placed by its distance from the last, and moved as far as it takes to agree with
//! what the host has seen. Work that came to an idle device pins the two clocks together within microseconds.

use std::ops::RangeInclusive;

/// A device's time is shortened by this part, which is more than two clocks drift apart. So it never gets
/// ahead of the host's, which only sets it forward.
const SLACK_DIVISOR: i64 = 10_000;

/// When a piece of work started and ended.
///
/// - `last_start`: when the work before it started, and how much later this did by the device's clock.
/// - `ready`: when the device had been given it, and its stream was free.
/// - `ended`: between the last look that found it unfinished and the first that did not.
pub(super) fn place(
    last_start: Option<(u64, i64)>,
    duration: u64,
    ready: u64,
    ended: RangeInclusive<u64>,
) -> [u64; 2] {
    let shortened = |time: i64| time - time / SLACK_DIVISOR;
    let duration = shortened(duration as i64) as u64;
    let by_device = |(time, distance): (u64, i64)| time.saturating_add_signed(shortened(distance));
    let latest = ended.end().saturating_sub(duration);
    let earliest = ready.max(ended.start().saturating_sub(duration));
    let start = last_start.map_or(0, by_device).min(latest).max(earliest);
    [start, start + duration]
}

#[test]
fn the_hosts_observations_bound_the_devices_times() {
    assert_eq!(place(None, 50, 100, 0..=900), [100, 150]);
    assert_eq!(place(None, 50, 100, 700..=900), [650, 700]);
    assert_eq!(place(Some((100, 300)), 50, 120, 0..=900), [400, 450]);
    assert_eq!(place(Some((400, -200)), 50, 120, 0..=900), [200, 250]);
    assert_eq!(place(Some((100, 10)), 50, 120, 0..=900), [120, 170]);
    assert_eq!(place(Some((100, 5000)), 50, 120, 0..=900), [850, 900]);
}
