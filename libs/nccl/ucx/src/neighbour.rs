//! Watches a rank's process on this machine. Over shared memory, UCX misses a death until the parent has reaped it.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

/// What tells where a process's ID means something, and that ID.
pub type Identity = [u8; 12];

pub struct Neighbour(OwnedFd);

fn namespace() -> Option<[u8; 8]> {
    let mut hasher = DefaultHasher::new();
    fs::read("/proc/sys/kernel/random/boot_id")
        .ok()?
        .hash(&mut hasher);
    fs::read_link("/proc/self/ns/pid").ok()?.hash(&mut hasher);
    Some(hasher.finish().to_le_bytes())
}

pub fn own_identity() -> Vec<u8> {
    [
        &namespace().unwrap_or_default()[..],
        &std::process::id().to_le_bytes(),
    ]
    .concat()
}

impl Neighbour {
    pub fn find(identity: &Identity) -> Option<Self> {
        let id = u32::from_le_bytes(*identity.strip_prefix(&namespace()?)?.first_chunk()?);
        // SAFETY: it gives a new descriptor, or fails.
        unsafe {
            let descriptor = libc::syscall(libc::SYS_pidfd_open, id, 0);
            (descriptor >= 0).then(|| Self(OwnedFd::from_raw_fd(descriptor as i32)))
        }
    }

    pub fn has_ended(&self) -> bool {
        let mut entry = libc::pollfd {
            fd: self.0.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        // SAFETY: the list has one entry.
        unsafe { libc::poll(&raw mut entry, 1, 0) == 1 }
    }
}
