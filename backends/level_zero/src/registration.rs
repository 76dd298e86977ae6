//! The program's own memory, made visible to kernels.
//!
//! The driver maps whole pages, each once. So a page that a registration only partly covers is
//! mapped by itself, and shared with whichever registration has another part of it.

use crate::device::Gpu;
use crate::error::OrBackend;
use crate::platform::Platform;
use backend_api::{Error, Memory, Result};
use level_zero::Buffer;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

const PAGE: u64 = 4096;

/// By their first address: the mapped pages, and how many registrations use them.
#[derive(Default)]
pub struct Imports(Mutex<HashMap<u64, (Buffer<'static, u8>, u32)>>);

pub struct Registration {
    platform: &'static Platform,
    addresses: Range<u64>,
    pieces: Vec<Range<u64>>,
}

/// The page before the first whole one, the whole ones, and the page after them.
fn pieces(Range { start, end }: Range<u64>) -> Vec<Range<u64>> {
    let [down, up] = [|at| at / PAGE * PAGE, |at: u64| at.next_multiple_of(PAGE)];
    let mut bounds = [down(start), up(start), down(end), up(end)];
    bounds.sort_unstable();
    let pieces = bounds.windows(2).map(|pair| pair[0]..pair[1]);
    pieces.filter(|piece| !piece.is_empty()).collect()
}

impl Registration {
    pub fn new(gpu: &Gpu, start: u64, bytes: u64) -> Result<Self> {
        let platform = gpu.platform;
        let mut registration = Self {
            platform,
            addresses: start..start + bytes,
            pieces: Vec::new(),
        };
        let imports = match &platform.imports {
            Some(imports) => imports,
            None if gpu.info.abilities.pageable_memory_access => return Ok(registration),
            None => {
                return Err(Error::Unsupported(
                    "registering host memory, which needs a newer driver from Intel",
                ));
            }
        };
        for piece in pieces(start..start + bytes) {
            match imports.0.lock().entry(piece.start) {
                Entry::Occupied(mut known) => known.get_mut().1 += 1,
                Entry::Vacant(place) => {
                    let bytes = (piece.end - piece.start) as usize;
                    // SAFETY: the program keeps registered memory mapped, and no other piece has these pages.
                    let pages =
                        unsafe { Buffer::import(&platform.context, piece.start as _, bytes) };
                    place.insert((pages.or_backend()?, 1));
                }
            }
            platform.seams.add(piece.start);
            platform.seams.add(piece.end);
            registration.pieces.push(piece);
        }
        Ok(registration)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let Some(imports) = &self.platform.imports else {
            return;
        };
        for piece in &self.pieces {
            self.platform.seams.remove(piece.start);
            self.platform.seams.remove(piece.end);
            if let Entry::Occupied(mut known) = imports.0.lock().entry(piece.start) {
                known.get_mut().1 -= 1;
                if known.get().1 == 0 {
                    known.remove();
                }
            }
        }
    }
}

// SAFETY: the memory is the program's own, which it keeps for as long as it is registered.
unsafe impl Memory for Registration {
    fn address(&self) -> u64 {
        self.addresses.start
    }

    fn bytes(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    fn host_address(&self) -> Option<u64> {
        Some(self.address())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partly_covered_pages_stand_alone() {
        let pages = |addresses| {
            Vec::from_iter(
                pieces(addresses)
                    .iter()
                    .map(|it| (it.start / PAGE, it.end / PAGE)),
            )
        };
        assert_eq!(pages(PAGE..4 * PAGE), [(1, 4)]);
        assert_eq!(pages(PAGE + 1..PAGE + 9), [(1, 2)]);
        assert_eq!(pages(PAGE - 1..PAGE + 1), [(0, 1), (1, 2)]);
        assert_eq!(pages(100..3 * PAGE + 1), [(0, 1), (1, 3), (3, 4)]);
    }
}
