//! Is preloaded before Mesa's stand-ins for `amdgpu` and `asahi`, and mends four ways in which they differ from Linux.
//!
//! - They have only 4 GiB in all. Large buffers, which only an emulator would map, are made small here.
//! - They map memory anywhere, whatever address is asked for.
//! - They import any pages, where `amdgpu` takes only anonymous ones.
//! - They leave the value of a semaphore unwritten. Here it is past every submission, as those end at once.
#![cfg(target_os = "linux")]

use libc::{c_int, c_ulong, c_void, off_t};
use std::ffi::CStr;

/// With the size of each request's structure, which starts with a size or with an address.
const AMDGPU_CREATE: u32 = 0xc020_6440;
const AMDGPU_IMPORT: u32 = 0xc018_6451;
const ASAHI_CREATE: u32 = 0xc018_6446;
/// Its structure has the address of the handles, that of their values, and their count.
const SYNCOBJ_QUERY: u32 = 0xc018_64cb;
const LARGE: u64 = 256 << 20;

/// # Safety
/// The function has this type.
unsafe fn next<F: Copy>(name: &CStr) -> F {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy(&libc::dlsym(libc::RTLD_NEXT, name.as_ptr())) }
}

fn is_emulated() -> bool {
    std::env::var_os("ZLUDA_SIM_TARGET").is_some()
}

/// Linux gives a mapping with no file the inode 0.
fn is_anonymous(address: u64) -> bool {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let start = |line: &str| u64::from_str_radix(line.split('-').next()?, 16).ok();
    let holder = maps
        .lines()
        .rfind(|line| start(line).is_some_and(|it| it <= address));
    holder.and_then(|line| line.split(' ').nth(4)) == Some("0")
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: *mut u64) -> c_int {
    // SAFETY: a request's number tells its structure.
    unsafe {
        match request as u32 {
            AMDGPU_CREATE | ASAHI_CREATE if *argument >= LARGE && !is_emulated() => {
                *argument = 1 << 16
            }
            AMDGPU_IMPORT if !is_anonymous(*argument) => {
                *libc::__errno_location() = libc::EPERM;
                return -1;
            }
            SYNCOBJ_QUERY => {
                let (values, count) = (*argument.add(1) as *mut i64, *argument.add(2) as u32);
                (0..count as usize).for_each(|at| values.add(at).write(i64::MAX));
                return 0;
            }
            _ => {}
        }
        next::<unsafe extern "C" fn(c_int, c_ulong, *mut u64) -> c_int>(c"ioctl")(
            file, request, argument,
        )
    }
}

type Map = unsafe extern "C" fn(*mut c_void, usize, c_int, c_int, c_int, off_t) -> *mut c_void;

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    at: *mut c_void,
    bytes: usize,
    access: c_int,
    flags: c_int,
    file: c_int,
    offset: off_t,
) -> *mut c_void {
    // SAFETY: the arguments are the caller's, who gives up what is at a fixed address.
    unsafe {
        if file < 0 || flags & libc::MAP_SHARED == 0 {
            return libc::syscall(libc::SYS_mmap, at, bytes, access, flags, file, offset) as _;
        }
        let mapped =
            next::<Map>(c"mmap64")(at, bytes, access, flags & !libc::MAP_FIXED, file, offset);
        if flags & libc::MAP_FIXED == 0 || mapped == libc::MAP_FAILED {
            return mapped;
        }
        libc::mremap(
            mapped,
            bytes,
            bytes,
            libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED,
            at,
        )
    }
}
