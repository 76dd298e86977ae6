//! Nodes and the edges between them.

use crate::prelude::*;
use zluda_core::graph::{Edge, EdgeData, Graph, Node};

type Nodes = List<CUgraphNode>;
type Data = List<CUgraphEdgeData>;

/// Without data, each is an ordinary edge.
pub fn edges(nodes: &Nodes, data: &Data, count: usize) -> Result<Vec<Edge>> {
    let edge = |index| {
        Ok(Edge {
            node: Node::find(nodes.get(index)?.raw())?,
            data: data.cast().get(index).unwrap_or_default(),
        })
    };
    (0..count).map(edge).collect()
}

pub fn plain_edges(nodes: &Nodes, count: usize) -> Result<Vec<Edge>> {
    edges(nodes, &List::NULL, count)
}

fn pairs(from: &Nodes, to: &Nodes, data: &Data, count: usize) -> Result<Vec<(Edge, Arc<Node>)>> {
    Ok(edges(from, data, count)?
        .into_iter()
        .zip(to.map(count, |node| Node::find(node.raw()))?)
        .collect())
}

/// With no array, only counts. Otherwise fills it as far as `count` says, with nulls at the end.
fn give_nodes<'a>(
    all: impl ExactSizeIterator<Item = &'a Arc<Node>>,
    nodes: &Nodes,
    count: &Out<usize>,
) -> Result {
    if nodes.is_null() {
        return count.set(all.len());
    }
    let (capacity, length) = (count.get()?, all.len());
    valid(capacity > 0)?;
    nodes.fill(
        all.map(|node| CUgraphNode::of(&**node))
            .chain(std::iter::repeat(CUgraphNode::default()))
            .take(capacity),
    )?;
    count.set(length.min(capacity))
}

fn give_edges(all: &[Edge], nodes: &Nodes, data: &Data, count: &Out<usize>) -> Result {
    valid(!nodes.is_null() || data.is_null())?;
    if !nodes.is_null() {
        let mut given = all.iter().take(count.get()?).map(|edge| edge.data);
        if data.is_null() {
            ensure(
                given.all(|data| data == EdgeData::default()),
                Error::LOSSY_QUERY,
            )?;
        } else {
            data.cast().fill(given)?;
        }
    }
    give_nodes(all.iter().map(|edge| &edge.node), nodes, count)
}

pub fn get_nodes(graph: Arc<Graph>, nodes: Nodes, count: Out<usize>) -> Result {
    match nodes.is_null() {
        true => count.set(graph.node_count()),
        false => give_nodes(graph.nodes().iter(), &nodes, &count),
    }
}

pub fn get_root_nodes(graph: Arc<Graph>, nodes: Nodes, count: Out<usize>) -> Result {
    give_nodes(graph.roots().iter(), &nodes, &count)
}

pub fn get_edges(graph: Arc<Graph>, from: Nodes, to: Nodes, count: Out<usize>) -> Result {
    get_edges_v2(graph, from, to, List::NULL, count)
}

pub fn get_edges_v2(
    graph: Arc<Graph>,
    from: Nodes,
    to: Nodes,
    data: Data,
    count: Out<usize>,
) -> Result {
    valid(from.is_null() == to.is_null())?;
    let (sources, targets): (Vec<_>, Vec<_>) = graph.edges().into_iter().unzip();
    let capacity = count.get()?;
    give_edges(&sources, &from, &data, &count)?;
    count.set(capacity)?;
    give_nodes(targets.iter(), &to, &count)
}

pub fn node_get_dependencies(node: Arc<Node>, nodes: Nodes, count: Out<usize>) -> Result {
    node_get_dependencies_v2(node, nodes, List::NULL, count)
}

pub fn node_get_dependencies_v2(
    node: Arc<Node>,
    nodes: Nodes,
    data: Data,
    count: Out<usize>,
) -> Result {
    give_edges(&node.inputs()?, &nodes, &data, &count)
}

pub fn node_get_dependent_nodes(node: Arc<Node>, nodes: Nodes, count: Out<usize>) -> Result {
    node_get_dependent_nodes_v2(node, nodes, List::NULL, count)
}

pub fn node_get_dependent_nodes_v2(
    node: Arc<Node>,
    nodes: Nodes,
    data: Data,
    count: Out<usize>,
) -> Result {
    give_edges(&node.outputs()?, &nodes, &data, &count)
}

pub fn add_dependencies(graph: Arc<Graph>, from: Nodes, to: Nodes, count: usize) -> Result {
    add_dependencies_v2(graph, from, to, List::NULL, count)
}

pub fn add_dependencies_v2(
    graph: Arc<Graph>,
    from: Nodes,
    to: Nodes,
    data: Data,
    count: usize,
) -> Result {
    graph.add_edges(&pairs(&from, &to, &data, count)?)
}

pub fn remove_dependencies(graph: Arc<Graph>, from: Nodes, to: Nodes, count: usize) -> Result {
    remove_dependencies_v2(graph, from, to, List::NULL, count)
}

pub fn remove_dependencies_v2(
    graph: Arc<Graph>,
    from: Nodes,
    to: Nodes,
    data: Data,
    count: usize,
) -> Result {
    graph.remove_edges(&pairs(&from, &to, &data, count)?)
}

pub fn destroy_node(node: Arc<Node>) -> Result {
    node.destroy()
}

pub fn get_id(graph: Arc<Graph>, id: Out<u32>) -> Result {
    id.set(graph.id)
}

pub fn node_get_containing_graph(node: Arc<Node>, graph: Out<CUgraph>) -> Result {
    graph.give(&node.graph()?)
}

pub fn node_get_local_id(node: Arc<Node>, id: Out<u32>) -> Result {
    id.set(node.id() as u32)
}

pub fn node_get_tools_id(node: Arc<Node>, id: Out<u64>) -> Result {
    id.set(node.id())
}

pub fn node_get_type(node: Arc<Node>, kind: Out<CUgraphNodeType>) -> Result {
    kind.set(node.with(|operation| operation.node_type()))
}
