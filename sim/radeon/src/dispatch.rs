//! Turns the registers of a dispatch into the descriptor that the emulator starts kernels from.

use crate::memory::{self, PAGES};
use crate::{stop, write};
use parking_lot::Mutex;
use sim_amdgpu::{Code, Descriptor, Disassembler, Dispatch, Target};
use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

pub type Registers = HashMap<u32, u32>;

pub const CLOCK_HZ: u64 = 100_000_000;

const THREADS: u32 = 0x207;
const PROGRAM: u32 = 0x20c;
const RESOURCES: u32 = 0x212;
const SCRATCH_SIZE: u32 = 0x218;
const USER_DATA: u32 = 0x240;

// Flags of the packet.
const HAS_PARTIAL_GROUPS: u32 = 1 << 1;
const COUNTS_THREADS: u32 = 1 << 5;
const HAS_32_LANES: u32 = 1 << 15;

/// A kernel that preloads its arguments, as the user data are passed here, starts this far into its code.
const PRELOAD_SKIP: u64 = 256;

static DISASSEMBLER: LazyLock<Arc<Disassembler>> = LazyLock::new(|| {
    let target = std::env::var("ZLUDA_SIM_TARGET")
        .ok()
        .and_then(|it| Target::named(&it));
    Arc::new(Disassembler::new(
        target.unwrap_or_else(|| stop("ZLUDA_SIM_TARGET names no GPU")),
    ))
});
static ARGUMENTS: LazyLock<Mutex<u64>> = LazyLock::new(|| Mutex::new(memory::lasting_page()));

pub fn run(registers: &Registers, size: [u32; 3], flags: u32) {
    let get = |register: u32| registers.get(&register).copied().unwrap_or(0);
    let entry = (u64::from(get(PROGRAM)) | u64::from(get(PROGRAM + 1)) << 32) << 8;
    let group = [0, 1, 2].map(|axis| get(THREADS + axis) & 0x7ff);
    let grid = [0, 1, 2].map(|axis| match get(THREADS + axis as u32) >> 16 {
        _ if flags & COUNTS_THREADS != 0 => size[axis],
        last @ 1.. if flags & HAS_PARTIAL_GROUPS != 0 => (size[axis] - 1) * group[axis] + last,
        _ => size[axis] * group[axis],
    });
    let mut words = [0; 16];
    (words[12], words[13]) = (get(RESOURCES), get(RESOURCES + 1));
    words[14] = u32::from(flags & HAS_32_LANES != 0) << 10 | 16 << 16;
    let bytes = words.map(u32::to_le_bytes);
    let descriptor = Descriptor::new(&std::array::from_fn(|at| bytes[at / 4][at % 4]));
    let (arguments, length) = (
        ARGUMENTS.lock(),
        (memory::end_of_mapping(entry) - entry) as usize,
    );
    // SAFETY: the page is ours while it is locked, and the code is mapped to the end of its buffer.
    let text = unsafe {
        write(
            *arguments,
            std::array::from_fn::<_, 16, _>(|at| get(USER_DATA + at as u32)),
        );
        std::slice::from_raw_parts(entry as *const u8, length)
    };
    let dispatch = Dispatch {
        code: &Code::new(DISASSEMBLER.clone(), text, 0..length),
        descriptor,
        descriptor_address: entry - PRELOAD_SKIP,
        grid,
        group,
        lds_bytes: (words[13] >> 15 & 0x1ff) * 512,
        scratch_bytes: (words[13] & 1) * (get(SCRATCH_SIZE) >> 12) * 256 / descriptor.lanes(),
        arguments: *arguments,
        packet: 0,
        queue: 0,
        id: 0,
        pages: &PAGES,
        gpu: 0,
        compute_units: 8,
        has_pcie_atomics: true,
        realtime_hz: CLOCK_HZ,
        warn: &|warning| eprintln!("simulator: {warning:?}"),
        cancelled: &AtomicBool::new(false),
    };
    if let Err(fault) = dispatch.run() {
        stop(format!("{fault:x?}"));
    }
}
