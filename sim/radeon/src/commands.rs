//! The packets of a compute queue. Each runs to its end before the next, so those that wait or flush do nothing.

use crate::dispatch::{self, CLOCK_HZ, Registers};
use crate::{read, stop, write};

const NOTHING: u32 = 0x10;
const DISPATCH: u32 = 0x15;
const WRITE_DATA: u32 = 0x37;
const WAIT_FOR_MEMORY: u32 = 0x3c;
const CALL: u32 = 0x3f;
const COPY_DATA: u32 = 0x40;
const EVENT: u32 = 0x46;
const RELEASE: u32 = 0x49;
const TRANSFER: u32 = 0x50;
const ACQUIRE: u32 = 0x58;
const SET_REGISTERS: u32 = 0x76;
const SET_OTHER_REGISTERS: u32 = 0x79;
const SET_REGISTERS_BY_INDEX: u32 = 0x9b;
const SET_REGISTER_PAIRS: u32 = 0xba;
/// A `NOTHING` with this count has no body.
const BARE: u32 = 0x3fff;

#[derive(Default)]
pub struct Processor {
    registers: Registers,
}

fn joined(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

fn ticks() -> u64 {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    (now.as_nanos() / u128::from(1_000_000_000 / CLOCK_HZ)) as u64
}

impl Processor {
    /// # Safety
    /// The buffer, and all that it names, is mapped.
    pub unsafe fn run(&mut self, address: u64, words: u32) {
        // SAFETY: the caller's promise.
        let mut rest = unsafe { std::slice::from_raw_parts(address as *const u32, words as usize) };
        while let Some((&header, after)) = rest.split_first() {
            let count = header >> 16 & 0x3fff;
            let (body, after) = after.split_at(if count == BARE { 0 } else { count as usize + 1 });
            // SAFETY: as above.
            unsafe { self.packet(header >> 8 & 0xff, body) };
            rest = after;
        }
    }

    /// # Safety
    /// All that it names is mapped.
    unsafe fn packet(&mut self, kind: u32, body: &[u32]) {
        // SAFETY: the caller's promise.
        unsafe {
            match (kind, body) {
                (NOTHING | WAIT_FOR_MEMORY | EVENT | ACQUIRE | SET_OTHER_REGISTERS, _) => {}
                (SET_REGISTERS | SET_REGISTERS_BY_INDEX, [first, values @ ..]) => self
                    .registers
                    .extend((first & 0xffff..).zip(values.iter().copied())),
                (SET_REGISTER_PAIRS, _) => self
                    .registers
                    .extend(body.chunks(2).map(|it| (it[0], it[1]))),
                (DISPATCH, &[x, y, z, flags]) => dispatch::run(&self.registers, [x, y, z], flags),
                (CALL, &[low, high, size]) => self.run(joined(low, high), size & 0xf_ffff),
                (WRITE_DATA, &[_, low, high, ref values @ ..]) => {
                    let places = (joined(low, high)..).step_by(4);
                    places.zip(values).for_each(|(at, &value)| write(at, value));
                }
                (COPY_DATA, &[control, low, high, to_low, to_high]) => {
                    let value = match control & 0xf {
                        5 => joined(low, high),
                        9 => ticks(),
                        _ => read(joined(low, high)),
                    };
                    store(joined(to_low, to_high), value, control & 1 << 16 != 0)
                }
                (RELEASE, &[_, control, to_low, to_high, low, high, ..]) => match control >> 29 {
                    0 => {}
                    3 => store(joined(to_low, to_high), ticks(), true),
                    size => store(joined(to_low, to_high), joined(low, high), size == 2),
                },
                (TRANSFER, &[control, low, high, to_low, to_high, size]) => {
                    let (to, bytes) = (joined(to_low, to_high), (size & 0x3ff_ffff) as usize);
                    // Only a prefetch has no destination.
                    match (control >> 20 & 3, control >> 29 & 3) {
                        _ if bytes == 0 => {}
                        (2, _) => {}
                        (_, 2) => {
                            std::slice::from_raw_parts_mut(to as *mut u32, bytes / 4).fill(low)
                        }
                        _ => std::ptr::copy(joined(low, high) as *const u8, to as *mut u8, bytes),
                    }
                }
                _ => stop(format!("not emulated: packet {kind:#x} with {body:x?}")),
            }
        }
    }
}

/// # Safety
/// The address is mapped.
unsafe fn store(address: u64, value: u64, is_wide: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        match is_wide {
            true => write(address, value),
            false => write(address, value as u32),
        }
    }
}
