//! Adding nodes.

use super::parameters::{self, Parameters};
use super::{edges, plain_edges};
use crate::prelude::*;
use zluda_core::graph::{Conditional, Graph};
use zluda_core::memory::GraphAllocation;
use zluda_core::operation::Operation;

type Nodes = List<CUgraphNode>;

/// Defines calls that take a graph, dependencies, and then what the operation is made of.
macro_rules! adders {
    ($($name:ident($($argument:ident: $type:ty),*) => $operation:expr;)*) => {$(
        pub fn $name(node: Out<CUgraphNode>, graph: Arc<Graph>, after: Nodes, count: usize, $($argument: $type),*) -> Result {
            let after = plain_edges(&after, count)?;
            node.give(&graph.add($operation, &after)?)
        }
    )*};
}

adders! {
    add_empty_node() => Operation::Empty;
    add_kernel_node(kernel: In<CUDA_KERNEL_NODE_PARAMS_v1>) => kernel.0.operation()?;
    add_kernel_node_v2(kernel: In<CUDA_KERNEL_NODE_PARAMS_v2>) => kernel.0.operation()?;
    add_memcpy_node(copy: In<CUDA_MEMCPY3D>, context: Handle) => Context::named_or_current(context).and(copy.0.operation())?;
    add_memset_node(fill: In<CUDA_MEMSET_NODE_PARAMS>, context: Handle) => Context::named_or_current(context).and(fill.0.operation())?;
    add_host_node(call: In<CUDA_HOST_NODE_PARAMS>) => call.0.operation()?;
    add_batch_mem_op_node(batch: In<CUDA_BATCH_MEM_OP_NODE_PARAMS>) => batch.0.operation()?;
    add_child_graph_node(child: Arc<Graph>) => child.as_child(false)?;
    add_event_record_node(event: CUevent) => Operation::Record(parameters::event(event)?);
    add_event_wait_node(event: CUevent) => Operation::Wait(parameters::event(event)?);
    add_mem_free_node(address: u64) => Operation::Free(GraphAllocation::at(address)?);
}

pub fn add_mem_alloc_node(
    node: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    description: Out<CUDA_MEM_ALLOC_NODE_PARAMS>,
) -> Result {
    let (after, asked) = (plain_edges(&after, count)?, description.get()?);
    let made = parameters::allocation(
        &graph,
        &after,
        asked.poolProps,
        (asked.accessDescs, asked.accessDescCount),
        asked.bytesize,
    )?;
    description.set(CUDA_MEM_ALLOC_NODE_PARAMS {
        dptr: made.allocation.address(),
        ..asked
    })?;
    node.give(&graph.add(Operation::Allocate(made), &after)?)
}

pub fn add_node(
    node: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    count: usize,
    description: Out<CUgraphNodeParams>,
) -> Result {
    add_node_v2(node, graph, after, List::NULL, count, description)
}

pub fn add_node_v3(
    node: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    data: List<CUgraphEdgeData>,
    count: usize,
    description: Out<CUgraphNodeParams>,
) -> Result {
    parameters::check_context(&description.get()?)?;
    add_node_v2(node, graph, after, data, count, description)
}

pub fn add_node_v2(
    node: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: Nodes,
    data: List<CUgraphEdgeData>,
    count: usize,
    description: Out<CUgraphNodeParams>,
) -> Result {
    use CUgraphNodeType as Type;
    let (after, mut asked) = (edges(&after, &data, count)?, description.get()?);
    let it = &mut asked.__bindgen_anon_1;
    // SAFETY: these members hold only numbers, and pointers that are used if the type says so.
    let (alloc, free, conditional) = unsafe { (it.alloc, it.free, it.conditional) };
    let operation = match asked.type_ {
        Type::CU_GRAPH_NODE_TYPE_EMPTY => Operation::Empty,
        Type::CU_GRAPH_NODE_TYPE_MEM_FREE => Operation::Free(GraphAllocation::at(free.dptr)?),
        Type::CU_GRAPH_NODE_TYPE_CONDITIONAL => Operation::Conditional(Conditional::new(
            conditional.handle,
            conditional.type_,
            conditional.size,
        )?),
        Type::CU_GRAPH_NODE_TYPE_MEM_ALLOC => {
            let grants = (alloc.accessDescs, alloc.accessDescCount);
            Operation::Allocate(parameters::allocation(
                &graph,
                &after,
                alloc.poolProps,
                grants,
                alloc.bytesize,
            )?)
        }
        _ => parameters::owned(&asked)?,
    };
    let added = graph.add(operation, &after)?;
    node.give(&added)?;
    match added.operation() {
        Operation::Allocate(made) => asked.__bindgen_anon_1.alloc.dptr = made.allocation.address(),
        Operation::Conditional(made) => {
            asked.__bindgen_anon_1.conditional.phGraph_out =
                super::lend(&added, made.bodies.iter().map(|body| CUgraph::of(&**body)));
        }
        _ => return Ok(()),
    }
    description.set(asked)
}
