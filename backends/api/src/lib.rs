//! What the driver asks of a device: allocate, copy, load, launch and signal.
//!
//! CUDA's rules live above these traits. A back end gets only calls that have been checked against
//! its [`DeviceInfo`], knows nothing of contexts or default streams, and reports only what the
//! caller could not foresee.
//!
//! - Every object may be used, and dropped, from any thread. Dropping it releases it.
//! - The driver drops memory, kernels, recordings and queues only after the work that uses them has ended. It
//!   may drop an [`Event`] that queued work still refers to.
//! - Nothing in a queue waits for the host. The driver holds back what has to.
//! - Nothing is dropped when the process exits.
//! - An object is only ever given to the back end that made it, which gets its own type back with
//!   [`downcast`].
//! - Addresses are numbers. A device address need not be a host pointer, but no two live ranges, of
//!   the host or of any device, overlap unless they are the same memory.

mod alarm;
mod budget;
mod device;
mod error;
pub mod exit;
mod external;
#[cfg(target_os = "linux")]
mod handover;
mod heap;
mod host_work;
mod kernel;
#[cfg_attr(not(target_os = "linux"), path = "no_ledger.rs")]
mod ledger;
#[cfg(unix)]
mod lent_file;
mod memory;
#[cfg(windows)]
pub mod pages;
mod queue;
mod recording;
mod seams;
pub mod thread;
mod tiles;
mod time;
mod virtual_memory;
pub mod wait;

pub use alarm::Alarm;
pub use budget::{Budget, Share};
pub use device::{Abilities, Device, DeviceInfo, Limits, Neighbours, PciAddress, TextureUnit};
pub use error::{Error, Result, Unavailable};
pub use external::{ExternalMemory, ExternalSemaphore, ImageLayout, SemaphoreKind};
#[cfg(target_os = "linux")]
pub use handover::{Offer, Parcel};
pub use heap::Heap;
pub use host_work::{GpuName, HostWork, Platform};
pub use kernel::{Kernel, KernelResources, Launch, OwnedLaunch, TimeReport};
#[cfg(unix)]
pub use lent_file::LentFile;
pub use memory::{IpcHandle, Memory, MemoryKind, MemoryUsage};
pub use queue::{Event, Fill, Pageable, Place, Queue, Side, Transfer};
pub use recording::{Recording, Task, Work};
pub use seams::{Piece, Seams};
pub use tiles::{Tile, tiles};
pub use time::steady_time;
pub use virtual_memory::{Access, Physical, VirtualMemory, refuse_sharing_host_memory};
pub use wait::{Scheduled, Scheduling, Waiter};

use std::any::Any;
use std::sync::Arc;

/// The type of each back end's `open` function. It lists at least one device, the fastest first.
///
/// It is called in `cuInit`, so a back end starts no thread and opens no library before it.
pub type Open = fn() -> Result<Vec<Arc<dyn Device>>, Unavailable>;

/// A back end's own type behind one of these traits.
pub fn downcast<T: Any>(object: &dyn Any) -> Result<&T> {
    object
        .downcast_ref()
        .ok_or_else(|| Error::Failed("an object of another back end".into()))
}
