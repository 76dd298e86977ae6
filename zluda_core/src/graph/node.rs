use super::{Edge, Graph};
use crate::attributes::Value;
use crate::handle::object;
use crate::operation::Operation;
use crate::{Error, Handle, Object, Result, ensure, valid};
use cuda_types::CUlaunchAttributeID;
use parking_lot::{Mutex, MutexGuard};
use std::any::Any;
use std::sync::Arc;

pub struct Node {
    handle: Handle,
    pub(super) graph: Handle,
    pub(super) id: u64,
    operation: Mutex<Operation>,
    lent: Mutex<Vec<Box<dyn Any + Send>>>,
}
object!(Node, INVALID_VALUE);

pub(super) fn graphs(operation: &Operation) -> &[Arc<Graph>] {
    match operation {
        Operation::Child(graph) => std::slice::from_ref(graph),
        Operation::Conditional(conditional) => &conditional.bodies,
        _ => &[],
    }
}

pub(super) fn discard_graphs(operation: &Operation) {
    graphs(operation).iter().for_each(|graph| graph.discard());
}

/// Whether new parameters may replace a node's. A kernel's attributes are not among them.
pub(crate) fn carry_over(old: &Operation, new: &mut Operation) -> Result {
    let is_fixed = matches!(
        old,
        Operation::Empty | Operation::Allocate(_) | Operation::Free(_) | Operation::Conditional(_)
    );
    valid(old.node_type() == new.node_type() && !is_fixed)?;
    if let (Operation::Kernel(old), Operation::Kernel(new)) = (old, &mut *new) {
        new.copy_attributes(old);
        new.updates = old.updates.clone();
    }
    new.check()
}

impl Node {
    pub(super) fn create(graph: Handle, id: u64, operation: Operation) -> Result<Arc<Self>> {
        Self::table().insert(|handle| Self {
            handle,
            graph,
            id,
            operation: Mutex::new(operation),
            lent: Mutex::default(),
        })
    }

    pub(super) fn discard(&self) {
        Self::table().discard(self.handle);
        // An event that was captured may keep the node, but must not keep what it holds.
        let operation = std::mem::replace(&mut *self.operation.lock(), Operation::Empty);
        discard_graphs(&operation);
    }

    pub fn graph(&self) -> Result<Arc<Graph>> {
        Graph::find(self.graph)
    }

    /// Unique in the process. Its low half tells the nodes of one graph apart.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn with<T>(&self, read: impl FnOnce(&Operation) -> T) -> T {
        read(&self.operation.lock())
    }

    pub fn operation(&self) -> Operation {
        self.with(Operation::clone)
    }

    pub fn set_operation(&self, mut new: Operation) -> Result {
        let graph = Graph::find(self.graph)?;
        let checked =
            carry_over(&self.operation(), &mut new).and_then(|()| graph.adopt_graphs(&new));
        checked.inspect_err(|_| discard_graphs(&new))?;
        let old = std::mem::replace(&mut *self.operation.lock(), new);
        discard_graphs(&old);
        Ok(())
    }

    /// Of a kernel node.
    pub fn attribute(&self, id: CUlaunchAttributeID) -> Result<Value> {
        match &*self.operation.lock() {
            Operation::Kernel(launch) => launch.attribute(id),
            Operation::Library(work) => Ok(work.hints.get(id)),
            _ => Err(Error::INVALID_VALUE),
        }
    }

    pub fn set_attribute(&self, id: CUlaunchAttributeID, value: Value) -> Result {
        match &mut *self.operation.lock() {
            Operation::Kernel(launch) => launch.set_attribute(id, value),
            Operation::Library(work) => work.hints.set(id, value),
            _ => Err(Error::INVALID_VALUE),
        }
    }

    pub fn copy_attributes(&self, from: &Self) -> Result {
        let (cooperative, hints) = match from.operation() {
            Operation::Kernel(launch) => (launch.cooperative, launch.hints),
            Operation::Library(work) => (false, work.hints),
            _ => return Err(Error::INVALID_VALUE),
        };
        match &mut *self.operation.lock() {
            Operation::Kernel(launch) => (launch.cooperative, launch.hints) = (cooperative, hints),
            Operation::Library(work) => work.hints = hints,
            _ => return Err(Error::INVALID_VALUE),
        }
        Ok(())
    }

    /// A place for arrays that a query lends to the program, which last as long as the node.
    pub fn lent(&self) -> MutexGuard<'_, Vec<Box<dyn Any + Send>>> {
        self.lent.lock()
    }

    pub fn inputs(&self) -> Result<Vec<Edge>> {
        Ok(Graph::find(self.graph)?
            .contents
            .lock()
            .vertex(self)?
            .inputs
            .to_vec())
    }

    pub fn outputs(&self) -> Result<Vec<Edge>> {
        Ok(Graph::find(self.graph)?
            .contents
            .lock()
            .vertex(self)?
            .outputs
            .to_vec())
    }

    pub fn destroy(&self) -> Result {
        let graph = Graph::find(self.graph)?;
        let mut contents = graph.contents.lock();
        ensure(!contents.has_memory_nodes, Error::NOT_SUPPORTED)?;
        let vertex = contents
            .vertices
            .remove(&self.id)
            .ok_or(Error::INVALID_VALUE)?;
        for neighbour in vertex.inputs.iter().chain(vertex.outputs.iter()) {
            let neighbour = contents.vertex(&neighbour.node)?;
            neighbour.inputs.remove(self.id);
            neighbour.outputs.remove(self.id);
        }
        drop(contents);
        self.discard();
        Ok(())
    }
}
