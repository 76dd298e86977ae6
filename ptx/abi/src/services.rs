//! The block of device memory through which kernels print, fail and allocate.
//!
//! Each context has one, zeroed when it is made. Its fields are little-endian `u64`, at the offsets
//! below.

/// The size of the block.
pub const BYTES: usize = 72;

/// The device address of a `u32` that the host can read while kernels run, such as pinned memory. A
/// thread that fails stores a [`Fault`] there and ends. It needs no hardware trap, which would make
/// some versions of HIP end the process. Threads that wait give up once it is not 0.
pub const STATUS: usize = 0;
/// The device address of the output buffer, aligned to 8. It is zero beyond its records.
pub const OUTPUT: usize = 8;
/// The output buffer's size.
pub const OUTPUT_CAPACITY: usize = 16;
/// Where one of the latest records ends, or 0 if there is none. The driver reads the records when no
/// kernel that prints is running, then clears them and this.
pub const OUTPUT_USED: usize = 24;
/// The device address of the heap for `malloc`: zeroed memory, aligned to 256.
pub const HEAP: usize = 32;
/// The heap's size.
pub const HEAP_BYTES: usize = 40;
/// The address of a `u64` that counts the bytes of all records so far. It lies in the device's own
/// memory, since the bus may carry no atomics. A record that does not fit is dropped, and not counted.
pub const OUTPUT_COUNTER: usize = 48;
/// What that counter held when the output buffer was last empty.
pub const OUTPUT_ORIGIN: usize = 56;
/// A `u32` that says which instruction was a [`Fault::IllegalInstruction`].
pub const FAULT_MARK: usize = 64;

/// Why a thread stopped. The values are CUDA's error numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[repr(u32)]
pub enum Fault {
    IllegalAddress = 700,
    Assert = 710,
    StackOverflow = 714,
    IllegalInstruction = 715,
    MisalignedAddress = 716,
    /// An indirect call to something that is not a function of that type.
    InvalidPc = 718,
    Trap = 719,
}

impl Fault {
    /// A number that names no other fault counts as a trap.
    pub fn from_code(code: u32) -> Self {
        use Fault::*;
        let others = [
            IllegalAddress,
            Assert,
            StackOverflow,
            IllegalInstruction,
            MisalignedAddress,
            InvalidPc,
        ];
        let named = others.into_iter().find(|&fault| fault as u32 == code);
        named.unwrap_or(Trap)
    }
}

/// The output buffer holds one record after another. A record starts with a `u32` size, which counts
/// the whole record and is a multiple of 8, and a `u32` kind. Items follow. A number takes 8 bytes;
/// of an `int`, only the low 4 count. A string is its bytes and a NUL, padded to a multiple of 8.
pub mod record {
    /// The format string, then an item for each `*` and each conversion but `%%`: a string for `%s`
    /// (a null pointer gives `(null)`), else a number.
    pub const PRINTF: u32 = 1;
    /// Seven numbers (the line, the block's x, y and z, the thread's x, y and z), then three strings
    /// (the file, the function, the condition).
    pub const ASSERT: u32 = 2;
}
