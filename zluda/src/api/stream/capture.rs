use crate::api::graph::{edges, plain_edges};
use crate::prelude::*;
use zluda_core::graph::Graph;

type Status = CUstreamCaptureStatus;

pub fn begin_capture(stream: Arc<Stream>) -> Result {
    begin_capture_v2(stream, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)
}

pub fn begin_capture_v2(stream: Arc<Stream>, mode: CUstreamCaptureMode) -> Result {
    stream.begin_capture(mode, None)
}

pub fn begin_capture_to_graph(
    stream: Arc<Stream>,
    graph: Arc<Graph>,
    nodes: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
    count: usize,
    mode: CUstreamCaptureMode,
) -> Result {
    stream.begin_capture(mode, Some((graph, edges(&nodes, &data, count)?)))
}

pub fn end_capture(stream: Arc<Stream>, graph: Maybe<CUgraph>) -> Result {
    graph.set(CUgraph::default())?;
    graph.set(CUgraph::of(&*stream.end_capture()?))
}

pub fn is_capturing(stream: Arc<Stream>, status: Out<Status>) -> Result {
    status.set(stream.capture_status()?)
}

pub fn get_capture_info(stream: Arc<Stream>, status: Out<Status>, id: Maybe<u64>) -> Result {
    get_capture_info_v3(
        stream,
        status,
        id,
        Maybe::NONE,
        Maybe::NONE,
        Maybe::NONE,
        Maybe::NONE,
    )
}

pub fn get_capture_info_v2(
    stream: Arc<Stream>,
    status: Out<Status>,
    id: Maybe<u64>,
    graph: Maybe<CUgraph>,
    nodes: Maybe<*const CUgraphNode>,
    count: Maybe<usize>,
) -> Result {
    get_capture_info_v3(stream, status, id, graph, nodes, Maybe::NONE, count)
}

pub fn get_capture_info_v3(
    stream: Arc<Stream>,
    status: Out<Status>,
    id: Maybe<u64>,
    graph: Maybe<CUgraph>,
    nodes: Maybe<*const CUgraphNode>,
    data: Maybe<*const CUgraphEdgeData>,
    count: Maybe<usize>,
) -> Result {
    let current = stream.capture_status()?;
    status.set(current)?;
    if current != Status::CU_STREAM_CAPTURE_STATUS_ACTIVE {
        return Ok(());
    }
    let info = stream.capture_info()?;
    ensure(
        !info.has_edge_data || nodes.wanted().is_none() || data.wanted().is_some(),
        Error::LOSSY_QUERY,
    )?;
    id.set(info.id)?;
    graph.set(CUgraph::new(info.graph))?;
    nodes.set(std::ptr::with_exposed_provenance(info.nodes))?;
    data.set(std::ptr::with_exposed_provenance(info.edge_data))?;
    count.set(info.count)
}

fn replaces(flags: u32) -> Result<bool> {
    valid(flags <= CUstreamUpdateCaptureDependencies_flags::CU_STREAM_SET_CAPTURE_DEPENDENCIES.0)
        .map(|()| flags != 0)
}

pub fn update_capture_dependencies(
    stream: Arc<Stream>,
    nodes: List<CUgraphNode>,
    count: usize,
    flags: u32,
) -> Result {
    stream.update_capture_dependencies(plain_edges(&nodes, count)?, replaces(flags)?)
}

pub fn update_capture_dependencies_v2(
    stream: Arc<Stream>,
    nodes: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
    count: usize,
    flags: u32,
) -> Result {
    stream.update_capture_dependencies(edges(&nodes, &data, count)?, replaces(flags)?)
}
