//! The host's side of `ptx_abi::services`: faults, printed records and the heap.
//!
//! The block and the output are pinned, so looking at them after a wait costs no copy. Each part is
//! made when a kernel first needs it.

use super::Context;
use crate::error::OrCuda;
use crate::{Result, driver};
use backend_api::{Memory, MemoryKind};
use once_cell::sync::OnceCell;
use parking_lot::{RwLock, RwLockReadGuard};
use ptx_abi::{KernelInfo, services};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// The status word follows the block.
const STATUS_WORD: u64 = services::BYTES.next_multiple_of(64) as u64;
const BLOCK_BYTES: usize = STATUS_WORD as usize + 8;

#[derive(Default)]
pub(super) struct Services {
    block: OnceCell<Arc<dyn Memory>>,
    pub output: OnceCell<Box<dyn Memory>>,
    output_counter: OnceCell<Box<dyn Memory>>,
    pub heap: OnceCell<Box<dyn Memory>>,
    warp_slots: OnceCell<Box<dyn Memory>>,
    /// Shared while a kernel that prints is being launched, exclusive while records are read.
    printing: RwLock<()>,
}

fn set(block: &dyn Memory, field: usize, value: u64) -> Result {
    block.write(field as u64, &value.to_le_bytes()).or_cuda()
}

fn clear(memory: &dyn Memory, bytes: u64) -> Result {
    const ZEROS: [u8; 4096] = [0; _];
    (0..bytes).step_by(ZEROS.len()).try_for_each(|at| {
        let part = &ZEROS[..ZEROS.len().min((bytes - at) as usize)];
        memory.write(at, part).or_cuda()
    })
}

impl Context {
    /// The address of the block, with all that a kernel needs behind it.
    pub(crate) fn services_for(&self, kernel: &KernelInfo) -> Result<u64> {
        let block = &**self.services.block.get_or_try_init(|| {
            let block = self
                .device
                .allocate(MemoryKind::Pinned, BLOCK_BYTES as u64)?;
            block.write(0, &[0; BLOCK_BYTES]).or_cuda()?;
            set(&*block, services::STATUS, block.address() + STATUS_WORD)?;
            let block = Arc::<dyn Memory>::from(block);
            let connected = self.lines.alarm.connect(block.clone(), STATUS_WORD);
            connected.or_cuda().map(|()| block)
        })?;
        if kernel.uses_output {
            self.services.output_counter.get_or_try_init(|| {
                let counter = self.device.zeroed(8)?;
                set(block, services::OUTPUT_COUNTER, counter.address()).map(|()| counter)
            })?;
            self.services.output.get_or_try_init(|| {
                let bytes = self.limits.output.load(Relaxed);
                let output = self.device.allocate(MemoryKind::Pinned, bytes)?;
                clear(&*output, bytes)?;
                set(block, services::OUTPUT, output.address())?;
                set(block, services::OUTPUT_CAPACITY, bytes).map(|()| output)
            })?;
        }
        if kernel.uses_heap {
            self.services.heap.get_or_try_init(|| {
                let bytes = self.limits.heap.load(Relaxed);
                let heap = self.device.zeroed(bytes)?;
                set(block, services::HEAP, heap.address())?;
                set(block, services::HEAP_BYTES, bytes).map(|()| heap)
            })?;
        }
        Ok(block.address())
    }

    /// The addresses of the heap for `malloc`, once a kernel has needed it.
    pub(crate) fn heap(&self) -> Option<std::ops::Range<u64>> {
        let heap = self.services.heap.get()?;
        Some(heap.address()..heap.address() + self.limits.heap.load(Relaxed))
    }

    pub(crate) fn warp_slots(&self) -> Result<u64> {
        let bytes = 8 * u64::from(self.device.info().multiprocessors);
        let slots = &self.services.warp_slots;
        Ok(slots
            .get_or_try_init(|| self.device.zeroed(bytes))?
            .address())
    }

    /// Hold this while launching a kernel that prints.
    pub(crate) fn begin_printing(&self) -> Result<RwLockReadGuard<'_, ()>> {
        // Making room early keeps a long run of launches from losing lines.
        if self.output_used() > self.limits.output.load(Relaxed) / 2 {
            self.flush_output()?;
        }
        Ok(self.services.printing.read())
    }

    /// Prints what kernels have written, unless one that prints may still be running.
    pub(crate) fn flush_output(&self) -> Result {
        if self.output_used() == 0 {
            return Ok(());
        }
        let _exclusive = self.services.printing.write();
        if self.may_be_printing() {
            Ok(())
        } else {
            self.print_records()
        }
    }

    /// The same from a host function, which holds its own stream still. It must neither wait for a
    /// launch nor ask the back end.
    pub(crate) fn flush_output_from(&self, stream: u64) -> Result {
        let exclusive = self.services.printing.try_write();
        if exclusive.is_none() || self.others_may_be_printing(stream) {
            Ok(())
        } else {
            self.print_records()
        }
    }

    pub(super) fn name_illegal_instruction(&self) {
        let block = self.services.block.get();
        if let Some(Ok(mark)) = block.map(|it| it.poll(services::FAULT_MARK as u64)) {
            crate::module::newer::report_reached(mark);
        }
    }

    fn output_used(&self) -> u64 {
        let used = |block: &Arc<dyn Memory>| block.poll(services::OUTPUT_USED as u64).ok();
        self.services.block.get().and_then(used).unwrap_or(0).into()
    }

    fn print_records(&self) -> Result {
        let (Some(block), Some(output)) = (self.services.block.get(), self.services.output.get())
        else {
            return Ok(());
        };
        // A record starts with its size.
        let mut end = 0;
        while let Ok(size @ 1..) = output.poll(end) {
            end = output.bytes().min(end + u64::from(size));
        }
        let (mut records, mut origin) = (vec![0; end as usize], [0; 8]);
        output.read(0, &mut records).or_cuda()?;
        (driver::get()?.process.print)(&records);
        clear(&**output, end)?;
        block
            .read(services::OUTPUT_ORIGIN as u64, &mut origin)
            .or_cuda()?;
        set(
            &**block,
            services::OUTPUT_ORIGIN,
            u64::from_le_bytes(origin) + end,
        )?;
        set(&**block, services::OUTPUT_USED, 0)
    }
}
