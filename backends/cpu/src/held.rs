//! Holds back a grid's [last stores](LastStores) until all of its blocks have run, if a large GPU would
//! run them all at once and its output may lie over its input.

use crate::guard::Guard;
use backend_api::{Error, Launch, Result};
use parking_lot::Mutex;
use ptx_abi::cpu::{HeldStore, LastStores, Log, Run};

/// About as many threads as the largest GPUs run at once.
const RESIDENT_THREADS: u64 = 1 << 18;
/// Nothing tells how long an array is, so each is taken to have a word for each thread.
const BYTES_PER_THREAD: u64 = 4;

pub struct HeldStores {
    /// The most that one block makes.
    per_block: u64,
    /// The blocks that have not run, and the stores of the others.
    state: Mutex<(u64, Vec<HeldStore>)>,
}

impl HeldStores {
    pub fn if_needed(last: &LastStores, launch: &Launch<'_>, blocks: u64) -> Option<Self> {
        let block_threads = u64::from(launch.block.iter().product::<u32>());
        let threads = blocks.saturating_mul(block_threads);
        if last.count == 0 || blocks == 1 || threads > RESIDENT_THREADS {
            return None;
        }
        let pointers = |roots: u64| {
            let words = launch.arguments.as_chunks().0.iter().zip(0..);
            let chosen = words.filter(move |(_, index)| roots & LastStores::root(8 * index) != 0);
            chosen.map(|(word, _)| u64::from_ne_bytes(*word))
        };
        let overlaps = |output: u64| {
            let is_near = |input: u64| input.abs_diff(output) < BYTES_PER_THREAD * threads;
            // Smaller numbers are sizes and offsets.
            output > u32::MAX.into() && pointers(last.read).any(is_near)
        };
        pointers(last.written).any(overlaps).then(|| Self {
            per_block: block_threads * last.count,
            state: Mutex::new((blocks, Vec::new())),
        })
    }

    pub fn log_bytes(&self, blocks: u64) -> u64 {
        size_of::<Log>() as u64 + blocks * self.per_block * size_of::<HeldStore>() as u64
    }

    /// Lets `run` fill a log for some blocks, and makes all the stores if those were the last.
    ///
    /// # Safety
    ///
    /// `log` must be the caller's own, with room for [`log_bytes`](Self::log_bytes).
    pub unsafe fn collect(
        &self,
        blocks: u64,
        log: *mut Log,
        guard: &Guard,
        run: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { log.write(Log { count: 0 }) };
        run()?;
        // SAFETY: the kernel has written so many entries after the header.
        let own = unsafe { std::slice::from_raw_parts(log.add(1).cast(), (*log).count as usize) };
        let (left, all) = &mut *self.state.lock();
        all.extend_from_slice(own);
        *left -= blocks;
        if *left > 0 {
            return Ok(());
        }
        let (range, none) = (all.as_ptr_range(), std::ptr::null());
        let args = [none, range.start.cast(), range.end.cast(), none, none];
        // SAFETY: these are the arguments that `make_stores` takes.
        unsafe { guard.call(make_stores, &args) }.map_err(Error::Fault)
    }
}

kernel_fn! {
    /// It runs as a kernel does, so that a bad address is the kernel's fault.
    unsafe fn make_stores(
        _: *const Run,
        start: *const u8,
        end: *mut u8,
        _: *mut u8,
        _: *mut u8,
    ) {
        let mut next = start.cast::<HeldStore>();
        while next < end.cast() {
            // SAFETY: the range holds entries, and their addresses are the ones that the kernel stored to.
            unsafe {
                let HeldStore {
                    address,
                    bits,
                    bytes,
                } = *next;
                match bytes {
                    1 => (address as *mut u8).write(bits as u8),
                    2 => (address as *mut u16).write_unaligned(bits as u16),
                    4 => (address as *mut u32).write_unaligned(bits as u32),
                    _ => (address as *mut u64).write_unaligned(bits),
                }
                next = next.add(1);
            }
        }
    }
}
