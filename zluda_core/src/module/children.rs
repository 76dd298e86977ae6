//! Dynamic parallelism. A kernel writes down the work that it asks for, and we run that once the
//! kernel has ended: depth first, in the order of asking, with tail launches last. That order is one
//! that CUDA allows whatever the streams and events, since a parent can't wait for its children.

use super::{Geometry, Launch, Module};
use crate::device::Device;
use crate::stream::Stream;
use crate::{Error, Result, diagnostics, memory};
use backend_api::{Fill, Memory, MemoryKind};
use cuda_types::CUlimit;
use ptx_syntax::device_runtime::{
    COPY, FILL, NOT_SUBMITTED, QUEUE, QUEUE_USED_OFFSET, RECORD_HEAD, TAIL_STREAM,
};
use std::sync::Arc;

/// NVIDIA's driver starts children while their parent runs. Ours all wait, so they get more room.
const LEAST_QUEUE_BYTES: u64 = 16 << 20;

enum Work {
    Kernel(Box<Launch>),
    Copy { to: u64, from: u64, bytes: u64 },
    Fill { to: u64, value: u8, bytes: u64 },
}

/// Where a module's kernels write their work down.
pub(super) struct Queue {
    records: Box<dyn Memory>,
    variable: u64,
    record_bytes: usize,
    capacity: u32,
}

impl Queue {
    fn new(module: &Module) -> Result<Self> {
        let kernels = module.code.program()?.kernels().iter();
        let parameters = kernels.map(|kernel| kernel.parameter_bytes()).max();
        let record_bytes = RECORD_HEAD + parameters.unwrap_or(0).next_multiple_of(64) as usize;
        let context = &module.context;
        let wanted = context.limit(CUlimit::CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT)?;
        let capacity = wanted.clamp(LEAST_QUEUE_BYTES / record_bytes as u64, 1 << 24);
        let bytes = capacity * record_bytes as u64;
        Ok(Self {
            records: context.device.allocate(MemoryKind::Device, bytes)?,
            variable: module.global(QUEUE)?.0,
            record_bytes,
            capacity: capacity as u32,
        })
    }

    fn clear(&self, device: &Device) -> Result {
        let address = self.records.address();
        let sizes = [self.record_bytes as u32, self.capacity, 0].map(u32::to_le_bytes);
        let header = [&address.to_le_bytes(), sizes.as_flattened()].concat();
        device.upload(self.variable, &header)
    }

    /// What the last kernel asked for, in the order in which to run it.
    fn read(&self, module: &Arc<Module>) -> Result<Vec<Work>> {
        let device = module.context.device;
        let used = device.download(self.variable + QUEUE_USED_OFFSET, 4)?;
        let used = u32::from_le_bytes(used.as_chunks().0[0]);
        if used > self.capacity {
            diagnostics::report(format_args!(
                "a kernel made {used} launches, and there is room for {}: raise \
                 cudaLimitDevRuntimePendingLaunchCount before the first one",
                self.capacity
            ));
            return Err(Error::LAUNCH_OUT_OF_RESOURCES);
        }
        let bytes = device.download(self.records.address(), used as usize * self.record_bytes)?;
        let mut records = Vec::from_iter(bytes.chunks(self.record_bytes));
        records.retain(|record| long(record, 1) != NOT_SUBMITTED);
        records.sort_by_key(|record| long(record, 1) == TAIL_STREAM);
        records.iter().map(|it| Work::read(it, module)).collect()
    }
}

fn long(record: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(record.as_chunks().0[index])
}

impl Work {
    fn read(record: &[u8], module: &Arc<Module>) -> Result<Self> {
        let [kind, _, to, from, bytes] = std::array::from_fn(|index| long(record, index));
        let word = |index: usize| u32::from_le_bytes(record.as_chunks().0[4 + index]);
        let value = from as u8;
        Ok(match kind {
            COPY => Self::Copy { to, from, bytes },
            FILL => Self::Fill { to, value, bytes },
            address => {
                let index = module.code.program()?.kernel_at(address);
                let function = module.function_at(index.ok_or(Error::INVALID_HANDLE)?)?;
                let geometry = Geometry {
                    grid: [0, 1, 2].map(word),
                    block: [3, 4, 5].map(word),
                    dynamic_shared: word(6),
                };
                let arguments = record[RECORD_HEAD..][..function.parameter_bytes()].into();
                Self::Kernel(Box::new(Launch::new(function, geometry, arguments)))
            }
        })
    }
}

/// Runs a kernel and its descendants. It waits for each of them that may have children.
pub(super) fn run(parent: &Launch, stream: &Stream) -> Result {
    let module = &parent.function.module;
    let mut queue = module.work_queue.lock();
    let queue = match &mut *queue {
        Some(queue) => queue,
        empty => empty.insert(Queue::new(module)?),
    };
    let mut pending = vec![Work::Kernel(Box::new(parent.clone()))];
    while let Some(work) = pending.pop() {
        match work {
            Work::Kernel(launch) => match launch.may_have_children() {
                Ok(false) => launch.run_alone(stream)?,
                Ok(true) => {
                    queue.clear(module.context.device)?;
                    launch.run_alone(stream)?;
                    stream.finish()?;
                    pending.extend(queue.read(module)?.into_iter().rev());
                }
                // As on NVIDIA's driver, that only skips the child.
                Err(Error::INVALID_VALUE) => diagnostics::report(format_args!(
                    "a kernel launched {:?} with a grid, block or shared size that is not valid",
                    launch.function.name()
                )),
                Err(error) => return Err(error),
            },
            Work::Copy { bytes: 0, .. } | Work::Fill { bytes: 0, .. } => {}
            Work::Copy { to, from, bytes } => {
                stream.enqueue(|queue| queue.transfer(&memory::within_device(to, from, bytes)))?
            }
            Work::Fill { to, value, bytes } => stream.enqueue(|queue| {
                queue.fill(&Fill {
                    address: to,
                    element_bytes: 1,
                    value: value.into(),
                    width: bytes,
                    rows: 1,
                    row_pitch: bytes,
                })
            })?,
        }
    }
    Ok(())
}
