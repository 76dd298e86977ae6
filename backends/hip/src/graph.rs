//! A recording is an executable graph of HIP's, with a node for each launch and each piece of a transfer.

use crate::Gpu;
use crate::error::{ask, call};
use crate::kernel::HipKernel;
use crate::memory::pointer;
use crate::transfer::SEAMS;
use backend_api::{Error, Kernel, OwnedLaunch, Piece, Recording, Result, Task, Work, downcast};
use hip_runtime_sys::*;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

pub struct HipGraph {
    gpu: Gpu,
    graph: hipGraph_t,
    executable: Option<hipGraphExec_t>,
    kernels: Vec<Arc<dyn Kernel>>,
}

impl HipGraph {
    pub fn new(gpu: Gpu, tasks: &[Task]) -> Result<Self> {
        let hip = gpu.select()?;
        let mut this = Self {
            gpu,
            // SAFETY: it writes one handle.
            graph: unsafe { ask!(hip, hipGraphCreate(0)) }?,
            executable: None,
            kernels: Vec::new(),
        };
        let mut ends: Vec<hipGraphNode_t> = Vec::with_capacity(tasks.len());
        // Each edge between branches costs HIP as much as a launch. Forks and joins make fewer than this.
        let is_tangled = tasks.iter().map(|it| it.inputs.len()).sum::<usize>() > 2 * tasks.len();
        for task in tasks {
            let mut inputs = match is_tangled {
                true => Vec::from_iter(ends.last().copied()),
                false => Vec::from_iter(task.inputs.iter().map(|&input| ends[input])),
            };
            // A join of one input is that input, and HIP 7 refuses an edge twice.
            inputs.sort_unstable_by_key(|node| node.0);
            inputs.dedup_by_key(|node| node.0);
            ends.push(this.add(&task.work, inputs)?);
        }
        // SAFETY: it writes one handle, and the graph is alive.
        this.executable = Some(unsafe { ask!(hip, hipGraphInstantiateWithFlags(this.graph, 0)) }?);
        Ok(this)
    }

    /// Gives the last of the nodes that it adds.
    fn add(&mut self, work: &Work, mut inputs: Vec<hipGraphNode_t>) -> Result<hipGraphNode_t> {
        let mut chain = |piece| {
            self.add_piece(piece, &inputs)
                .map(|node| inputs = vec![node])
        };
        match work {
            Work::Nothing => return self.add_join(&inputs),
            Work::Launch(launch) => return self.add_launch(launch, &inputs),
            Work::Transfer(transfer) => SEAMS.copy(transfer, &mut chain)?,
            Work::Fill(fill) => SEAMS.fill(fill, &mut chain)?,
        }
        inputs.pop().ok_or(Error::InvalidValue)
    }

    fn add_join(&self, inputs: &[hipGraphNode_t]) -> Result<hipGraphNode_t> {
        if let [only] = inputs {
            return Ok(*only);
        }
        // SAFETY: the inputs are nodes of this graph.
        unsafe {
            ask!(
                self.gpu.hip,
                hipGraphAddEmptyNode(self.graph, list(inputs), inputs.len())
            )
        }
    }

    fn add_launch(
        &mut self,
        owned: &OwnedLaunch,
        inputs: &[hipGraphNode_t],
    ) -> Result<hipGraphNode_t> {
        let (kernel, launch) = (downcast::<HipKernel>(&*owned.kernel)?, owned.get());
        self.kernels.push(owned.kernel.clone());
        let size = |[x, y, z]: [u32; 3]| dim3 { x, y, z };
        let mut block = launch.arguments.as_ptr().cast_mut().cast::<c_void>();
        let node = hipKernelNodeParams {
            // HIP takes a module's function where it knows no host function of that address.
            func: kernel.function.0.cast(),
            gridDim: size(launch.grid),
            blockDim: size(launch.block),
            sharedMemBytes: kernel.added_shared_bytes(&launch),
            kernelParams: &raw mut block,
            extra: null_mut(),
        };
        // SAFETY: the argument block is the kernel's only parameter, and HIP copies it at once.
        unsafe {
            ask!(
                self.gpu.hip,
                hipGraphAddKernelNode(self.graph, list(inputs), inputs.len(), &raw const node)
            )
        }
    }

    fn add_piece(&self, piece: Piece, inputs: &[hipGraphNode_t]) -> Result<hipGraphNode_t> {
        let (hip, graph, count, inputs) = (self.gpu.hip, self.graph, inputs.len(), list(inputs));
        match piece {
            Piece::Row { to, from, bytes } => {
                let (to, from, kind) =
                    (pointer(to), pointer(from), hipMemcpyKind::hipMemcpyDefault);
                // SAFETY: the driver checked the ranges, and the inputs are nodes of this graph.
                unsafe {
                    ask!(
                        hip,
                        hipGraphAddMemcpyNode1D(
                            graph,
                            inputs,
                            count,
                            to,
                            from,
                            bytes as usize,
                            kind
                        )
                    )
                }
            }
            Piece::Fill {
                to,
                bytes,
                element_bytes,
                value,
            } => {
                let fill = hipMemsetParams {
                    dst: pointer(to),
                    elementSize: element_bytes,
                    width: (bytes / u64::from(element_bytes)) as usize,
                    height: 1,
                    pitch: bytes as usize,
                    value,
                };
                // SAFETY: as for a row.
                unsafe {
                    ask!(
                        hip,
                        hipGraphAddMemsetNode(graph, inputs, count, &raw const fill)
                    )
                }
            }
            Piece::Rows(_) => Err(Error::InvalidValue),
        }
    }

    pub fn launch(&self, stream: hipStream_t) -> Result<()> {
        let executable = self.executable.ok_or(Error::InvalidValue)?;
        // SAFETY: the graph and the stream are alive.
        unsafe { call!(self.gpu.select()?, hipGraphLaunch(executable, stream)) }
    }
}

fn list(nodes: &[hipGraphNode_t]) -> *const hipGraphNode_t {
    nodes.first().map_or(std::ptr::null(), |_| nodes.as_ptr())
}

impl Recording for HipGraph {}

impl Drop for HipGraph {
    fn drop(&mut self) {
        let Ok(hip) = self.gpu.select() else { return };
        // SAFETY: this object owns both, and its launches have ended.
        unsafe {
            let _ = self
                .executable
                .map(|it| call!(hip, hipGraphExecDestroy(it)));
            let _ = call!(hip, hipGraphDestroy(self.graph));
        }
    }
}
