//! A graph frozen in an order that respects its edges.

use super::user_object::Shares;
use super::{Condition, Graph, node};
use crate::module::NodeUpdates;
use crate::operation::Operation;
use crate::{Handle, Object, Result};
use cuda_types::CUgraphExecUpdateResult as Reason;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

#[derive(Clone, Default)]
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    /// The step of each node of the graph that was instantiated, or the one that it lies within.
    pub positions: FxHashMap<Handle, usize>,
    user_objects: Shares,
    pub conditions: Vec<Arc<Condition>>,
}

#[derive(Clone)]
pub(crate) struct Step {
    pub node: Handle,
    pub operation: Operation,
    pub enabled: bool,
    /// The positions of the steps that it depends on.
    pub inputs: Vec<usize>,
    /// A child graph, or the bodies of a conditional. Launches that have yet to get there share them.
    pub inner: Arc<[Plan]>,
}

/// Why one graph can't update another.
pub struct Refusal {
    pub reason: Reason,
    pub node: Handle,
    pub from: Handle,
}

impl Refusal {
    pub(crate) fn new(reason: Reason, node: Handle) -> Self {
        Self {
            reason,
            node,
            from: Handle::NULL,
        }
    }
}

pub(crate) fn inner_plans(operation: &Operation) -> Result<Vec<Plan>> {
    node::graphs(operation)
        .iter()
        .map(|graph| Plan::of(graph))
        .collect()
}

impl Graph {
    pub fn has_cycle(&self) -> bool {
        Plan::of(self).is_err()
    }
}

impl Plan {
    /// Among nodes that are ready, the one that was added first goes first. A cycle is an error.
    pub fn of(graph: &Graph) -> Result<Self> {
        let contents = graph.contents.lock();
        let mut plan = Self {
            user_objects: contents.user_objects.clone(),
            conditions: contents.conditions.clone(),
            ..Self::default()
        };
        let mut waiting: FxHashMap<_, _> = contents
            .vertices
            .iter()
            .map(|(&id, vertex)| (id, vertex.inputs.iter().len()))
            .collect();
        let mut ready: BinaryHeap<_> = waiting
            .iter()
            .filter(|entry| *entry.1 == 0)
            .map(|entry| Reverse(*entry.0))
            .collect();
        while let Some(Reverse(id)) = ready.pop() {
            let vertex = &contents.vertices[&id];
            let (node, operation) = (vertex.node.handle(), vertex.node.operation());
            let mut inputs: Vec<_> = vertex
                .inputs
                .iter()
                .map(|edge| plan.positions[&edge.node.handle()])
                .collect();
            inputs.sort_unstable();
            let inner = inner_plans(&operation)?;
            let within = inner.iter().flat_map(|inner| inner.positions.keys());
            let position = plan.steps.len();
            (plan.positions).extend(within.chain([&node]).map(|&node| (node, position)));
            plan.steps.push(Step {
                node,
                inner: inner.into(),
                operation,
                enabled: true,
                inputs,
            });
            for next in vertex.outputs.iter().map(|edge| edge.node.id) {
                if *waiting
                    .entry(next)
                    .and_modify(|inputs| *inputs -= 1)
                    .or_default()
                    == 0
                {
                    ready.push(Reverse(next));
                }
            }
        }
        crate::valid(plan.steps.len() == contents.vertices.len()).map(|()| plan)
    }

    pub fn step_of(&mut self, node: Handle) -> Option<&mut Step> {
        let step = &mut self.steps[*self.positions.get(&node)?];
        if step.node == node {
            return Some(step);
        }
        Arc::make_mut(&mut step.inner)
            .iter_mut()
            .find_map(|inner| inner.step_of(node))
    }

    pub fn check_each(&self, check: &impl Fn(&Operation) -> Result) -> Result {
        self.steps.iter().try_for_each(|step| {
            check(&step.operation)?;
            step.inner
                .iter()
                .try_for_each(|inner| inner.check_each(check))
        })
    }

    /// Whether `new` differs only in parameters.
    pub fn check_update(&self, new: &Self) -> Result<(), Refusal> {
        let topology = Reason::CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        if self.steps.len() != new.steps.len() {
            return Err(Refusal::new(topology, Handle::NULL));
        }
        for (old, step) in self.steps.iter().zip(&new.steps) {
            if old.inputs != step.inputs {
                let stranger = step
                    .inputs
                    .iter()
                    .find(|input| old.inputs.binary_search(input).is_err());
                let from = stranger.map_or(Handle::NULL, |&input| new.steps[input].node);
                return Err(Refusal {
                    from,
                    ..Refusal::new(topology, step.node)
                });
            }
            if let Some(reason) = forbidden_change(&old.operation, &step.operation) {
                return Err(Refusal::new(reason, step.node));
            }
            old.inner
                .iter()
                .zip(&*step.inner)
                .try_for_each(|(old, new)| old.check_update(new))?;
        }
        Ok(())
    }

    /// Trades parameters with a plan that passed [`check_update`](Self::check_update). Each keeps
    /// its own nodes, and which of them are enabled.
    pub fn trade(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.user_objects, &mut other.user_objects);
        std::mem::swap(&mut self.conditions, &mut other.conditions);
        for (own, other) in self.steps.iter_mut().zip(&mut other.steps) {
            std::mem::swap(&mut own.operation, &mut other.operation);
            Arc::make_mut(&mut own.inner)
                .iter_mut()
                .zip(Arc::make_mut(&mut other.inner))
                .for_each(|(own, other)| own.trade(other));
        }
    }

    /// Whether it holds something that must last until its launches have ended.
    pub fn holds_resources(&self) -> bool {
        let is_memory = |operation: &Operation| {
            matches!(operation, Operation::Allocate(_) | Operation::Free(_))
        };
        !self.user_objects.is_empty()
            || !self.conditions.is_empty()
            || self.steps.iter().any(|step| {
                is_memory(&step.operation) || step.inner.iter().any(Self::holds_resources)
            })
    }
}

fn forbidden_change(old: &Operation, new: &Operation) -> Option<Reason> {
    let parameters = Reason::CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    match (old, new) {
        _ if old.node_type() != new.node_type() => {
            Some(Reason::CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED)
        }
        (Operation::Kernel(old), Operation::Kernel(new)) => (old.cooperative != new.cooperative)
            .then_some(Reason::CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED),
        (Operation::Conditional(old), Operation::Conditional(new)) => {
            ((old.kind, old.bodies.len()) != (new.kind, new.bodies.len())).then_some(parameters)
        }
        _ => None,
    }
}

impl Step {
    pub fn updates(&self) -> Option<&NodeUpdates> {
        match &self.operation {
            Operation::Kernel(launch) => launch.updates.as_deref(),
            _ => None,
        }
    }
}
