//! Copies to and from pageable memory. They go through pinned memory, a piece at a time.

use super::VulkanQueue;
use super::movers::{Layout, address_in};
use super::transfer::layout;
use crate::memory::Allocation;
use crate::timeline::Point;
use backend_api::thread::without_signals;
use backend_api::{Error, Memory, MemoryKind, Place, Queue, Result, Side, Tile, Transfer, tiles};
use std::sync::Arc;
use std::thread;

const PIECE: u64 = 2 << 20;
/// A smaller piece joins a batch like a launch.
const SMALL_PIECE: u64 = 64 << 10;
/// How many larger ones may be on their way to the device.
const MOST_STAGED: usize = 8;
/// One core copies more slowly than the bus, so a large transfer gets a thread for each so many bytes.
const BYTES_PER_THREAD: u64 = 8 << 20;
const MOST_THREADS: u64 = 4;

/// A tile's place in a side.
fn part(side: &Side, tile: &Tile) -> Layout {
    let start = address_in(layout(side), tile.origin);
    [start, side.row_pitch, side.slice_pitch]
}

fn dense(address: u64, [width, rows, _]: [u64; 3]) -> Layout {
    [address, width, width * rows]
}

/// # Safety
///
/// The host must be able to read one box and write the other.
unsafe fn copy_on_host(from: Layout, to: Layout, [width, rows, slices]: [u64; 3]) {
    for row in (0..slices).flat_map(|z| (0..rows).map(move |y| [0, y, z])) {
        let (from, to) = (address_in(from, row), address_in(to, row));
        // SAFETY: the caller's promise.
        unsafe { std::ptr::copy(from as *const u8, to as *mut u8, width as usize) };
    }
}

type Pieces<'a> = &'a mut dyn Iterator<Item = Tile>;

/// Deals a transfer's pieces out to this thread and to some others.
fn share_out(transfer: &Transfer, copy: impl Fn(Pieces<'_>) -> Result<()> + Sync) -> Result<()> {
    let mut pieces = tiles(transfer.extent, PIECE, PIECE);
    let wanted = MOST_THREADS.min(transfer.bytes() / BYTES_PER_THREAD) as usize;
    if wanted < 2 {
        return copy(&mut pieces);
    }
    let threads = wanted.min(thread::available_parallelism().map_or(1, usize::from));
    let pieces = parking_lot::Mutex::new(pieces);
    let work = || copy(&mut std::iter::from_fn(|| pieces.lock().next()));
    thread::scope(|scope| {
        // A thread that can't be started leaves its share to the others.
        let start = |_| without_signals(|| thread::Builder::new().spawn_scoped(scope, work)).ok();
        let others = Vec::from_iter((1..threads).filter_map(start));
        let panicked = |_| Err(Error::Failed("a copying thread panicked".into()));
        let results = others
            .into_iter()
            .map(|it| it.join().unwrap_or_else(panicked));
        let own = work();
        results.chain([own]).collect()
    })
}

impl VulkanQueue {
    pub(super) fn add_transfer(&self, transfer: &Transfer) -> Result<()> {
        let Transfer { from, to, extent } = transfer;
        let is_pageable = [from, to].map(|side| side.place == Place::Pageable);
        // To the driver, memory that a pool got back looks like the program's own.
        let is_freed = |side: &Side| {
            side.place == Place::Pageable && self.shared.space.locate(side.address).is_some()
        };
        match is_pageable {
            _ if is_freed(from) || is_freed(to) => Err(Error::InvalidValue),
            [false, false] => self.encoder().transfer(transfer),
            [true, false] => share_out(transfer, |pieces| self.upload(transfer, pieces)),
            [false, true] => share_out(transfer, |pieces| self.download(transfer, pieces)),
            [true, true] => {
                self.synchronize()?;
                // SAFETY: the program vouches for its own memory.
                unsafe { copy_on_host(layout(from), layout(to), *extent) };
                Ok(())
            }
        }
    }

    fn upload(&self, Transfer { from, to, .. }: &Transfer, pieces: Pieces<'_>) -> Result<()> {
        for tile in pieces {
            let piece = Arc::new(self.shared.allocate(MemoryKind::Pinned, tile.volume())?);
            let staged = dense(piece.address(), tile.extent);
            // SAFETY: the program vouches for its memory, and the piece is large enough.
            unsafe { copy_on_host(part(from, &tile), staged, tile.extent) };
            self.encoder().copy(staged, part(to, &tile), tile.extent)?;
            self.line.keep(piece);
            if tile.volume() > SMALL_PIECE {
                let end = self.line.end()?;
                let mut staged = self.staged.lock();
                staged.push_back(end);
                let oldest = (staged.len() > MOST_STAGED).then(|| staged.pop_front());
                drop(staged);
                oldest.flatten().map_or(Ok(()), |point| point.wait())?;
            }
        }
        Ok(())
    }

    fn download(&self, Transfer { from, to, .. }: &Transfer, pieces: Pieces<'_>) -> Result<()> {
        let deliver = |(tile, piece, end): (Tile, Arc<Allocation>, Point)| {
            self.line.wait_for(&end)?;
            let staged = dense(piece.address(), tile.extent);
            // SAFETY: the program vouches for its memory, and the piece holds the tile.
            unsafe { copy_on_host(staged, part(to, &tile), tile.extent) };
            Ok(())
        };
        // The device fills one piece while the host empties the one before.
        let mut previous = None;
        for tile in pieces {
            let piece = Arc::new(self.shared.allocate(MemoryKind::Pinned, tile.volume())?);
            let staged = dense(piece.address(), tile.extent);
            self.encoder()
                .copy(part(from, &tile), staged, tile.extent)?;
            self.line.keep(piece.clone());
            let started = (tile, piece, self.line.end()?);
            previous.replace(started).map_or(Ok(()), deliver)?;
        }
        previous.map_or(Ok(()), deliver)
    }
}
