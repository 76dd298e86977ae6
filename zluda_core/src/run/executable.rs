//! An instantiated graph. A launch queues copies of its parameters, so it can be changed at once.

use super::environment::{self, Environment, Run};
use super::script::Script;
use crate::context::Context;
use crate::graph::plan::{self, Plan, Refusal, Step};
use crate::graph::{Graph, Node, node};
use crate::handle::object;
use crate::line::Marker;
use crate::operation::Operation;
use crate::stream::Stream;
use crate::{Error, Handle, Object, Result, activity, background, valid};
use cuda_types::{CUgraphExecUpdateResult as Reason, CUgraphInstantiate_flags as Flags};
use parking_lot::Mutex;
use std::cell::Cell;
use std::sync::Arc;

const AUTO_FREE: u64 = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH.0 as u64;
const UPLOAD: u64 = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD.0 as u64;
const DEVICE_LAUNCH: u64 = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH.0 as u64;
const NODE_PRIORITY: u64 = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0 as u64;

pub struct Executable {
    handle: Handle,
    pub id: u32,
    context: Arc<Context>,
    pub flags: u64,
    state: Mutex<State>,
    /// If kernels may launch it, the plan as of its last upload.
    uploaded: Mutex<Option<Arc<Plan>>>,
}
object!(Executable, INVALID_VALUE);

struct State {
    plan: Plan,
    /// The plan in the device's own form.
    script: Option<Script>,
    /// A graph that is changed before each launch is not worth recording.
    has_changed: bool,
    last_launch: Option<LastLaunch>,
}

/// Each launch comes after the one before, whatever their streams.
struct LastLaunch {
    stream: u64,
    end: Arc<Marker>,
}

impl State {
    /// Drops an old plan once the last launch, which may use its memory and user objects, has ended.
    fn retire(&self, plan: Plan) -> Result {
        match &self.last_launch {
            Some(last) if plan.holds_resources() => background::keep_until(last.end.clone(), plan),
            _ => Ok(()),
        }
    }

    /// Drops the script once the last launch has ended.
    fn retire_script(&mut self) -> Result {
        match self.script.take().zip(self.last_launch.as_ref()) {
            Some((script, last)) if script.has_recordings() => {
                background::keep_until(last.end.clone(), script)
            }
            _ => Ok(()),
        }
    }

    fn note_change(&mut self) -> Result {
        self.has_changed = true;
        self.retire_script()
    }

    fn revise_script(&mut self, stream: &Stream) -> Result {
        if self
            .script
            .as_ref()
            .is_some_and(|it| !it.is_current(stream))
        {
            self.retire_script()?;
        }
        // That log has a line for each launch of a kernel.
        let is_traced = log::log_enabled!(target: "launch", log::Level::Trace);
        if !std::mem::take(&mut self.has_changed) && self.script.is_none() && !is_traced {
            self.script = Some(Script::new(&self.plan, stream));
        }
        Ok(())
    }

    fn step_of(&mut self, node: &Node) -> Result<&mut Step> {
        self.plan.step_of(node.handle()).ok_or(Error::INVALID_VALUE)
    }

    fn switchable(&mut self, node: &Node) -> Result<&mut Step> {
        let step = self.step_of(node)?;
        valid(matches!(
            step.operation,
            Operation::Kernel(_) | Operation::Library(_) | Operation::Copy(_) | Operation::Fill(_)
        ))?;
        Ok(step)
    }
}

fn needs_no_host(operation: &Operation) -> bool {
    use Operation::{Child, Conditional, Copy, Empty, Fill, Kernel, Library};
    matches!(
        operation,
        Empty | Kernel(_) | Library(_) | Copy(_) | Fill(_) | Child(_) | Conditional(_)
    )
}

impl Executable {
    pub fn instantiate(graph: &Graph, flags: u64) -> Result<Arc<Self>> {
        let context = Context::current()?;
        valid(flags & !(AUTO_FREE | UPLOAD | DEVICE_LAUNCH | NODE_PRIORITY) == 0)?;
        let plan = Plan::of(graph)?;
        if flags & DEVICE_LAUNCH != 0 {
            valid(flags & AUTO_FREE == 0)?;
            plan.check_each(&|operation| valid(needs_no_host(operation)))?;
        }
        let uploaded = Mutex::new((flags & DEVICE_LAUNCH != 0).then(|| plan.clone().into()));
        let state = Mutex::new(State {
            plan,
            script: None,
            has_changed: false,
            last_launch: None,
        });
        let executable = Self::table().insert(|handle| Self {
            handle,
            id: crate::handle::unique_id() as u32,
            context,
            flags: flags & (AUTO_FREE | DEVICE_LAUNCH),
            state,
            uploaded,
        })?;
        executable.context.own(&*executable);
        Ok(executable)
    }

    /// Launches that are already queued still run.
    pub fn destroy(&self) -> Result {
        self.context.disown(self.handle)?;
        let mut state = self.state.lock();
        let plan = std::mem::take(&mut state.plan);
        state.retire_script().and(state.retire(plan))
    }

    /// Its kernels were loaded when their nodes were added, so it matters only to launches from kernels.
    pub fn upload(&self, stream: &Stream) -> Result {
        stream.refuse_capture()?;
        self.upload_if_for_kernels(&self.state.lock().plan);
        Ok(())
    }

    fn upload_if_for_kernels(&self, plan: &Plan) -> Option<Run> {
        (self.flags & DEVICE_LAUNCH != 0)
            .then(|| *self.uploaded.lock() = Some(plan.clone().into()))?;
        self.uploaded()
    }

    pub(super) fn uploaded(&self) -> Option<Run> {
        let (graph, plan) = (self.handle, self.uploaded.lock().clone()?);
        Some(Run { graph, plan })
    }

    fn run(&self, state: &State, stream: &Stream, launches_graphs: bool) -> Result {
        let plan = &state.plan;
        let is_watched = || activity::times_work() || super::compared::is_wanted();
        if let Some(run) = self.upload_if_for_kernels(plan) {
            stream.steer(|stream| environment::run_all(vec![run], 0, stream))
        } else if launches_graphs {
            let environment = Arc::<Environment>::default();
            plan.run(stream, Some(&environment))?;
            stream.steer(move |stream| environment.run_tails(stream))
        } else if let Some(script) = state.script.as_ref().filter(|_| !is_watched()) {
            script.run(plan, stream)
        } else {
            plan.run(stream, None)
        }
    }

    pub fn launch(&self, stream: &Stream) -> Result {
        stream.refuse_capture()?;
        let mut state = self.state.lock();
        let launches_graphs = Cell::new(false);
        state.plan.check_each(&|operation| match operation {
            Operation::Kernel(launch) => {
                launch.check_alive()?;
                launches_graphs.set(launches_graphs.get() || launch.launches_graphs()?);
                launch.bind_references()
            }
            Operation::Allocate(node) => {
                valid(self.flags & AUTO_FREE != 0 || !node.allocation.is_live())
            }
            _ => Ok(()),
        })?;
        if self.flags & DEVICE_LAUNCH == 0 && !launches_graphs.get() {
            state.revise_script(stream)?;
        }
        let last = state.last_launch.take();
        let end = match last {
            // Something else may be waiting for the old event to release what that launch used.
            Some(last) if last.stream == stream.id && Arc::strong_count(&last.end) == 1 => last.end,
            other => {
                other.map_or(Ok(()), |last| stream.enqueue(|line| line.wait(&last.end)))?;
                Arc::default()
            }
        };
        let result = self
            .run(&state, stream, launches_graphs.get())
            .and(stream.enqueue(|line| line.record(&end)));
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
        state.note_change().and(state.retire(new)).map_err(failed)
    }

    /// A child graph within the operation is only read.
    pub fn set_operation(&self, node: &Node, mut operation: Operation) -> Result {
        let mut inner = plan::inner_plans(&operation)?;
        let mut state = self.state.lock();
        state.note_change()?;
        let step = state.step_of(node)?;
        node::carry_over(&step.operation, &mut operation)?;
        valid(step.operation.context().map(|old| old.id) == operation.context().map(|new| new.id))?;
        for (old, new) in Arc::make_mut(&mut step.inner).iter_mut().zip(&mut inner) {
            old.check_update(new)
                .map_err(|_| Error::GRAPH_EXEC_UPDATE_FAILURE)?;
            old.trade(new);
        }
        step.operation = operation;
        step.updates().inspect(|it| it.forget_parameters());
        inner.into_iter().try_for_each(|old| state.retire(old))
    }

    pub fn is_enabled(&self, node: &Node) -> Result<bool> {
        Ok(self.state.lock().switchable(node)?.enabled)
    }

    pub fn set_enabled(&self, node: &Node, enabled: bool) -> Result {
        let mut state = self.state.lock();
        let step = state.switchable(node)?;
        step.updates().inspect(|it| it.forget_enabled());
        match std::mem::replace(&mut step.enabled, enabled) == enabled {
            true => Ok(()),
            false => state.note_change(),
        }
    }
}
