//! Where one call's work goes: its device, its stream and its scratch memory.

use crate::{Device, Result};
use cuda_types::CUstream;
use library_kernels::{Kernel, Launch};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::{ptr, slice};

const ALIGNMENT: u64 = 256;

/// Device memory that the program lends.
#[derive(Clone, Copy, Default)]
pub struct Workspace {
    address: u64,
    pub bytes: usize,
}

impl Workspace {
    /// The part of this memory that is aligned well enough.
    pub fn new(start: u64, bytes: usize) -> Self {
        match start.checked_next_multiple_of(ALIGNMENT) {
            None | Some(0) => Self::default(),
            Some(address) => Self {
                address,
                bytes: bytes.saturating_sub((address - start) as usize),
            },
        }
    }
}

pub struct Queue {
    pub device: Arc<Device>,
    pub stream: CUstream,
    workspace: Workspace,
    /// The bytes of the workspace in use, and the number of live [`Scratch`] values that use them.
    borrowed: Cell<(usize, usize)>,
}

/// Temporary device memory, valid for work that is enqueued on the stream before it is dropped.
pub struct Scratch<'a> {
    queue: &'a Queue,
    pub address: u64,
    /// `None` for a part of the workspace.
    pooled: Option<library_runtime::Scratch>,
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if self.pooled.is_none() {
            self.queue.borrowed.update(|(bytes, users)| match users {
                1 => (0, 0),
                _ => (bytes, users - 1),
            });
        }
    }
}

impl Queue {
    /// What does not fit in the workspace comes from a pool.
    pub fn new(device: Arc<Device>, stream: CUstream, workspace: Workspace) -> Self {
        Self {
            device,
            stream,
            workspace,
            borrowed: Cell::default(),
        }
    }

    pub fn scratch(&self, bytes: usize) -> Result<Scratch<'_>> {
        let bytes = bytes.max(1);
        let (
            Workspace {
                address: start,
                bytes: room,
            },
            (used, users),
        ) = (self.workspace, self.borrowed.get());
        let is_in_workspace = bytes <= room.saturating_sub(used);
        let (address, pooled) = if is_in_workspace {
            let end = (used + bytes).next_multiple_of(ALIGNMENT as usize);
            self.borrowed.set((end, users + 1));
            (start + used as u64, None)
        } else {
            let Device {
                driver, ordinal, ..
            } = *self.device;
            let pooled = library_runtime::Scratch::new(driver, ordinal, self.stream, bytes)?;
            (pooled.address, Some(pooled))
        };
        Ok(Scratch {
            queue: self,
            address,
            pooled,
        })
    }

    /// Copies host or device memory into scratch memory, in stream order.
    pub fn device_copy(&self, address: u64, bytes: usize) -> Result<Scratch<'_>> {
        let (copy, stream) = (self.scratch(bytes)?, self.stream);
        // SAFETY: the program vouches for the source.
        unsafe {
            self.device
                .driver
                .cuMemcpyAsync(copy.address, address, bytes, stream)
        }?;
        Ok(copy)
    }

    pub fn launch<K: Kernel>(&self, launch: &Launch<K>) -> Result {
        let ((function, fields), block) =
            (self.device.load(&launch.kernel)?, launch.kernel.block());
        // SAFETY: these are the value's own bytes, of which any may be padding.
        let arguments: &[MaybeUninit<u8>] = unsafe {
            slice::from_raw_parts(
                ptr::from_ref(&launch.arguments).cast(),
                size_of::<K::Arguments>(),
            )
        };
        let mut parameter = Vec::with_capacity(arguments.len());
        fields
            .iter()
            .for_each(|field| parameter.extend_from_slice(&arguments[field.clone()]));
        // A kernel that reads nothing still takes a byte.
        parameter.push(MaybeUninit::uninit());
        let parameters = [parameter.as_ptr().cast()];
        // SAFETY: that is the kernel's only parameter.
        Ok(unsafe {
            self.device
                .driver
                .launch(function, launch.grid, block, self.stream, &parameters)
        }?)
    }
}
