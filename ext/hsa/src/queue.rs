use crate::query::value;
use crate::{Agent, Buffer, Error, Kernel, Result, Signal, System};
use hsa_sys::{
    hsa_error_t, hsa_fence_scope_t, hsa_kernel_dispatch_packet_t, hsa_packet_header_t,
    hsa_packet_type_t, hsa_queue_t, hsa_queue_type_t, hsa_status_t,
};
use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// How often a wait looks for an error of the queue.
const ERROR_POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Grid {
    pub groups: [u32; 3],
    pub group_size: [u16; 3],
}

/// A queue that runs one kernel at a time.
pub struct Queue<'a> {
    agent: Agent<'a>,
    queue: *mut hsa_queue_t,
    error: Box<OnceLock<hsa_error_t>>,
    done: Signal<'a>,
    /// The arguments of a kernel that has not been seen to finish.
    pending: Option<Buffer<'a>>,
}

unsafe extern "system" fn record_error(
    status: hsa_status_t,
    _: *mut hsa_queue_t,
    error: *mut c_void,
) {
    if let Err(status) = status {
        // SAFETY: this is the queue's `error`, which outlives the runtime's queue.
        unsafe { &*error.cast::<OnceLock<hsa_error_t>>() }.get_or_init(|| status);
    }
}

impl<'a> Queue<'a> {
    pub fn new(system: &'a System, agent: Agent<'a>) -> Result<Self> {
        let (done, error) = (Signal::new(system, 0)?, Box::<OnceLock<_>>::default());
        let (size, kind) = (
            agent.min_queue_size()?,
            hsa_queue_type_t::HSA_QUEUE_TYPE_SINGLE.0,
        );
        let (create, data) = (
            agent.api.hsa_queue_create?,
            (&raw const *error).cast_mut().cast(),
        );
        let queue = value(|out| {
            // SAFETY: the callback and its data belong together.
            Ok(unsafe {
                create(
                    agent.handle,
                    size,
                    kind,
                    Some(record_error),
                    data,
                    u32::MAX,
                    u32::MAX,
                    out,
                )
            })
        })?;
        Ok(Self {
            agent,
            queue,
            error,
            done,
            pending: None,
        })
    }

    /// Runs a kernel and waits for it. After an error the queue takes no more.
    ///
    /// # Safety
    /// The kernel must be right for these arguments and this grid. The memory that it uses must be
    /// neither borrowed nor freed until this succeeds, or else until the queue is dropped.
    pub unsafe fn run(
        &mut self,
        kernel: Kernel,
        grid: Grid,
        arguments: &[u8],
        timeout: Duration,
    ) -> Result<()> {
        if self.pending.is_some() {
            return Err(Error::Unsuitable(
                "an earlier kernel of this queue did not finish",
            ));
        }
        let arguments = self.with_hidden(kernel, grid, arguments)?;
        let threads = |axis: usize| {
            let threads = grid.groups[axis].checked_mul(grid.group_size[axis].into());
            threads.ok_or(Error::Unsuitable("the grid has too many threads"))
        };
        let packet = hsa_kernel_dispatch_packet_t {
            header: hsa_packet_type_t::HSA_PACKET_TYPE_INVALID.0 as u16,
            workgroup_size_x: grid.group_size[0],
            workgroup_size_y: grid.group_size[1],
            workgroup_size_z: grid.group_size[2],
            grid_size_x: threads(0)?,
            grid_size_y: threads(1)?,
            grid_size_z: threads(2)?,
            private_segment_size: kernel.private_bytes()?,
            group_segment_size: kernel.group_bytes()?,
            kernel_object: kernel.object()?,
            kernarg_address: arguments.address() as *mut c_void,
            completion_signal: self.done.handle,
            ..Default::default()
        };
        self.done.store(1)?;
        self.pending = Some(arguments);
        self.submit(packet)?;
        let start = Instant::now();
        while !self.done.wait_for(0, ERROR_POLL)? {
            if let Some(&error) = self.error.get() {
                return Err(error.into());
            }
            if start.elapsed() > timeout {
                return Err(Error::TimedOut);
            }
        }
        self.pending = None;
        Ok(())
    }

    /// From version 5 on, a code object reads the shape of its grid from behind its arguments.
    fn with_hidden(&self, kernel: Kernel, grid: Grid, explicit: &[u8]) -> Result<Buffer<'a>> {
        const RANK_OFFSET: usize = 64;
        let hidden = explicit.len().next_multiple_of(8);
        let mut bytes = explicit.to_vec();
        bytes.resize(hidden, 0);
        bytes.extend(grid.groups.iter().flat_map(|count| count.to_le_bytes()));
        bytes.extend(grid.group_size.iter().flat_map(|size| size.to_le_bytes()));
        bytes.resize(hidden + RANK_OFFSET, 0);
        bytes.extend(3u16.to_le_bytes());
        let mut buffer = Buffer::new(
            self.agent,
            bytes.len().max(kernel.argument_bytes()? as usize),
        )?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(buffer)
    }

    fn submit(&mut self, packet: hsa_kernel_dispatch_packet_t) -> Result<()> {
        const THREE_DIMENSIONS: u32 = 3 << 16;
        let system = hsa_fence_scope_t::HSA_FENCE_SCOPE_SYSTEM.0;
        let header = hsa_packet_type_t::HSA_PACKET_TYPE_KERNEL_DISPATCH.0
            | system << hsa_packet_header_t::HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE.0
            | system << hsa_packet_header_t::HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE.0;
        let api = self.agent.api;
        // SAFETY: the queue is alive and empty, so the slot is free. The agent reads it only once the
        // header is valid, which is why that is written last.
        unsafe {
            let queue = *self.queue;
            let index = api.hsa_queue_add_write_index_relaxed?(self.queue, 1);
            let ring = queue.base_address.cast::<hsa_kernel_dispatch_packet_t>();
            let slot = ring.add(index as usize % queue.size as usize);
            slot.write(packet);
            AtomicU32::from_ptr(slot.cast()).store(header | THREE_DIMENSIONS, Ordering::Release);
            api.hsa_signal_store_screlease?(queue.doorbell_signal, index as i64);
        }
        Ok(())
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        // SAFETY: the queue is ours to destroy. This stops its kernel before the fields go.
        let _ = self
            .agent
            .api
            .hsa_queue_destroy
            .map(|destroy| unsafe { destroy(self.queue) });
    }
}
