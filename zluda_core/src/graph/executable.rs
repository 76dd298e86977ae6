//! An instantiated graph. A launch queues copies of its parameters, so it can be changed at once.

use super::plan::{self, Plan, Refusal, Step};
use super::{Graph, Node, node};
use crate::context::Context;
use crate::error::{OrCuda, unsupported};
use crate::handle::object;
use crate::operation::Operation;
use crate::stream::Stream;
use crate::{Error, Handle, Object, Result, background, valid};
use backend_api::Event;
use cuda_types::{CUgraphExecUpdateResult as Reason, CUgraphInstantiate_flags as Flags};
use parking_lot::Mutex;
use std::sync::Arc;

const AUTO_FREE: u64 = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH.0 as u64;
const UPLOAD: u64 = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD.0 as u64;
const DEVICE_LAUNCH: u64 = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH.0 as u64;
const NODE_PRIORITY: u64 = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0 as u64;

pub struct Executable {
    handle: Handle,
    context: Arc<Context>,
    pub flags: u64,
    state: Mutex<State>,
}
object!(Executable, INVALID_VALUE);

struct State {
    plan: Plan,
    last_launch: Option<LastLaunch>,
}

/// Each launch comes after the one before, whatever their streams.
struct LastLaunch {
    stream: u64,
    end: Arc<dyn Event>,
}

impl State {
    /// Lets go of what launches may still be using.
    fn retire(&self, plan: Plan) -> Result {
        match &self.last_launch {
            Some(last) if plan.holds_resources() => background::keep_until(last.end.clone(), plan),
            _ => Ok(()),
        }
    }

    fn step_of(&mut self, node: &Node) -> Result<&mut Step> {
        self.plan.step_of(node.handle()).ok_or(Error::INVALID_VALUE)
    }

    fn switchable(&mut self, node: &Node) -> Result<&mut bool> {
        let step = self.step_of(node)?;
        valid(matches!(
            step.operation,
            Operation::Kernel(_) | Operation::Copy(_) | Operation::Fill(_)
        ))?;
        Ok(&mut step.enabled)
    }
}

impl Executable {
    pub fn instantiate(graph: &Graph, flags: u64) -> Result<Arc<Self>> {
        let context = Context::current()?;
        valid(flags & !(AUTO_FREE | UPLOAD | DEVICE_LAUNCH | NODE_PRIORITY) == 0)?;
        if flags & DEVICE_LAUNCH != 0 {
            valid(flags & AUTO_FREE == 0)?;
            return Err(unsupported("graphs that kernels launch"));
        }
        let state = Mutex::new(State {
            plan: Plan::of(graph)?,
            last_launch: None,
        });
        let executable = Self::table().insert(|handle| Self {
            handle,
            context,
            flags: flags & AUTO_FREE,
            state,
        })?;
        executable.context.own(&*executable);
        Ok(executable)
    }

    /// Its launches go on.
    pub fn destroy(&self) -> Result {
        self.context.disown(self.handle)?;
        let mut state = self.state.lock();
        let plan = std::mem::take(&mut state.plan);
        state.retire(plan)
    }

    /// Its kernels were loaded when their nodes were added, so only the checks are left.
    pub fn upload(&self, stream: &Stream) -> Result {
        stream.refuse_capture()
    }

    pub fn launch(&self, stream: &Stream) -> Result {
        stream.refuse_capture()?;
        let mut state = self.state.lock();
        state.plan.check_each(&|operation| match operation {
            Operation::Kernel(launch) => launch.check_alive(),
            Operation::Allocate(node) => {
                valid(self.flags & AUTO_FREE != 0 || !node.allocation.is_live())
            }
            _ => Ok(()),
        })?;
        let last = state.last_launch.take();
        let end = match last {
            // Something else may be waiting for the old event to release what that launch used.
            Some(last) if last.stream == stream.id && Arc::strong_count(&last.end) == 1 => last.end,
            other => {
                other.map_or(Ok(()), |last| {
                    stream.enqueue(|queue| queue.wait(&*last.end))
                })?;
                stream
                    .context
                    .device
                    .backend
                    .create_event(false)
                    .or_cuda()?
                    .into()
            }
        };
        let result = state
            .plan
            .run(stream)
            .and(stream.enqueue(|queue| queue.record(&*end)));
        state.last_launch = Some(LastLaunch {
            stream: stream.id,
            end,
        });
        result
    }

    pub fn update(&self, graph: &Graph) -> Result<(), Refusal> {
        let failed = |_| Refusal::new(Reason::CU_GRAPH_EXEC_UPDATE_ERROR, Handle::NULL);
        let mut new = Plan::of(graph).map_err(failed)?;
        let mut state = self.state.lock();
        state.plan.check_update(&new)?;
        state.plan.trade(&mut new);
        state.retire(new).map_err(failed)
    }

    /// A child graph within the operation is only read.
    pub fn set_operation(&self, node: &Node, mut operation: Operation) -> Result {
        let mut inner = plan::inner_plans(&operation)?;
        let mut state = self.state.lock();
        let step = state.step_of(node)?;
        node::carry_over(&step.operation, &mut operation)?;
        valid(step.operation.context().map(|old| old.id) == operation.context().map(|new| new.id))?;
        for (old, new) in step.inner.iter_mut().zip(&mut inner) {
            old.check_update(new)
                .map_err(|_| Error::GRAPH_EXEC_UPDATE_FAILURE)?;
            old.trade(new);
        }
        step.operation = operation;
        inner.into_iter().try_for_each(|old| state.retire(old))
    }

    pub fn is_enabled(&self, node: &Node) -> Result<bool> {
        Ok(*self.state.lock().switchable(node)?)
    }

    pub fn set_enabled(&self, node: &Node, enabled: bool) -> Result {
        *self.state.lock().switchable(node)? = enabled;
        Ok(())
    }
}
