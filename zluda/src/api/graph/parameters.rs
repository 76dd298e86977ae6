//! From each of CUDA's descriptions of a node to its operation.

use crate::api::launch::{geometry_of, host_call, pack};
use crate::api::{memory::read_3d, memory_pool, stream::value_operation};
use crate::prelude::*;
use backend_api::Access;
use zluda_core::event::Event;
use zluda_core::graph::{AllocationNode, Edge, Graph};
use zluda_core::memory::Location;
use zluda_core::module::{Function, Launch};
use zluda_core::operation::{Fill, Operation, ValueBatch};

pub trait Parameters: Copy {
    fn operation(self) -> Result<Operation>;
}

/// CUDA has several versions of most descriptions, with the same fields.
macro_rules! parameters {
    ($($($type:ty),+ => |$it:ident| $body:expr;)*) => {$($(
        impl Parameters for $type {
            fn operation(self) -> Result<Operation> {
                let $it = self;
                $body
            }
        }
    )+)*};
}

macro_rules! kernel {
    ($it:ident, $function:expr, $context:expr) => {{
        let function = Function::resolve($function, || Context::named_or_current($context))?;
        // SAFETY: the description holds the arguments as a launch takes them.
        let (separate, extra) = unsafe { (List::new($it.kernelParams), List::new($it.extra)) };
        let mut launch = Launch::new(function, geometry_of!($it), Default::default());
        pack(&mut launch, &separate, &extra)?;
        Ok(Operation::Kernel(Box::new(launch)))
    }};
}

parameters! {
    CUDA_KERNEL_NODE_PARAMS_v1 => |it| kernel!(it, it.func.raw(), Handle::NULL);
    CUDA_KERNEL_NODE_PARAMS_v2, CUDA_KERNEL_NODE_PARAMS_v3 => |it| {
        kernel!(it, if it.func.raw().is_null() { it.kern.raw() } else { it.func.raw() }, it.ctx.raw())
    };
    CUDA_MEMCPY3D => |it| Ok(Operation::Copy(Box::new(read_3d(it)?)));
    CUDA_MEMSET_NODE_PARAMS_v1, CUDA_MEMSET_NODE_PARAMS_v2 => |it| {
        let [width, rows, row_pitch] = [it.width, it.height, it.pitch].map(|size| size as u64);
        let fill = backend_api::Fill { address: it.dst, element_bytes: it.elementSize, value: it.value, width, rows, row_pitch };
        Ok(Operation::Fill(Fill(fill)))
    };
    CUDA_HOST_NODE_PARAMS_v1, CUDA_HOST_NODE_PARAMS_v2 => |it| host_call(it.fn_, Address::of(it.userData)).map(Operation::Host);
    CUDA_BATCH_MEM_OP_NODE_PARAMS_v1, CUDA_BATCH_MEM_OP_NODE_PARAMS_v2 => |it| {
        valid(it.flags == 0)?;
        // SAFETY: the description holds this many operations.
        let operations = unsafe { List::new(it.paramArray) }.map(it.count as usize, value_operation)?;
        Ok(Operation::Values(ValueBatch { context: Context::named_or_current(it.ctx.raw())?.handle(), operations }))
    };
}

pub fn event(handle: CUevent) -> Result<Arc<Event>> {
    Event::find(handle.raw()).map_err(|_| Error::INVALID_VALUE)
}

/// The kinds of node whose parameters can change. A child graph is the program's own, not a copy.
pub fn changeable(parameters: &CUgraphNodeParams) -> Result<Operation> {
    use CUgraphNodeType as Type;
    let it = &parameters.__bindgen_anon_1;
    // SAFETY: the type says which member the program has set.
    unsafe {
        match parameters.type_ {
            Type::CU_GRAPH_NODE_TYPE_KERNEL => it.kernel.operation(),
            Type::CU_GRAPH_NODE_TYPE_MEMCPY => it.memcpy.copyParams.operation(),
            Type::CU_GRAPH_NODE_TYPE_MEMSET => it.memset.operation(),
            Type::CU_GRAPH_NODE_TYPE_HOST => it.host.operation(),
            Type::CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => it.memOp.operation(),
            Type::CU_GRAPH_NODE_TYPE_GRAPH => {
                Graph::find(it.graph.graph.raw()).map(Operation::Child)
            }
            Type::CU_GRAPH_NODE_TYPE_WAIT_EVENT => event(it.eventWait.event).map(Operation::Wait),
            Type::CU_GRAPH_NODE_TYPE_EVENT_RECORD => {
                event(it.eventRecord.event).map(Operation::Record)
            }
            Type::CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL | Type::CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT => {
                Err(zluda_core::unsupported("external semaphores"))
            }
            Type::CU_GRAPH_NODE_TYPE_MEMCPY_BATCH => {
                Err(zluda_core::unsupported("nodes with a batch of copies"))
            }
            _ => Err(Error::INVALID_VALUE),
        }
    }
}

/// Since CUDA 13.4, a kernel's node may name only the context that its function belongs to.
pub fn check_context(parameters: &CUgraphNodeParams) -> Result {
    // SAFETY: it holds only numbers, and pointers that are not followed here.
    let kernel = unsafe { parameters.__bindgen_anon_1.kernel };
    let is_named = parameters.type_ == CUgraphNodeType::CU_GRAPH_NODE_TYPE_KERNEL
        && !kernel.ctx.raw().is_null();
    let is_foreign = |function: Arc<Function>| function.module.context.handle() != kernel.ctx.raw();
    ensure(
        !(is_named && Function::find(kernel.func.raw()).is_ok_and(is_foreign)),
        Error::INVALID_CONTEXT,
    )
}

/// As [`changeable`], for a node of a graph, which owns its child.
pub fn owned(parameters: &CUgraphNodeParams) -> Result<Operation> {
    let operation = changeable(parameters)?;
    let Operation::Child(child) = &operation else {
        return Ok(operation);
    };
    // SAFETY: only this member makes a child.
    let ownership = unsafe { parameters.__bindgen_anon_1.graph.ownership };
    valid(ownership.0 <= CUgraphChildGraphNodeOwnership::CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE.0)?;
    child.as_child(ownership.0 != 0)
}

pub fn allocation(
    graph: &Graph,
    after: &[Edge],
    pool: CUmemPoolProps,
    grants: (*const CUmemAccessDesc, usize),
    bytes: usize,
) -> Result<AllocationNode> {
    valid(
        !memory_pool::is_managed(pool.allocType)? && !memory_pool::is_shareable(pool.handleTypes)?,
    )?;
    // SAFETY: the description holds this many.
    let mut grants = unsafe { List::new(grants.0) }.map(grants.1, memory_pool::grant)?;
    // As in a pool, access is all or nothing.
    valid(grants.iter().all(|&(_, access)| access != Access::Read))?;
    grants.retain(|&(_, access)| access == Access::ReadWrite);
    let peers = grants.into_iter().map(|(peer, _)| peer).collect();
    AllocationNode::new(
        graph,
        after,
        Location::new(pool.location)?,
        bytes as u64,
        peers,
    )
}
