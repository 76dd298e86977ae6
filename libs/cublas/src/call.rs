//! What one call works with: its stream, its scalars and its scratch memory.

use crate::Result;
use crate::arguments::{Pointer, conversions};
use crate::handle::{Handle, Settings};
use crate::types::{cublasHandle_t, cublasPointerMode_t};
use library_kernels::scalar::Scalar;
use library_operations::{Device, Queue, Workspace};
use std::ops::Deref;

pub struct Call {
    queue: Queue,
    pub settings: Settings,
    /// The handle whose workspace this call has, if any.
    lender: Option<Handle>,
}

impl Deref for Call {
    type Target = Queue;

    fn deref(&self) -> &Queue {
        &self.queue
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if let Some(handle) = &self.lender {
            handle.0.lock().workspace_is_taken = false;
        }
    }
}

conversions! {
    <> cublasHandle_t => Call: |handle| Call::new(Handle::find(handle)?);
}

impl Call {
    fn new(handle: Handle) -> Result<Self> {
        let mut shared = handle.0.lock();
        let settings = *shared;
        let (_, device) = Device::current(Some(settings.context))?;
        let takes_workspace = settings.workspace.bytes > 0 && !settings.workspace_is_taken;
        shared.workspace_is_taken |= takes_workspace;
        drop(shared);
        let workspace = if takes_workspace {
            settings.workspace
        } else {
            Workspace::default()
        };
        Ok(Self {
            queue: Queue::new(device, settings.stream, workspace),
            settings,
            lender: takes_workspace.then_some(handle),
        })
    }

    fn has_device_pointers(&self) -> bool {
        self.settings.pointer_mode == cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE
    }

    pub fn scalar(&self, pointer: Pointer) -> Result<Scalar> {
        let Pointer {
            address, element, ..
        } = pointer.non_null()?;
        if self.has_device_pointers() {
            return Ok(Scalar::on_device(pointer));
        }
        // SAFETY: in this mode the program passes scalars in the host's memory.
        let value = unsafe { element.read(address) };
        Ok(Scalar {
            value,
            ..Scalar::constant(0.0, element)
        })
    }

    pub fn scalars(&self, alpha: Pointer, beta: Pointer) -> Result<[Scalar; 2]> {
        Ok([self.scalar(alpha)?, self.scalar(beta)?])
    }

    /// Gives `work` device pointers for short arrays that follow the pointer mode. In host mode it stages
    /// them in device memory, waits for the work and copies the outputs back.
    pub fn with_results<const N: usize>(
        &self,
        arrays: [(Pointer, usize, Direction); N],
        work: impl FnOnce([Pointer; N]) -> Result,
    ) -> Result {
        const ROOM: usize = 64;
        for (pointer, ..) in arrays {
            pointer.non_null()?;
        }
        if self.has_device_pointers() {
            return work(arrays.map(|(pointer, ..)| pointer));
        }
        let (driver, stream) = (self.device.driver, self.settings.stream);
        let scratch = self.scratch(N * ROOM)?;
        let copies = std::array::from_fn(|at| Pointer {
            address: scratch.address + (at * ROOM) as u64,
            ..arrays[at].0
        });
        let transfer = |skipped: Direction| {
            let pairs = arrays
                .iter()
                .zip(&copies)
                .filter(|((.., direction), _)| *direction != skipped);
            pairs
                .into_iter()
                .try_for_each(|(&(host, count, _), copy): (_, &Pointer)| {
                    let [to, from] = if skipped == Direction::Out {
                        [copy, &host]
                    } else {
                        [&host, copy]
                    };
                    // SAFETY: the program's array has this many elements, and outlives the wait below.
                    unsafe {
                        driver.cuMemcpyAsync(
                            to.address,
                            from.address,
                            count * host.element.bytes() as usize,
                            stream,
                        )
                    }
                })
        };
        transfer(Direction::Out)?;
        work(copies)?;
        transfer(Direction::In)?;
        drop(scratch);
        // SAFETY: the driver checks the handle.
        Ok(unsafe { driver.cuStreamSynchronize(stream) }?)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
    Both,
}
