//! Is preloaded before Mesa's stand-in for `amdgpu`, and makes its GPU run: RADV's command buffers are interpreted, and
//! its machine code goes to the emulator. `ZLUDA_SIM_TARGET` names the GPU.
//!
//! A submission runs to its end within the call, so a kernel can't wait for the host or for another stream.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod commands;
mod dispatch;
mod memory;

use libc::{c_int, c_ulong};

// The requests of Linux's `amdgpu_drm.h`, by their low 16 bits.
const MAP_OFFSET: c_ulong = 0xc008_6441;
const CREATE: u16 = 0x6440;
const SUBMIT: u16 = 0x6444;
const INFORM: u16 = 0x6445;
const MAP_ON_DEVICE: u16 = 0x6448;
const IMPORT: u16 = 0x6451;

fn stop(why: impl std::fmt::Display) -> ! {
    eprintln!("simulator: {why}");
    std::process::abort()
}

/// # Safety
/// A `T` is there.
unsafe fn read<T>(address: u64) -> T {
    // SAFETY: the caller's promise.
    unsafe { (address as *const T).read_unaligned() }
}

/// # Safety
/// There is room for a `T`.
unsafe fn write<T>(address: u64, value: T) {
    // SAFETY: the caller's promise.
    unsafe { (address as *mut T).write_unaligned(value) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: u64) -> c_int {
    // SAFETY: a request's number tells its structure.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"ioctl".as_ptr());
        let next: unsafe extern "C" fn(c_int, c_ulong, u64) -> c_int = std::mem::transmute(next);
        match request as u16 {
            CREATE => write(
                argument,
                read::<u64>(argument).next_multiple_of(sim_amdgpu::PAGE_BYTES),
            ),
            SUBMIT => submit(argument),
            MAP_ON_DEVICE => memory::change(file, argument, |handle| {
                let mut offset = u64::from(handle);
                next(file, MAP_OFFSET, &raw mut offset as u64);
                offset
            }),
            // The emulator's addresses are the host's, and the program's pages can't have a second one.
            IMPORT => {
                *libc::__errno_location() = libc::EPERM;
                return -1;
            }
            _ => {}
        }
        let result = next(file, request, argument);
        if request as u16 == INFORM {
            memory::offer_addresses(argument);
        }
        result
    }
}

/// # Safety
/// The argument is a `drm_amdgpu_cs_in`.
unsafe fn submit(argument: u64) {
    const COMMANDS: u32 = 1;
    let mut processor = commands::Processor::default();
    // SAFETY: the caller's promise. Command buffers lie in memory that is mapped on the device.
    unsafe {
        for index in 0..read::<u32>(argument + 8) {
            let chunk: u64 = read(read::<u64>(argument + 16) + 8 * u64::from(index));
            if read::<u32>(chunk) == COMMANDS {
                let buffer: u64 = read(chunk + 8);
                processor.run(read(buffer + 8), read::<u32>(buffer + 16) / 4);
            }
        }
    }
}
