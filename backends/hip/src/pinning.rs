//! HIP pins a copy's pageable side, and unpins it by its first page alone. Of two copies from one page, the first
//! to end could unpin the other's memory, so such copies take turns.

use backend_api::{Place, Transfer};
use parking_lot::{Condvar, Mutex};
use std::ops::Range;

/// The largest of any host.
const PAGE_BYTES: u64 = 64 << 10;

static TAKEN: Mutex<Vec<Range<u64>>> = Mutex::new(Vec::new());
static RETURNED: Condvar = Condvar::new();

/// The right to have HIP pin some pages.
pub struct Turn(Vec<Range<u64>>);

impl Turn {
    pub fn wait_for(&Transfer { from, to, extent }: &Transfer) -> Self {
        let pageable = [from, to]
            .into_iter()
            .filter(|it| it.place == Place::Pageable);
        let wanted = Vec::from_iter(pageable.map(|side| {
            let [width, rows, slices] = extent;
            let last_row = slices.saturating_sub(1) * side.slice_pitch
                + rows.saturating_sub(1) * side.row_pitch;
            side.address / PAGE_BYTES..(side.address + last_row + width) / PAGE_BYTES + 1
        }));
        let is_wanted = |other: &Range<u64>| {
            wanted
                .iter()
                .any(|it| it.start < other.end && other.start < it.end)
        };
        let mut taken = TAKEN.lock();
        RETURNED.wait_while(&mut taken, |taken| taken.iter().any(is_wanted));
        taken.extend_from_slice(&wanted);
        Self(wanted)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        TAKEN.lock().retain(|pages| !self.0.contains(pages));
        RETURNED.notify_all();
    }
}
