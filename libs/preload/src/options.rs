//! Which requests need `-lineinfo`.

use std::ffi::CStr;

pub const KEEP_PTX: &CStr = c"-lineinfo";

/// Each of these keeps the PTX, and NVRTC warns if it gets two.
const KEEPING: [&[u8]; 5] = [
    b"-lineinfo",
    b"--generate-line-info",
    b"-G",
    b"--device-debug",
    b"-g",
];

/// Whether the options ask for a cubin that would not keep its PTX.
pub fn would_lose_ptx(options: &[&CStr]) -> bool {
    let words = || options.iter().map(|option| option.to_bytes().trim_ascii());
    // The target follows `-arch=` or `--gpu-architecture=`, or is a word of its own.
    let is_real_target = |word: &[u8]| {
        let value = word.rsplit(|byte| b"= ".contains(byte)).next();
        value.is_some_and(|value| value.starts_with(b"sm_"))
    };
    words().any(is_real_target) && !words().any(|word| KEEPING.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_cubins_lose_their_ptx() {
        assert!(would_lose_ptx(&[c"-arch=sm_86"]));
        assert!(would_lose_ptx(&[c"--gpu-architecture", c"sm_90a", c"-O3"]));
        assert!(would_lose_ptx(&[c" --gpu-architecture sm_86 "]));
        assert!(!would_lose_ptx(&[]));
        assert!(!would_lose_ptx(&[c"-arch=compute_86"]));
        assert!(!would_lose_ptx(&[c"-arch=sm_86", c"-G"]));
        assert!(!would_lose_ptx(&[c"-lineinfo", c"-arch=sm_86"]));
    }
}
