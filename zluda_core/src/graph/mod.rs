//! Graphs as data. A [`Graph`] is what the program edits. Instantiating it sorts its nodes into a plan,
//! which a [`crate::run::Executable`] launches.

mod conditional;
mod dot;
mod edges;
mod memory;
pub(crate) mod node;
pub(crate) mod plan;
mod user_object;

pub use conditional::{Condition, Conditional};
pub use memory::AllocationNode;
pub use node::Node;
pub use plan::Refusal;
pub use user_object::UserObject;

pub(crate) use edges::Edges;

use crate::handle::{object, unique_id};
use crate::operation::Operation;
use crate::{Error, Handle, Object, Result, ensure, valid};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// How deep graphs may lie within graphs. It bounds every recursion over them.
const MAX_DEPTH: u32 = 100;

/// The bytes of a `CUgraphEdgeData`. Every edge is a full dependency here, which is at least what
/// any of its kinds asks for.
pub type EdgeData = [u8; 8];

/// An edge, seen from its other end.
#[derive(Clone)]
pub struct Edge {
    pub node: Arc<Node>,
    pub data: EdgeData,
}

impl Edge {
    pub fn to(node: Arc<Node>) -> Self {
        Self {
            node,
            data: EdgeData::default(),
        }
    }
}

pub struct Graph {
    handle: Handle,
    pub id: u32,
    /// 0 unless a node of another graph owns it.
    depth: AtomicU32,
    contents: Mutex<Contents>,
}
object!(Graph, INVALID_VALUE);

#[derive(Default)]
struct Contents {
    /// By the node's id, and so in the order in which they were added.
    vertices: BTreeMap<u64, Vertex>,
    /// For a clone, its node for each of the original's.
    twins: FxHashMap<Handle, Handle>,
    user_objects: user_object::Shares,
    conditions: Vec<Arc<Condition>>,
    /// Allocation and free nodes restrict what can be done with a graph.
    has_memory_nodes: bool,
    reusable: memory::Reusable,
    /// The addresses that its nodes have freed, and not allocated again.
    freed: FxHashSet<u64>,
}

struct Vertex {
    node: Arc<Node>,
    inputs: Edges,
    outputs: Edges,
}

impl Contents {
    fn vertex(&mut self, node: &Node) -> Result<&mut Vertex> {
        self.vertices.get_mut(&node.id).ok_or(Error::INVALID_VALUE)
    }

    fn insert(&mut self, node: Arc<Node>) {
        let (inputs, outputs) = Default::default();
        self.vertices.insert(
            node.id,
            Vertex {
                node,
                inputs,
                outputs,
            },
        );
    }

    fn connect(&mut self, from: &Arc<Node>, to: &Arc<Node>, data: EdgeData) -> Result {
        let to_node = |node: &Arc<Node>| Edge {
            node: node.clone(),
            data,
        };
        self.vertex(from)?.outputs.add(to_node(to));
        self.vertex(to)?.inputs.add(to_node(from));
        Ok(())
    }

    fn disconnect(&mut self, from: &Node, to: &Node) -> Result {
        self.vertex(from)?.outputs.remove(to.id);
        self.vertex(to)?.inputs.remove(from.id);
        Ok(())
    }

    fn edge(&mut self, from: &Node, to: &Node) -> Result<Option<EdgeData>> {
        self.vertex(from)?;
        Ok(self.vertex(to)?.inputs.get(from.id).map(|edge| edge.data))
    }

    /// The ids of these nodes and of what they depend on, nearest first.
    fn ancestors<'a>(&'a self, start: &'a [Edge]) -> impl Iterator<Item = u64> {
        type Row<'a> = Box<dyn Iterator<Item = &'a Edge> + 'a>;
        let mut rows = VecDeque::from([Box::new(start.iter()) as Row<'_>]);
        let mut seen = FxHashSet::default();
        std::iter::from_fn(move || {
            loop {
                let mut ids = rows.front_mut()?.map(|edge| edge.node.id);
                let Some(id) = ids.find(|&id| seen.insert(id)) else {
                    rows.pop_front();
                    continue;
                };
                let vertex = self.vertices.get(&id);
                rows.extend(vertex.map(|it| Box::new(it.inputs.iter()) as Row<'_>));
                return Some(id);
            }
        })
    }
}

/// Only between kernels can an edge be less than a full dependency.
fn check_edge(from: &Node, to: &Operation, data: EdgeData) -> Result {
    let is_kernel =
        |operation: &Operation| matches!(operation, Operation::Kernel(_) | Operation::Library(_));
    valid(match data {
        [0, 0, 0, 0, 0, 0, 0, 0] => true,
        [0..=2, 0, 0..=1, 0, 0, 0, 0, 0] => from.with(|from| is_kernel(from)) && is_kernel(to),
        _ => false,
    })
}

impl Graph {
    pub fn create() -> Result<Arc<Self>> {
        Self::table().insert(|handle| Self {
            handle,
            id: unique_id() as u32,
            depth: 0.into(),
            contents: Mutex::default(),
        })
    }

    /// Whether a node of another graph owns it.
    pub(crate) fn is_child(&self) -> bool {
        self.depth.load(Relaxed) > 0
    }

    /// Ends the handles of the graph and of all that is in it.
    pub(crate) fn discard(&self) {
        Self::table().discard(self.handle);
        let contents = std::mem::take(&mut *self.contents.lock());
        contents
            .vertices
            .values()
            .for_each(|vertex| vertex.node.discard());
    }

    pub(crate) fn check_members(&self, edges: &[Edge]) -> Result {
        let distinct: FxHashSet<_> = edges.iter().map(|edge| edge.node.id).collect();
        valid(
            distinct.len() == edges.len()
                && edges.iter().all(|edge| edge.node.graph == self.handle),
        )
    }

    /// The node owns any graphs within the operation.
    pub fn add(&self, operation: Operation, after: &[Edge]) -> Result<Arc<Node>> {
        operation.check()?;
        self.add_unchecked(operation, after)
    }

    /// A fault of the operation's own shows when the graph is launched.
    pub(crate) fn add_unchecked(&self, operation: Operation, after: &[Edge]) -> Result<Arc<Node>> {
        let checked = self.check_addition(&operation, after);
        checked.inspect_err(|_| node::discard_graphs(&operation))?;
        let node = Node::create(self.handle, unique_id(), operation)?;
        let mut contents = self.contents.lock();
        contents.note_memory_node(&node);
        contents.insert(node.clone());
        after
            .iter()
            .try_for_each(|edge| contents.connect(&edge.node, &node, edge.data))?;
        Ok(node)
    }

    fn check_addition(&self, operation: &Operation, after: &[Edge]) -> Result {
        self.check_members(after)?;
        after
            .iter()
            .try_for_each(|edge| check_edge(&edge.node, operation, edge.data))?;
        if let Operation::Free(allocation) = operation {
            valid(!self.contents.lock().freed.contains(&allocation.address()))?;
        }
        self.adopt_graphs(operation)
    }

    fn adopt_graphs(&self, operation: &Operation) -> Result {
        let depth = self.depth.load(Relaxed) + 1;
        node::graphs(operation)
            .iter()
            .try_for_each(|graph| graph.sink_to(depth))
    }

    fn sink_to(&self, depth: u32) -> Result {
        if depth > MAX_DEPTH {
            return Err(crate::error::unsupported(&format!(
                "graphs nested more than {MAX_DEPTH} deep"
            )));
        }
        self.depth.store(depth, Relaxed);
        self.nodes()
            .iter()
            .try_for_each(|node| self.adopt_graphs(&node.operation()))
    }

    /// What a child node holds: a clone, or with `moved` the graph itself.
    pub fn as_child(self: &Arc<Self>, moved: bool) -> Result<Operation> {
        if moved {
            return valid(!self.is_child()).map(|()| Operation::Child(self.clone()));
        }
        self.duplicate().map(Operation::Child)
    }

    pub fn duplicate(&self) -> Result<Arc<Self>> {
        let clone = Self::create()?;
        self.copy_into(&clone).inspect_err(|_| clone.discard())?;
        Ok(clone)
    }

    fn copy_into(&self, clone: &Self) -> Result {
        let (original, mut copy) = (self.contents.lock(), clone.contents.lock());
        ensure(
            !original.has_memory_nodes && original.conditions.is_empty(),
            Error::NOT_SUPPORTED,
        )?;
        copy.user_objects = original.user_objects.clone();
        let mut twins = FxHashMap::default();
        for Vertex { node, .. } in original.vertices.values() {
            let operation = match node.operation() {
                Operation::Child(child) => child.as_child(false)?,
                Operation::Conditional(_) => return Err(Error::NOT_SUPPORTED),
                other => other,
            };
            clone.adopt_graphs(&operation)?;
            let twin = Node::create(clone.handle, unique_id(), operation)?;
            copy.twins.insert(node.handle(), twin.handle());
            copy.insert(twin.clone());
            twins.insert(node.id, twin);
        }
        for (id, vertex) in &original.vertices {
            vertex
                .inputs
                .iter()
                .try_for_each(|edge| copy.connect(&twins[&edge.node.id], &twins[id], edge.data))?;
        }
        Ok(())
    }

    /// This clone's node for one of the original's.
    pub fn twin_of(&self, original: &Node) -> Result<Arc<Node>> {
        Node::find(
            self.contents
                .lock()
                .twins
                .get(&original.handle())
                .copied()
                .unwrap_or_default(),
        )
    }

    pub fn nodes(&self) -> Vec<Arc<Node>> {
        self.contents
            .lock()
            .vertices
            .values()
            .map(|vertex| vertex.node.clone())
            .collect()
    }

    pub fn node_count(&self) -> usize {
        self.contents.lock().vertices.len()
    }

    pub fn roots(&self) -> Vec<Arc<Node>> {
        let contents = self.contents.lock();
        contents
            .vertices
            .values()
            .filter(|vertex| vertex.inputs.iter().len() == 0)
            .map(|vertex| vertex.node.clone())
            .collect()
    }

    /// Each edge from its source, and its target.
    pub fn edges(&self) -> Vec<(Edge, Arc<Node>)> {
        let contents = self.contents.lock();
        let into = |vertex: &Vertex| {
            vertex
                .inputs
                .iter()
                .map(|edge| (edge.clone(), vertex.node.clone()))
                .collect::<Vec<_>>()
        };
        contents.vertices.values().flat_map(into).collect()
    }

    /// Adds all of them or none.
    pub fn add_edges(&self, edges: &[(Edge, Arc<Node>)]) -> Result {
        edges
            .iter()
            .try_for_each(|(from, to)| check_edge(&from.node, &to.operation(), from.data))?;
        let mut contents = self.contents.lock();
        let mut seen = FxHashSet::default();
        for (Edge { node: from, .. }, to) in edges {
            valid(
                from.id != to.id
                    && contents.edge(from, to)?.is_none()
                    && seen.insert((from.id, to.id)),
            )?;
        }
        edges
            .iter()
            .try_for_each(|(from, to)| contents.connect(&from.node, to, from.data))
    }

    pub fn remove_edges(&self, edges: &[(Edge, Arc<Node>)]) -> Result {
        let mut contents = self.contents.lock();
        ensure(
            edges.is_empty() || !contents.has_memory_nodes,
            Error::NOT_SUPPORTED,
        )?;
        for (from, to) in edges {
            valid(contents.edge(&from.node, to)? == Some(from.data))?;
        }
        edges
            .iter()
            .try_for_each(|(from, to)| contents.disconnect(&from.node, to))
    }

    /// Whether each of `ends` is one of `goals`, or comes before one.
    pub(crate) fn all_lead_to(&self, ends: &[Edge], goals: &[Edge]) -> bool {
        let mut unreached = FxHashSet::from_iter(ends.iter().map(|end| end.node.id));
        let contents = self.contents.lock();
        let mut reached = contents.ancestors(goals);
        unreached.is_empty() || reached.any(|id| unreached.remove(&id) && unreached.is_empty())
    }
}
