//! What one call works with: its stream, its scalars and its scratch memory.

use crate::Result;
use crate::arguments::{Cublas, Pointer};
use crate::handle::Handle;
use crate::tiling::Tiling;
use crate::types::{cublasHandle_t, cublasPointerMode_t};
use c_edge::conversions;
use cuda_types::CUstream;
use library_kernels::basic::Elementwise;
use library_kernels::matrix::Matrix;
use library_kernels::product::Product;
use library_kernels::scalar::Scalar;
use library_operations::{Device, Queue, Workspace};
use std::ops::Deref;

pub struct Call {
    queue: Queue,
    has_device_pointers: bool,
    pub allows_tf32: bool,
    /// For a call of cublasXt.
    tiling: Option<Tiling>,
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
    for Cublas;
    <> cublasHandle_t => Call: |handle| Call::of(handle);
}

impl Call {
    pub fn of(handle: cublasHandle_t) -> Result<Self> {
        let handle = Handle::find(handle)?;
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
            has_device_pointers: settings.pointer_mode
                == cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE,
            allows_tf32: settings.allows_tf32(),
            tiling: None,
            lender: takes_workspace.then_some(handle),
        })
    }

    pub fn tiled(tiling: Tiling) -> Result<Self> {
        let (_, device) = Device::current(tiling.contexts.first().copied())?;
        Ok(Self {
            queue: Queue::new(device, CUstream::default(), Workspace::default()),
            has_device_pointers: false,
            allows_tf32: false,
            tiling: Some(tiling),
            lender: None,
        })
    }

    /// C = alpha A B + beta C.
    pub fn multiply(&self, scalars: [Scalar; 2], operands: [Matrix; 3], batches: i64) -> Result {
        match &self.tiling {
            Some(tiling) => tiling.multiply(scalars, operands),
            None => self.product(&Product {
                allows_tf32: self.allows_tf32,
                ..Product::new(scalars, operands, batches)
            }),
        }
    }

    /// Lends `work` a matrix that it multiplies by a triangle, and overwrites with the product.
    pub fn in_place(&self, matrix: Matrix, work: impl FnOnce(Matrix) -> Result) -> Result {
        match self.tiling {
            Some(_) => work(matrix),
            None => self.with_copy(matrix, work),
        }
    }

    /// Overwrites B with the solution X of A X = alpha B, for a triangular A.
    pub fn solve_scaled(&self, alpha: Scalar, a: Matrix, b: Matrix, batches: i64) -> Result {
        if let Some(tiling) = &self.tiling {
            return tiling.solve(alpha, a, b);
        }
        if !alpha.is(1.0) {
            self.each_element(Elementwise::Sum, &[alpha], [b; 3], batches)?;
        }
        if alpha.is(0.0) {
            return Ok(());
        }
        self.solve(a, b, batches)
    }

    pub fn scalar(&self, pointer: Pointer) -> Result<Scalar> {
        let Pointer {
            address, element, ..
        } = pointer.non_null()?;
        if self.has_device_pointers {
            return Ok(Scalar::on_device(pointer));
        }
        // SAFETY: in this mode the program passes scalars in the host's memory.
        let value = unsafe { element.read(address) };
        Ok(Scalar {
            value,
            ..Scalar::constant(0.0, element)
        })
    }

    /// `geam` takes a null pointer to the host's memory for 0, and cuSOLVER relies on that.
    pub fn scalar_or_zero(&self, pointer: Pointer) -> Result<Scalar> {
        if pointer.address == 0 && !self.has_device_pointers {
            return Ok(Scalar::constant(0.0, pointer.element));
        }
        self.scalar(pointer)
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
        if self.has_device_pointers {
            return work(arrays.map(|(pointer, ..)| pointer));
        }
        let (driver, stream) = (self.device.driver, self.stream);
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
