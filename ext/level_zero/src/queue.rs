use crate::error::is_ready;
use crate::handle::{call, output, owns, tagged};
use crate::sys::*;
use crate::{CommandList, Context, Device, Result};
use std::marker::PhantomData;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
}

pub(crate) fn describe(device: Device, priority: Priority) -> Result<ze_command_queue_desc_t> {
    use ze_command_queue_priority_t as Level;
    Ok(tagged!(
        ze_command_queue_desc_t,
        ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
        ordinal: device.compute_group()?.0,
        mode: ze_command_queue_mode_t::ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        priority: match priority {
            Priority::Low => Level::ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW,
            Priority::Normal => Level::ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
            Priority::High => Level::ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH,
        },
    ))
}

/// Runs command lists. One thread uses it at a time.
#[derive(Debug)]
pub struct Queue<'c> {
    raw: ze_command_queue_handle_t,
    borrows: PhantomData<(&'c Context, std::cell::Cell<()>)>,
}
owns!(Queue<'_>, ze_command_queue_handle_t, zeCommandQueueDestroy);

impl<'c> Queue<'c> {
    pub fn new(context: &'c Context, device: Device, priority: Priority) -> Result<Self> {
        let description = describe(device, priority)?;
        // SAFETY: the context outlives the new handle, which is ours.
        unsafe {
            output(|raw| {
                call!(zeCommandQueueCreate(
                    context.as_ffi(),
                    device.as_ffi(),
                    &description,
                    raw
                ))
            })
            .map(|raw| Self::from_ffi(raw))
        }
    }

    /// Starts the list, which is of the same context and device.
    ///
    /// # Safety
    /// The list's kernels keep to memory that is theirs to use. Until the guard has waited, the
    /// host reads no buffer that the list writes, and the guard is not leaked.
    pub unsafe fn execute<'a>(&'a self, list: CommandList<'a>) -> Result<FenceGuard<'a>> {
        let description = tagged!(ze_fence_desc_t, ZE_STRUCTURE_TYPE_FENCE_DESC);
        // SAFETY: the guard keeps the list, and borrows the queue, until the fence is passed.
        unsafe {
            let raw = output(|raw| call!(zeFenceCreate(self.raw, &description, raw)))?;
            let fence = Fence::from_ffi(raw);
            call!(zeCommandListClose(list.as_ffi()))?;
            call!(zeCommandQueueExecuteCommandLists(
                self.raw,
                1,
                &mut list.as_ffi(),
                raw
            ))?;
            Ok(FenceGuard { fence, _list: list })
        }
    }
}

#[derive(Debug)]
struct Fence<'q> {
    raw: ze_fence_handle_t,
    borrows: PhantomData<&'q Queue<'q>>,
}
owns!(Fence<'_>, ze_fence_handle_t, zeFenceDestroy);

/// A list that is running. Dropping it waits for the end, and only then frees what the list borrows.
#[derive(Debug)]
#[must_use = "dropping it waits for the device"]
pub struct FenceGuard<'a> {
    fence: Fence<'a>,
    _list: CommandList<'a>,
}

impl FenceGuard<'_> {
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the fence is live.
        is_ready(unsafe { call!(zeFenceQueryStatus(self.as_ffi())) })
    }

    /// Waits as dropping does, and says whether the device failed.
    pub fn wait(self) -> Result<()> {
        self.synchronize()
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the fence is live.
        unsafe { call!(zeFenceHostSynchronize(self.as_ffi(), u64::MAX)) }
    }

    /// The handle, which stays this guard's.
    pub fn as_ffi(&self) -> ze_fence_handle_t {
        self.fence.as_ffi()
    }
}

impl Drop for FenceGuard<'_> {
    fn drop(&mut self) {
        // It fails only if the device is lost, and then nothing runs any more.
        let _ = self.synchronize();
    }
}
