//! Changing a node of a graph.

use super::parameters::{self, Parameters};
use crate::api::attributes;
use crate::prelude::*;
use zluda_core::graph::Node;
use zluda_core::operation::Operation;

macro_rules! setters {
    ($($name:ident: $type:ty;)*) => {$(
        pub fn $name(node: Arc<Node>, In(parameters): In<$type>) -> Result {
            node.set_operation(parameters.operation()?)
        }
    )*};
}

setters! {
    kernel_node_set_params: CUDA_KERNEL_NODE_PARAMS_v1;
    kernel_node_set_params_v2: CUDA_KERNEL_NODE_PARAMS_v2;
    memcpy_node_set_params: CUDA_MEMCPY3D;
    memset_node_set_params: CUDA_MEMSET_NODE_PARAMS;
    host_node_set_params: CUDA_HOST_NODE_PARAMS;
    batch_mem_op_node_set_params: CUDA_BATCH_MEM_OP_NODE_PARAMS;
}

pub fn event_record_node_set_event(node: Arc<Node>, event: CUevent) -> Result {
    node.set_operation(Operation::Record(parameters::event(event)?))
}

pub fn event_wait_node_set_event(node: Arc<Node>, event: CUevent) -> Result {
    node.set_operation(Operation::Wait(parameters::event(event)?))
}

pub fn node_set_params(node: Arc<Node>, In(description): In<CUgraphNodeParams>) -> Result {
    valid(node.with(Operation::node_type) == description.type_)?;
    node.set_operation(parameters::owned(&description)?)
}

pub fn node_set_params_v2(node: Arc<Node>, description: In<CUgraphNodeParams>) -> Result {
    parameters::check_context(&description.0)?;
    node_set_params(node, description)
}

pub fn kernel_node_get_attribute(
    node: Arc<Node>,
    id: CUkernelNodeAttrID,
    value: List<CUkernelNodeAttrValue>,
) -> Result {
    attributes::write(id, &value, node.attribute(id)?)
}

pub fn kernel_node_set_attribute(
    node: Arc<Node>,
    id: CUkernelNodeAttrID,
    value: List<CUkernelNodeAttrValue>,
) -> Result {
    node.set_attribute(id, attributes::read(id, &value)?)
}

pub fn kernel_node_copy_attributes(to: Arc<Node>, from: Arc<Node>) -> Result {
    to.copy_attributes(&from)
}
