use crate::context::current;
use crate::prelude::*;
use crate::registry;
use crate::transfer::{of_line, of_parameters, parameters_of, source_variable, target_variable};

type Kind = cudaMemcpyKind;
type Node = CUgraphNode;

unsafe fn kernel_node(given: *const cudaKernelNodeParams) -> Result<CUDA_KERNEL_NODE_PARAMS> {
    let given = read(given)?;
    Ok(CUDA_KERNEL_NODE_PARAMS {
        func: registry::function(given.func)?,
        gridDimX: given.gridDim.x,
        gridDimY: given.gridDim.y,
        gridDimZ: given.gridDim.z,
        blockDimX: given.blockDim.x,
        blockDimY: given.blockDim.y,
        blockDimZ: given.blockDim.z,
        sharedMemBytes: given.sharedMemBytes,
        kernelParams: given.kernelParams,
        extra: given.extra,
        ..Default::default()
    })
}

pub unsafe fn cudaGraphAddKernelNode(
    node: *mut Node,
    graph: CUgraph,
    after: *const Node,
    count: usize,
    given: *const cudaKernelNodeParams,
) -> Result {
    ready()?.cuGraphAddKernelNode_v2(node, graph, after, count, &kernel_node(given)?)
}

pub unsafe fn cudaGraphKernelNodeSetParams(
    node: Node,
    given: *const cudaKernelNodeParams,
) -> Result {
    ready()?.cuGraphKernelNodeSetParams_v2(node, &kernel_node(given)?)
}

pub unsafe fn cudaGraphExecKernelNodeSetParams(
    graph: CUgraphExec,
    node: Node,
    given: *const cudaKernelNodeParams,
) -> Result {
    ready()?.cuGraphExecKernelNodeSetParams_v2(graph, node, &kernel_node(given)?)
}

pub unsafe fn cudaGraphKernelNodeGetParams(node: Node, place: *mut cudaKernelNodeParams) -> Result {
    let found: CUDA_KERNEL_NODE_PARAMS =
        answer(|it| ready()?.cuGraphKernelNodeGetParams_v2(node, it))?;
    Out::new(place).set(cudaKernelNodeParams {
        func: registry::stub_of(found.func).unwrap_or(found.func.0),
        gridDim: dim3 {
            x: found.gridDimX,
            y: found.gridDimY,
            z: found.gridDimZ,
        },
        blockDim: dim3 {
            x: found.blockDimX,
            y: found.blockDimY,
            z: found.blockDimZ,
        },
        sharedMemBytes: found.sharedMemBytes,
        kernelParams: found.kernelParams,
        extra: found.extra,
    })
}

/// Defines the three functions that give a node one kind of copy: a new node, an old one, and an instantiated one.
macro_rules! copy_nodes {
    ($(fn $add:ident and $set:ident and $update:ident($($name:ident: $type:ty),*) => $copy:expr;)*) => {$(
        pub unsafe fn $add(node: *mut Node, graph: CUgraph, after: *const Node, count: usize, $($name: $type),*) -> Result {
            ready()?.cuGraphAddMemcpyNode(node, graph, after, count, &$copy?, current()?)
        }

        pub unsafe fn $set(node: Node, $($name: $type),*) -> Result {
            ready()?.cuGraphMemcpyNodeSetParams(node, &$copy?)
        }

        pub unsafe fn $update(graph: CUgraphExec, node: Node, $($name: $type),*) -> Result {
            ready()?.cuGraphExecMemcpyNodeSetParams(graph, node, &$copy?, current()?)
        }
    )*};
}

copy_nodes! {
    fn cudaGraphAddMemcpyNode and cudaGraphMemcpyNodeSetParams and cudaGraphExecMemcpyNodeSetParams(
        given: *const cudaMemcpy3DParms
    ) => of_parameters(&read(given)?);
    fn cudaGraphAddMemcpyNode1D and cudaGraphMemcpyNodeSetParams1D and cudaGraphExecMemcpyNodeSetParams1D(
        to: *mut c_void, from: *const c_void, bytes: usize, kind: Kind
    ) => of_line(to, from, bytes, kind);
    fn cudaGraphAddMemcpyNodeToSymbol
    and cudaGraphMemcpyNodeSetParamsToSymbol
    and cudaGraphExecMemcpyNodeSetParamsToSymbol(
        to: *const c_void, from: *const c_void, bytes: usize, offset: usize, kind: Kind
    ) => of_line(target_variable(to, offset, bytes, kind)?, from, bytes, kind);
    fn cudaGraphAddMemcpyNodeFromSymbol
    and cudaGraphMemcpyNodeSetParamsFromSymbol
    and cudaGraphExecMemcpyNodeSetParamsFromSymbol(
        to: *mut c_void, from: *const c_void, bytes: usize, offset: usize, kind: Kind
    ) => of_line(to, source_variable(from, offset, bytes, kind)?, bytes, kind);
}

pub unsafe fn cudaGraphMemcpyNodeGetParams(node: Node, place: *mut cudaMemcpy3DParms) -> Result {
    let found = answer(|it| ready()?.cuGraphMemcpyNodeGetParams(node, it))?;
    Out::new(place).set(parameters_of(&found)?)
}

/// Calls `apply` with a node of any kind as the driver wants it. Most kinds are alike in both APIs.
unsafe fn any_node(
    place: *mut cudaGraphNodeParams,
    apply: impl FnOnce(&Driver, *mut CUgraphNodeParams) -> Result,
) -> Result {
    let (driver, given) = (ready()?, read(place)?);
    let mut node = std::mem::transmute::<cudaGraphNodeParams, CUgraphNodeParams>(given);
    let (theirs, ours) = (&given.__bindgen_anon_1, &mut node.__bindgen_anon_1);
    match node.type_ {
        CUgraphNodeType::CU_GRAPH_NODE_TYPE_KERNEL => {
            ours.kernel.func = registry::function(theirs.kernel.func)?
        }
        CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEMSET => ours.memset.ctx = current()?,
        CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL => ours.conditional.ctx = current()?,
        CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEMCPY => {
            ours.memcpy.copyCtx = current()?;
            ours.memcpy.copyParams = of_parameters(&theirs.memcpy.copyParams)?;
        }
        _ => {}
    }
    apply(driver, &mut node)?;
    let (theirs, ours) = (&raw mut (*place).__bindgen_anon_1, &node.__bindgen_anon_1);
    match node.type_ {
        CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEM_ALLOC => {
            Out::new(&raw mut (*theirs).alloc.dptr).set(ours.alloc.dptr as _)
        }
        CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL => {
            Out::new(&raw mut (*theirs).conditional.phGraph_out).set(ours.conditional.phGraph_out)
        }
        _ => Ok(()),
    }
}

pub unsafe fn cudaGraphAddNode(
    node: *mut Node,
    graph: CUgraph,
    after: *const Node,
    edges: *const cudaGraphEdgeData,
    count: usize,
    given: *mut cudaGraphNodeParams,
) -> Result {
    any_node(given, |driver, it| {
        driver.cuGraphAddNode_v2(node, graph, after, edges.cast(), count, it)
    })
}

pub unsafe fn cudaGraphNodeSetParams(node: Node, given: *mut cudaGraphNodeParams) -> Result {
    any_node(given, |driver, it| driver.cuGraphNodeSetParams(node, it))
}

pub unsafe fn cudaGraphExecNodeSetParams(
    graph: CUgraphExec,
    node: Node,
    given: *mut cudaGraphNodeParams,
) -> Result {
    any_node(given, |driver, it| {
        driver.cuGraphExecNodeSetParams(graph, node, it)
    })
}
