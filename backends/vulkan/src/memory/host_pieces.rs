//! The host's memory behind a reservation. The driver's own mapping of it is moved to the reserved addresses.

use super::block::Pieces;
use super::buffer::{Storage, memory_type};
use super::host::Claim;
use super::remap::Moved;
use super::space::Space;
use backend_api::{Error, Physical, Result};
use std::ops::Range;
use std::sync::Arc;

pub struct HostPieces {
    pub pieces: Arc<Pieces>,
    /// Where the driver has mapped each.
    homes: Vec<u64>,
}

/// The pieces as the host sees them at a mapping's addresses.
pub struct View {
    moved: Vec<Moved>,
    addresses: Range<u64>,
    /// Held if no other view can be made meanwhile.
    only_one_of: Option<Arc<Pieces>>,
}

impl HostPieces {
    pub fn are_possible(space: &Space) -> bool {
        Pieces::needs(space)
            .is_ok_and(|it| memory_type(space.gpu, it.memory_type_bits, true).is_ok())
    }

    pub fn new(space: &Space, bytes: u64) -> Result<Self> {
        let heaps = space.gpu.support.memory.memory_heaps_as_slice();
        if heaps.iter().all(|heap| heap.size < bytes) {
            return Err(Error::OutOfMemory);
        }
        let pieces = Pieces::made_by(space, bytes, |it| Storage::allocate(space.gpu, it, true))?;
        Ok(Self {
            homes: pieces
                .pieces
                .iter()
                .map(Storage::map)
                .collect::<Result<_>>()?,
            pieces: Arc::new(pieces),
        })
    }

    /// # Safety
    ///
    /// The addresses must be an unused part of a claim, which outlives the view.
    pub unsafe fn show_at(&self, address: u64) -> Result<View> {
        if Arc::strong_count(&self.pieces) > 1 {
            return Err(Error::Unsupported(
                "the host's virtual memory at two addresses, with this graphics driver",
            ));
        }
        let mut view = View {
            moved: Vec::new(),
            addresses: address..address,
            only_one_of: None,
        };
        for (piece, &home) in self.pieces.pieces.iter().zip(&self.homes) {
            // SAFETY: the caller's promise, and the mapping is at home.
            let moved = unsafe { Moved::onto(view.addresses.end, home, piece.bytes) };
            // The mapping may be gone, so the driver must never free it.
            let moved = moved.inspect_err(|_| std::mem::forget(self.pieces.clone()))?;
            if moved.has_left_home() {
                view.only_one_of = Some(self.pieces.clone());
            }
            view.addresses.end += piece.bytes;
            view.moved.push(moved);
        }
        Ok(view)
    }
}

impl Physical for HostPieces {
    fn bytes(&self) -> u64 {
        self.pieces.bytes()
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.moved.clear();
        // The hole belongs to the reservation's claim again.
        std::mem::forget(Claim::new(self.addresses.start, self.addresses.end));
    }
}
