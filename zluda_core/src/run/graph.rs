//! Runs a graph's plan, one node after another in the stream of the launch. The host has to read the
//! condition of a conditional node, so those run in a [steered](Stream::steer) stream.

use super::environment::Environment;
use crate::Result;
use crate::error::OrCuda;
use crate::graph::plan::{Plan, Step};
use crate::graph::{Condition, Conditional};
use crate::operation::Operation;
use crate::stream::Stream;
use cuda_types::CUgraphConditionalNodeType as Kind;
use std::sync::Arc;

impl Plan {
    pub(super) fn run(&self, stream: &Stream, environment: Option<&Arc<Environment>>) -> Result {
        self.reset_conditions(stream)?;
        self.steps
            .iter()
            .try_for_each(|step| step.run(stream, environment))
    }

    pub(super) fn reset_conditions(&self, stream: &Stream) -> Result {
        self.conditions.iter().try_for_each(|it| it.reset(stream))
    }
}

impl Step {
    pub(super) fn run(&self, stream: &Stream, environment: Option<&Arc<Environment>>) -> Result {
        if let Some(context) = self.operation.context()
            && context.id != stream.context.id
        {
            return stream.delegate(context, |side| self.run(side, environment));
        }
        match &self.operation {
            Operation::Kernel(launch) if let Some(updates) = launch.updates.clone() => {
                let (mut launch, enabled) = (launch.clone(), self.enabled);
                let environment = environment.cloned();
                stream.steer(move |stream| match updates.change(&mut launch, enabled) {
                    true => launch.run(stream, environment.as_ref()),
                    false => Ok(()),
                })
            }
            _ if !self.enabled => Ok(()),
            Operation::Kernel(launch) => launch.run(stream, environment),
            Operation::Child(_) => {
                (self.inner.iter()).try_for_each(|it| it.run(stream, environment))
            }
            Operation::Conditional(conditional) => {
                let (conditional, bodies) = (conditional.clone(), self.inner.clone());
                let environment = environment.cloned();
                stream.steer(move |stream| {
                    conditional.run(stream, |body| {
                        bodies[body].run(stream, environment.as_ref())
                    })
                })
            }
            operation => operation.run(stream),
        }
    }
}

impl Condition {
    fn reset(&self, stream: &Stream) -> Result {
        let fill = |value| {
            stream
                .enqueue(|line| line.fill(backend_api::Fill::words(self.word.address(), value, 1)))
        };
        self.default.map_or(Ok(()), fill)
    }

    fn read(&self, stream: &Stream) -> Result<usize> {
        stream.finish()?;
        Ok(self.word.poll(0).or_cuda()? as usize)
    }
}

impl Conditional {
    fn run(&self, stream: &Stream, run_body: impl Fn(usize) -> Result) -> Result {
        if self.kind == Kind::CU_GRAPH_COND_TYPE_WHILE {
            while self.condition.read(stream)? != 0 {
                run_body(0)?;
            }
            return Ok(());
        }
        let value = self.condition.read(stream)?;
        let body = if self.kind == Kind::CU_GRAPH_COND_TYPE_IF {
            usize::from(value == 0)
        } else {
            value
        };
        if body < self.bodies.len() {
            run_body(body)
        } else {
            Ok(())
        }
    }
}
