use crate::Result;
use std::any::Any;
use std::sync::Arc;

/// A loaded kernel. Dropping it may wait for the whole device.
pub trait Kernel: Any + Send + Sync {
    fn resources(&self) -> KernelResources;

    /// How many blocks one multiprocessor runs at once, as far as this kernel's registers and the
    /// device allow. `shared_bytes` is static and dynamic together. Both arguments are within the
    /// limits. This many blocks on each multiprocessor must fit a cooperative launch.
    fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> u32;

    /// Called when the driver delays a launch, so that an error still reaches the call that caused it.
    fn prepare(&self, _launch: &Launch<'_>) -> Result<()> {
        Ok(())
    }

    /// With [`crate::Abilities::drafts`]: from now on, tells `to` the time of each piece of its work.
    fn report_time(&self, _to: TimeReport) {}

    /// With the same ability: how many of its launches have not finished.
    fn waiting_launches(&self) -> usize {
        0
    }
}

pub type TimeReport = Box<dyn Fn(std::time::Duration) + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelResources {
    /// The 32-bit registers of one thread.
    pub registers: u32,
    /// The local memory of one thread, spills included.
    pub local_bytes: u32,
    pub max_threads: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch<'a> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// A block's static and dynamic shared memory, but no more than `KernelInfo::fast_shared_bytes`.
    pub shared_bytes: u32,
    /// The context's stack limit for a thread, which matters if `KernelInfo::dynamic_stack` is set.
    pub stack_bytes: u32,
    /// All blocks must run at once.
    pub cooperative: bool,
    /// The whole argument block, hidden arguments included, at any alignment.
    pub arguments: &'a [u8],
}

/// A launch that can be kept for later.
#[derive(Clone)]
pub struct OwnedLaunch {
    pub kernel: Arc<dyn Kernel>,
    bare: Launch<'static>,
    arguments: Vec<u8>,
}

impl OwnedLaunch {
    pub fn new(kernel: Arc<dyn Kernel>, launch: &Launch<'_>) -> Self {
        Self {
            kernel,
            bare: Launch {
                arguments: &[],
                ..*launch
            },
            arguments: launch.arguments.to_vec(),
        }
    }

    pub fn get(&self) -> Launch<'_> {
        Launch {
            arguments: &self.arguments,
            ..self.bare
        }
    }
}

impl PartialEq for OwnedLaunch {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.kernel, &other.kernel) && self.get() == other.get()
    }
}
