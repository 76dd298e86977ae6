use super::graph::parameters::{self, Parameters};
use crate::prelude::*;
use CUgraphExecUpdateResult as Reason;
use zluda_core::graph::{Graph, Node};
use zluda_core::operation::Operation;
use zluda_core::run::Executable;

pub fn destroy(executable: Arc<Executable>) -> Result {
    executable.destroy()
}

pub fn get_flags(executable: Arc<Executable>, flags: Out<u64>) -> Result {
    flags.set(executable.flags)
}

fn try_update(executable: &Executable, graph: &Graph) -> CUgraphExecUpdateResultInfo {
    executable
        .update(graph)
        .err()
        .map_or_else(Default::default, |refusal| CUgraphExecUpdateResultInfo {
            result: refusal.reason,
            errorNode: CUgraphNode::new(refusal.node),
            errorFromNode: CUgraphNode::new(refusal.from),
        })
}

fn outcome(reason: Reason) -> Result {
    ensure(
        reason == Reason::CU_GRAPH_EXEC_UPDATE_SUCCESS,
        Error::GRAPH_EXEC_UPDATE_FAILURE,
    )
}

pub fn update(
    executable: Arc<Executable>,
    graph: Arc<Graph>,
    culprit: Maybe<CUgraphNode>,
    reason: Maybe<Reason>,
) -> Result {
    let info = try_update(&executable, &graph);
    culprit.set(info.errorNode)?;
    reason.set(info.result)?;
    outcome(info.result)
}

pub fn update_v2(
    executable: Arc<Executable>,
    graph: Arc<Graph>,
    out: Maybe<CUgraphExecUpdateResultInfo>,
) -> Result {
    let info = try_update(&executable, &graph);
    out.set(info)?;
    outcome(info.result)
}

/// Defines calls that take an executable graph, a node, and then what the operation is made of.
macro_rules! setters {
    ($($name:ident($($argument:ident: $type:ty),*) => $operation:expr;)*) => {$(
        pub fn $name(executable: Arc<Executable>, node: Arc<Node>, $($argument: $type),*) -> Result {
            executable.set_operation(&node, $operation)
        }
    )*};
}

setters! {
    kernel_node_set_params(kernel: In<CUDA_KERNEL_NODE_PARAMS_v1>) => kernel.0.operation()?;
    kernel_node_set_params_v2(kernel: In<CUDA_KERNEL_NODE_PARAMS_v2>) => kernel.0.operation()?;
    memcpy_node_set_params(copy: In<CUDA_MEMCPY3D>, _context: Handle) => copy.0.operation()?;
    memset_node_set_params(fill: In<CUDA_MEMSET_NODE_PARAMS>, _context: Handle) => fill.0.operation()?;
    host_node_set_params(call: In<CUDA_HOST_NODE_PARAMS>) => call.0.operation()?;
    batch_mem_op_node_set_params(batch: In<CUDA_BATCH_MEM_OP_NODE_PARAMS>) => batch.0.operation()?;
    child_graph_node_set_params(child: Arc<Graph>) => Operation::Child(child);
    event_record_node_set_event(event: CUevent) => Operation::Record(parameters::event(event)?);
    event_wait_node_set_event(event: CUevent) => Operation::Wait(parameters::event(event)?);
    node_set_params(description: In<CUgraphNodeParams>) => parameters::changeable(&description.0)?;
}

pub fn get_id(executable: Arc<Executable>, id: Out<u32>) -> Result {
    id.set(executable.id)
}
