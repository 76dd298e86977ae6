//! Puts a graph's plan into the device's own form, in which a launch costs little and branches overlap.
//!
//! Child graphs are spliced in. Each stretch of steps that need nothing of the host becomes one recording,
//! and the other steps run between those as they do in a plan.

use super::staged::Staged;
use crate::Result;
use crate::graph::plan::{Plan, Step};
use crate::memory::map::{Allocation, Found};
use crate::operation::Operation;
use crate::stream::Stream;
use backend_api::{Pageable, Recording, Task, Work};
use rustc_hash::FxHashSet;
use std::sync::{Arc, Weak};

/// Less work than this is as quickly queued as replayed.
const LEAST_TASKS: usize = 2;
/// HIP walks a graph by recursion, and in more than linear time.
const MOST_TASKS: usize = 1024;

pub(super) struct Script {
    context: u64,
    parts: Vec<Part>,
    /// What recorded operations came to, where that can change with no update of the graph.
    premises: Vec<(Operation, Resolved)>,
}

enum Part {
    Step(Step),
    Recorded(Arc<dyn Recording>),
}

/// An operation as the back end's work, with the memory that it copies or fills.
struct Resolved {
    work: Work,
    memory: Vec<Weak<Allocation>>,
    /// For a launch: whether only its code can change, as for any launch of that kernel and shape.
    has_fixed_arguments: bool,
}

/// A step of the plan or of a child graph. With `None` it only joins its inputs.
struct Entry<'a> {
    step: Option<&'a Step>,
    inputs: Vec<usize>,
}

/// Appends a plan's steps, after those at `before`. Gives the position of each.
fn splice<'a>(plan: &'a Plan, before: &[usize], entries: &mut Vec<Entry<'a>>) -> Vec<usize> {
    let mut positions = Vec::with_capacity(plan.steps.len());
    for step in &plan.steps {
        let mut inputs = match &step.inputs[..] {
            [] => before.to_vec(),
            inputs => inputs.iter().map(|&input| positions[input]).collect(),
        };
        let step = match (&step.operation, &*step.inner) {
            (Operation::Child(_), [child]) if child.conditions.is_empty() => {
                if !child.steps.is_empty() {
                    entries.push(Entry { step: None, inputs });
                    inputs = splice(child, &[entries.len() - 1], entries);
                }
                None
            }
            _ => Some(step),
        };
        positions.push(entries.len());
        entries.push(Entry { step, inputs });
    }
    positions
}

impl Resolved {
    fn of(work: Work) -> Self {
        Self {
            work,
            memory: Vec::new(),
            has_fixed_arguments: true,
        }
    }

    /// `None` if it reaches into another device.
    fn using(work: Work, memory: impl IntoIterator<Item = Found>, stream: &Stream) -> Option<Self> {
        let own = |it: Found| {
            stream
                .context
                .device
                .is_near(&it)
                .then(|| Arc::downgrade(&it.allocation))
        };
        let memory = memory.into_iter().map(own).collect::<Option<_>>()?;
        Some(Self {
            work,
            memory,
            has_fixed_arguments: false,
        })
    }

    /// `None` if it can't be recorded. If it is invalid, running it will say so.
    fn operation(operation: &Operation, stream: &Stream) -> Option<Self> {
        match operation {
            Operation::Empty => Some(Self::of(Work::Nothing)),
            Operation::Kernel(launch) => {
                let (launch, has_fixed_arguments) = launch.for_replay(stream).ok()??;
                Some(Self {
                    has_fixed_arguments,
                    ..Self::of(Work::Launch(launch))
                })
            }
            Operation::Copy(copy) => {
                let (transfer, sides) = copy.resolve().ok()?;
                let is_plain = transfer.extent[1..] == [1, 1]
                    && transfer.pageable() == Pageable::Unused
                    && Staged::if_needed(copy, &transfer, &sides, stream.context.device).is_none();
                Self::using(
                    Work::Transfer(transfer),
                    sides.into_iter().flatten(),
                    stream,
                )
                .filter(|_| is_plain)
            }
            Operation::Fill(fill) => {
                let (fill, found) = fill.resolve().ok().filter(|(fill, _)| fill.rows == 1)?;
                Self::using(Work::Fill(fill), [found], stream)
            }
            _ => None,
        }
    }

    fn step(step: Option<&Step>, stream: &Stream) -> Option<Self> {
        match step {
            Some(step) if step.enabled || step.updates().is_some() => {
                Self::operation(&step.operation, stream)
            }
            _ => Some(Self::of(Work::Nothing)),
        }
    }

    fn is_same(&self, other: &Self) -> bool {
        let addresses = |it: &Self| Vec::from_iter(it.memory.iter().map(Weak::as_ptr));
        self.work == other.work && addresses(self) == addresses(other)
    }
}

impl Script {
    pub fn new(plan: &Plan, stream: &Stream) -> Self {
        let mut entries = Vec::new();
        splice(plan, &[], &mut entries);
        let resolved = Vec::from_iter(entries.iter().map(|it| Resolved::step(it.step, stream)));
        let mut script = Self {
            context: stream.context.id,
            parts: Vec::new(),
            premises: Vec::new(),
        };
        let mut resolved = resolved.into_iter().enumerate().peekable();
        while let Some(&(start, _)) = resolved.peek() {
            let next = || resolved.next_if(|(_, it)| it.is_some())?.1;
            let stretch = Vec::from_iter(std::iter::from_fn(next).take(MOST_TASKS));
            if stretch.is_empty() {
                resolved.next();
            }
            let entries = &entries[start..start + stretch.len().max(1)];
            if !script.record(start, entries, stretch, stream) {
                let steps = entries.iter().filter_map(|it| it.step.cloned());
                script.parts.extend(steps.map(Part::Step));
            }
        }
        script
    }

    /// Says whether the device took the stretch. All before its start has ended when it runs.
    fn record(
        &mut self,
        start: usize,
        entries: &[Entry<'_>],
        stretch: Vec<Resolved>,
        stream: &Stream,
    ) -> bool {
        if stretch.iter().filter(|it| it.work != Work::Nothing).count() < LEAST_TASKS {
            return false;
        }
        let task = |(entry, resolved): (&Entry<'_>, &Resolved)| Task {
            work: resolved.work.clone(),
            inputs: entry
                .inputs
                .iter()
                .filter_map(|input| input.checked_sub(start))
                .collect(),
        };
        let tasks = Vec::from_iter(entries.iter().zip(&stretch).map(task));
        match stream.make_recording(&tasks) {
            Ok(recording) => self.parts.push(Part::Recorded(recording)),
            Err(error) => {
                log::debug!(target: "graph", "{} nodes are not recorded: {error}", tasks.len());
                return false;
            }
        }
        log::debug!(target: "graph", "recorded {} nodes", tasks.len());
        let mut kinds = FxHashSet::default();
        for (entry, resolved) in entries.iter().zip(stretch) {
            let Some(Step { operation, .. }) =
                entry.step.filter(|_| resolved.work != Work::Nothing)
            else {
                continue;
            };
            let is_covered = matches!(operation, Operation::Kernel(it) if resolved.has_fixed_arguments
                && !kinds.insert((Arc::as_ptr(&it.function), it.geometry.grid, it.geometry.block, it.geometry.dynamic_shared)));
            if !is_covered {
                self.premises.push((operation.clone(), resolved));
            }
        }
        true
    }

    /// Whether it does in this stream what its plan would do now, and as fast as it can.
    pub fn is_current(&self, stream: &Stream) -> bool {
        let holds = |(operation, then): &(Operation, Resolved)| {
            Resolved::operation(operation, stream).is_some_and(|now| now.is_same(then))
        };
        let is_outdated = |part: &Part| matches!(part, Part::Recorded(it) if it.is_outdated());
        self.context == stream.context.id
            && self.premises.iter().all(holds)
            && !self.parts.iter().any(is_outdated)
    }

    pub fn has_recordings(&self) -> bool {
        self.parts.iter().any(|it| matches!(it, Part::Recorded(_)))
    }

    pub fn run(&self, plan: &Plan, stream: &Stream) -> Result {
        plan.reset_conditions(stream)?;
        self.parts.iter().try_for_each(|part| match part {
            Part::Step(step) => step.run(stream, None),
            Part::Recorded(recording) => {
                let recording = recording.clone();
                stream.enqueue(|line| line.add(move |queue| queue.replay(&recording)))?;
                stream.finish_if_launches_block()
            }
        })
    }
}
