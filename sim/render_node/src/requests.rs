//! The requests of Linux's `drm.h` and `xe_drm.h`. Their structures are read and written by offset.

use crate::chip::fact;
use libc::{EINVAL, c_int};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const VERSION: u8 = 0x00;
const GEM_CLOSE: u8 = 0x09;
const GET_CAP: u8 = 0x0c;
const PRIME_HANDLE_TO_FD: u8 = 0x2d;
const PRIME_FD_TO_HANDLE: u8 = 0x2e;
const SYNCOBJ_CREATE: u8 = 0xbf;
const SYNCOBJ_QUERY: u8 = 0xcb;
const DEVICE_QUERY: u8 = 0x40;
const GEM_CREATE: u8 = 0x41;
const GEM_MMAP_OFFSET: u8 = 0x42;
const VM_CREATE: u8 = 0x43;
const VM_BIND: u8 = 0x45;
const EXEC_QUEUE_CREATE: u8 = 0x46;
const EXEC_QUEUE_GET_PROPERTY: u8 = 0x48;
const EXEC: u8 = 0x49;
const OBSERVATION: u8 = 0x4b;

/// Each buffer has a stretch of [`MEMORY`] of this size, by its handle.
const STRETCH: u64 = 1 << 36;
const SYSTEM_BYTES: u64 = 16 << 30;
/// That of the only buffer that the visitor has exported.
const EXPORTED_BYTES: i64 = 2 << 20;
const CLOCK_HZ: u64 = 19_200_000;

/// The file behind all buffers. Only the pages that are touched take memory.
pub static MEMORY: LazyLock<c_int> = LazyLock::new(|| empty_file(1 << 62));

fn empty_file(bytes: i64) -> c_int {
    // SAFETY: the name ends in a NUL, and the file is new.
    unsafe {
        let file = libc::memfd_create(c"render-node".as_ptr(), libc::MFD_CLOEXEC);
        libc::ftruncate(file, bytes);
        file
    }
}

/// A structure of the caller's.
#[derive(Clone, Copy)]
struct Fields(*mut u8);

impl Fields {
    fn get<T>(self, offset: usize) -> T {
        // SAFETY: `answer`'s caller vouches for the structure and what it points to.
        unsafe { self.0.add(offset).cast::<T>().read_unaligned() }
    }

    fn set<T>(self, offset: usize, value: T) {
        // SAFETY: as above.
        unsafe { self.0.add(offset).cast::<T>().write_unaligned(value) }
    }

    fn follow(self, offset: usize) -> Self {
        Self(self.get(offset))
    }

    fn fill(self, bytes: &[u8], room: usize) {
        let bytes = bytes.iter().take(room).enumerate();
        bytes.for_each(|(at, &byte)| self.set(at, byte));
    }
}

/// # Safety
/// The argument is the structure of the request with this number.
pub unsafe fn answer(request: u8, argument: *mut u8) -> Result<(), c_int> {
    static HANDLES: AtomicU32 = AtomicU32::new(1);
    let it = Fields(argument);
    let handle = || HANDLES.fetch_add(1, Relaxed);
    match request {
        VERSION => {
            it.set(0, [1_i32, 1, 0]);
            for (at, text) in [(16, "xe"), (32, "0"), (48, "stand-in")] {
                it.follow(at + 8).fill(text.as_bytes(), it.get(at));
                it.set(at, text.len());
            }
        }
        GEM_CLOSE => {
            let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
            let start = u64::from(it.get::<u32>(0)) * STRETCH;
            // SAFETY: it changes only our own file.
            unsafe { libc::fallocate(*MEMORY, mode, start as i64, STRETCH as i64) };
        }
        GET_CAP => it.set(8, 1_u64),
        // Only its size tells anything of an exported buffer.
        PRIME_HANDLE_TO_FD => it.set(8, empty_file(EXPORTED_BYTES)),
        PRIME_FD_TO_HANDLE | SYNCOBJ_CREATE => it.set(0, handle()),
        SYNCOBJ_QUERY => {
            (0..it.get::<u32>(16) as usize).for_each(|at| it.follow(8).set(8 * at, i64::MAX))
        }
        DEVICE_QUERY => query(it)?,
        GEM_CREATE => it.set(28, handle()),
        GEM_MMAP_OFFSET => it.set(16, u64::from(it.get::<u32>(8)) * STRETCH),
        VM_CREATE => it.set(12, handle()),
        VM_BIND => signal(it.follow(112), it.get(108)),
        EXEC_QUEUE_CREATE => it.set(20, handle()),
        EXEC_QUEUE_GET_PROPERTY => it.set(16, 0_u64),
        EXEC => signal(it.follow(16), it.get(12)),
        OBSERVATION => return Err(EINVAL),
        // The rest wait, signal or destroy.
        _ => {}
    }
    Ok(())
}

/// Writes the fences that lie in the process's memory. The others always count as signalled.
fn signal(syncs: Fields, count: u32) {
    const USER_FENCE: u32 = 2;
    for at in (0..count as usize).map(|index| index * 48) {
        if syncs.get::<u32>(at + 8) == USER_FENCE && is_mapped(syncs.get(at + 16)) {
            syncs.follow(at + 16).set(0, syncs.get::<u64>(at + 24));
        }
    }
}

fn is_mapped(address: usize) -> bool {
    // SAFETY: with this flag it only checks the page.
    unsafe { libc::msync((address & !0xfff) as _, 1, libc::MS_ASYNC) == 0 }
}

fn query(it: Fields) -> Result<(), c_int> {
    const ENGINE_CYCLES: u32 = 6;
    let (kind, room) = (it.get::<u32>(8), it.get::<u32>(12));
    if kind == ENGINE_CYCLES && room != 0 {
        it.follow(16).set(12, 36_u32);
        return Ok(());
    }
    let bytes: Vec<u8> = match kind {
        0 => list(&engines()),
        1 => list(&regions()),
        2 => list(&configuration()),
        3 => list(&[main_tile()]),
        4 => hardware_table(),
        5 => topology(),
        ENGINE_CYCLES => vec![0; 40],
        // The version of the firmware's interface.
        7 => words(&[0, 1 << 32, 14, 0]),
        _ => return Err(EINVAL),
    };
    it.follow(16).fill(&bytes, room as usize);
    it.set(12, bytes.len() as u32);
    Ok(())
}

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|it| it.to_le_bytes()).collect()
}

/// A count, and then the entries.
fn list<const WORDS: usize>(entries: &[[u64; WORDS]]) -> Vec<u8> {
    words(&[&[entries.len() as u64], entries.as_flattened()].concat())
}

fn engines() -> Vec<[u64; 4]> {
    let (render, copy, compute) = (0, 1, 4);
    let has_compute = fact("version") >= 1250;
    let classes = [render, copy].into_iter();
    let classes = classes.chain(has_compute.then_some(compute));
    classes.map(|class| [class, 0, 0, 0]).collect()
}

fn regions() -> Vec<[u64; 11]> {
    let region = |class: u64, page: u64, bytes, visible| {
        let kind = class | class << 16 | page << 32;
        [kind, bytes, 0, visible, 0, 0, 0, 0, 0, 0, 0]
    };
    let own = fact("memory");
    let mut regions = vec![region(0, 4 << 10, SYSTEM_BYTES, 0)];
    regions.extend((own > 0).then(|| region(1, 64 << 10, own, own)));
    regions
}

fn configuration() -> [[u64; 1]; 5] {
    let is_discrete = fact("memory") > 0;
    let alignment = if is_discrete { 64 << 10 } else { 4 << 10 };
    let id = fact("id") | fact("revision") << 16;
    let (address_bits, highest_priority) = (48, 1);
    [
        id,
        is_discrete.into(),
        alignment,
        address_bits,
        highest_priority,
    ]
    .map(|it| [it])
}

fn main_tile() -> [u64; 12] {
    let (near, far) = if fact("memory") > 0 { (2, 1) } else { (1, 0) };
    // Older chips have no register that tells their version.
    let version = Some(fact("version")).filter(|&it| it >= 1270).unwrap_or(0);
    let version = (version / 100) | (version % 100) << 16;
    [0, CLOCK_HZ << 32, near, far, version, 0, 0, 0, 0, 0, 0, 0]
}

/// Each entry is a key, a length and a value. Iris Xe has no such table.
fn hardware_table() -> Vec<u8> {
    let entries = [
        (1, fact("cores").div_ceil(4)),
        (2, fact("cores")),
        (3, fact("engines")),
        (15, fact("threads")),
        (16, 546),
        (17, 336),
        (18, 336),
        (19, 546),
        (21, 128),
        (29, 64),
        (30, 3576),
        (34, 1548),
        (36, 1548),
        (38, 1548),
        (65, 128),
        (68, 768),
        (70, fact("cores")),
        (71, fact("engines")),
        (73, 128),
    ];
    let entries = entries.into_iter().filter(|_| fact("version") >= 1250);
    let numbers = entries.flat_map(|(key, value)| [key, 1, value as u32]);
    numbers.flat_map(u32::to_le_bytes).collect()
}

fn topology() -> Vec<u8> {
    let (geometry, compute, cache_banks) = (1, 2, 3);
    let engines_kind = if fact("version") >= 2000 { 5 } else { 4 };
    let masks = [
        (geometry, fact("cores")),
        (compute, fact("cores")),
        (cache_banks, 8),
        (engines_kind, fact("engines")),
    ];
    let mask = |(kind, count): (u64, u64)| words(&[kind << 16 | 16 << 32, (1 << count) - 1, 0]);
    masks.into_iter().flat_map(mask).collect()
}
