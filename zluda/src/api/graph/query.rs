//! Reading a node's parameters back.

use crate::api::{memory::describe_3d, stream::value_parameters};
use crate::prelude::*;
use zluda_core::graph::Node;
use zluda_core::memory::Location;
use zluda_core::module::{Geometry, Launch};
use zluda_core::operation::Operation;

/// Copies items to memory of the node's. Programs keep the pointer across changes to the node and
/// write through it, so the memory stays where it is unless the count changes.
pub(super) fn lend<T: Copy + Send + 'static>(
    node: &Node,
    items: impl IntoIterator<Item = T>,
) -> *mut T {
    let mut lent = node.lent();
    let position = lent
        .iter()
        .position(|array| array.is::<Vec<T>>())
        .unwrap_or_else(|| {
            lent.push(Box::new(Vec::<T>::new()));
            lent.len() - 1
        });
    lent[position]
        .downcast_mut::<Vec<T>>()
        .map_or(std::ptr::null_mut(), |array| {
            array.clear();
            array.extend(items);
            array.as_mut_ptr()
        })
}

/// The payload of a node that must be of one kind.
macro_rules! expect {
    ($node:expr, $kind:ident) => {
        match $node.operation() {
            Operation::$kind(payload) => payload,
            _ => return Err(Error::INVALID_VALUE),
        }
    };
}

fn lend_arguments(node: &Node, launch: &Launch) -> *mut *mut c_void {
    let word = |bytes: &[u8]| {
        u128::from_ne_bytes(std::array::from_fn(|at| {
            bytes.get(at).copied().unwrap_or(0)
        }))
    };
    let values =
        lend(node, launch.arguments.chunks(size_of::<u128>()).map(word)).expose_provenance();
    lend(
        node,
        launch
            .function
            .parameters()
            .iter()
            .map(|parameter| values + parameter.offset as usize),
    )
    .cast()
}

/// Fills the fields that every version has.
macro_rules! describe_kernel {
    ($type:ident, $node:ident, $launch:ident) => {{
        let Geometry {
            grid,
            block,
            dynamic_shared,
        } = $launch.geometry;
        let mut it = $type {
            func: CUfunction::of(&*$launch.function),
            sharedMemBytes: dynamic_shared,
            kernelParams: lend_arguments(&$node, &$launch),
            ..Default::default()
        };
        (
            [it.gridDimX, it.gridDimY, it.gridDimZ],
            [it.blockDimX, it.blockDimY, it.blockDimZ],
        ) = (grid, block);
        it
    }};
}

/// A library's host work has no function, so CUDA's runtime answers as it does for NVIDIA's own libraries.
fn is_library_work(node: &Node) -> bool {
    node.with(|operation| matches!(operation, Operation::Library(_)))
}

pub fn kernel_node_get_params(node: Arc<Node>, out: Out<CUDA_KERNEL_NODE_PARAMS_v1>) -> Result {
    if is_library_work(&node) {
        return out.set(Default::default());
    }
    let launch = expect!(node, Kernel);
    out.set(describe_kernel!(CUDA_KERNEL_NODE_PARAMS_v1, node, launch))
}

/// Fills the fields that versions 2 and 3 have.
macro_rules! describe_kernel_in_context {
    ($type:ident, $node:ident, $launch:ident) => {
        $type {
            kern: CUkernel::new($launch.function.kernel()),
            ctx: CUcontext::of(&*$launch.function.module.context),
            ..describe_kernel!($type, $node, $launch)
        }
    };
}

macro_rules! describe_fill {
    ($type:ident, $fill:expr $(, $more:ident: $value:expr)?) => {
        $type {
            dst: $fill.address,
            pitch: $fill.row_pitch as usize,
            value: $fill.value,
            elementSize: $fill.element_bytes,
            width: $fill.width as usize,
            height: $fill.rows as usize,
            $($more: $value)?
        }
    };
}

macro_rules! describe_batch {
    ($type:ident, $node:ident, $batch:ident) => {
        $type {
            ctx: CUcontext::new($batch.context),
            count: $batch.operations.len() as u32,
            paramArray: lend(&$node, $batch.operations.iter().map(value_parameters)),
            flags: 0,
        }
    };
}

macro_rules! describe_allocation {
    ($type:ident, $node:ident, $made:ident) => {{
        let grant = |peer: &Location| CUmemAccessDesc {
            location: peer.to_cuda(),
            flags: CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        $type {
            poolProps: CUmemPoolProps {
                allocType: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
                location: $made.allocation.location().to_cuda(),
                ..Default::default()
            },
            accessDescs: lend(&$node, $made.peers.iter().map(grant)),
            accessDescCount: $made.peers.len(),
            bytesize: $made.bytes as usize,
            dptr: $made.allocation.address(),
        }
    }};
}

pub fn node_get_params(node: Arc<Node>, out: Out<CUgraphNodeParams>) -> Result {
    let operation = node.operation();
    let mut all = CUgraphNodeParams {
        type_: operation.node_type(),
        ..Default::default()
    };
    let it = &mut all.__bindgen_anon_1;
    match operation {
        Operation::Empty | Operation::Library(_) => {}
        Operation::Kernel(launch) => {
            it.kernel = describe_kernel_in_context!(CUDA_KERNEL_NODE_PARAMS_v3, node, launch)
        }
        Operation::Copy(copy) => it.memcpy.copyParams = describe_3d(&copy),
        Operation::Fill(fill) => {
            it.memset =
                describe_fill!(CUDA_MEMSET_NODE_PARAMS_v2, fill.0, ctx: CUcontext::default())
        }
        Operation::Host(call) => {
            it.host.fn_ = call.raw.0;
            it.host.userData = Address(call.raw.1 as u64).pointer();
        }
        Operation::Values(batch) => {
            it.memOp = describe_batch!(CUDA_BATCH_MEM_OP_NODE_PARAMS_v2, node, batch)
        }
        Operation::Child(graph) => it.graph.graph = CUgraph::of(&*graph),
        Operation::Record(event) => it.eventRecord.event = CUevent::of(&*event),
        Operation::Wait(event) => it.eventWait.event = CUevent::of(&*event),
        Operation::Allocate(made) => {
            it.alloc = describe_allocation!(CUDA_MEM_ALLOC_NODE_PARAMS_v2, node, made)
        }
        Operation::Free(allocation) => it.free.dptr = allocation.address(),
        Operation::Conditional(made) => {
            (it.conditional.handle, it.conditional.type_) = made.handle_and_kind();
            it.conditional.size = made.bodies.len() as u32;
            it.conditional.phGraph_out =
                lend(&node, made.bodies.iter().map(|it| CUgraph::of(&**it)));
        }
    }
    out.set(all)
}

pub fn kernel_node_get_params_v2(node: Arc<Node>, out: Out<CUDA_KERNEL_NODE_PARAMS_v2>) -> Result {
    if is_library_work(&node) {
        return out.set(Default::default());
    }
    let launch = expect!(node, Kernel);
    out.set(describe_kernel_in_context!(
        CUDA_KERNEL_NODE_PARAMS_v2,
        node,
        launch
    ))
}

pub fn memcpy_node_get_params(node: Arc<Node>, out: Out<CUDA_MEMCPY3D>) -> Result {
    out.set(describe_3d(expect!(node, Copy).as_ref()))
}

pub fn memset_node_get_params(node: Arc<Node>, out: Out<CUDA_MEMSET_NODE_PARAMS>) -> Result {
    let fill = expect!(node, Fill).0;
    out.set(describe_fill!(CUDA_MEMSET_NODE_PARAMS, fill))
}

pub fn host_node_get_params(node: Arc<Node>, out: Out<CUDA_HOST_NODE_PARAMS>) -> Result {
    let (function, data) = expect!(node, Host).raw;
    out.set(CUDA_HOST_NODE_PARAMS {
        fn_: function,
        userData: Address(data as u64).pointer(),
    })
}

pub fn batch_mem_op_node_get_params(
    node: Arc<Node>,
    out: Out<CUDA_BATCH_MEM_OP_NODE_PARAMS>,
) -> Result {
    let batch = expect!(node, Values);
    out.set(describe_batch!(CUDA_BATCH_MEM_OP_NODE_PARAMS, node, batch))
}

pub fn child_graph_node_get_graph(node: Arc<Node>, graph: Out<CUgraph>) -> Result {
    graph.give(&expect!(node, Child))
}

pub fn event_record_node_get_event(node: Arc<Node>, event: Out<CUevent>) -> Result {
    event.give(&expect!(node, Record))
}

pub fn event_wait_node_get_event(node: Arc<Node>, event: Out<CUevent>) -> Result {
    event.give(&expect!(node, Wait))
}

pub fn mem_alloc_node_get_params(node: Arc<Node>, out: Out<CUDA_MEM_ALLOC_NODE_PARAMS>) -> Result {
    let made = expect!(node, Allocate);
    out.set(describe_allocation!(CUDA_MEM_ALLOC_NODE_PARAMS, node, made))
}

pub fn mem_free_node_get_params(node: Arc<Node>, address: Out<u64>) -> Result {
    address.set(expect!(node, Free).address())
}
