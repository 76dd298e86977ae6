//! Puts a graph's steps in order, and gives its virtual tensors places in the workspace.

use super::fusion::fuse;
use super::operations::{Home, Id, Step, Work};
use crate::error::Status;
use crate::{Error, Result, require, support};
use library_kernels::element::Real;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub const ALIGNMENT: i64 = 256;

pub struct Program {
    pub steps: Vec<Step>,
    /// Of each virtual tensor, from the workspace's first aligned address.
    pub offsets: BTreeMap<Id, i64>,
    pub workspace_bytes: i64,
}

impl Program {
    pub fn new(steps: Vec<Step>) -> Result<Self> {
        check_ids(&steps)?;
        let mut steps = ordered(steps)?;
        fuse(&mut steps);
        let (offsets, end) = places(&steps)?;
        Ok(Self {
            steps,
            offsets,
            workspace_bytes: if end == 0 { 0 } else { end + ALIGNMENT },
        })
    }

    pub fn multiplies_singles(&self) -> bool {
        let mut products = self
            .steps
            .iter()
            .filter(|it| matches!(it.work, Work::Convolve(_) | Work::Multiply));
        products.any(|step| {
            step.inputs[..2]
                .iter()
                .any(|it| it.layout.element == Real::F32)
        })
    }
}

/// One id stands for one tensor, which at most one step makes.
fn check_ids(steps: &[Step]) -> Result {
    let (mut known, mut made) = (BTreeMap::new(), BTreeSet::new());
    for step in steps {
        for operand in step.inputs.iter().chain([&step.result]) {
            let traits = (operand.home, operand.layout.element, operand.layout.count());
            require(
                *known.entry(operand.id).or_insert(traits) == traits,
                "two tensors that differ have one id",
            )?;
        }
        require(
            made.insert(step.result.id),
            "two operations make the same tensor",
        )?;
    }
    let mut inputs = steps.iter().flat_map(|it| &it.inputs);
    support(
        inputs.all(|it| it.home != Home::Virtual || made.contains(&it.id)),
        "a virtual tensor that nothing makes",
    )
}

fn ordered(mut waiting: Vec<Step>) -> Result<Vec<Step>> {
    const CYCLE: Error =
        Error::unsupported("a graph with a cycle").with(Status::NOT_SUPPORTED_GRAPH_PATTERN);
    let mut unmade = BTreeSet::from_iter(waiting.iter().map(|it| it.result.id));
    let mut steps = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |step: &Step| !step.inputs.iter().any(|it| unmade.contains(&it.id));
        let step = waiting.remove(waiting.iter().position(is_ready).ok_or(CYCLE)?);
        unmade.remove(&step.result.id);
        steps.push(step);
    }
    Ok(steps)
}

/// Each takes the first gap among those that are still to be read.
fn places(steps: &[Step]) -> Result<(BTreeMap<Id, i64>, i64)> {
    let uses = steps
        .iter()
        .enumerate()
        .flat_map(|(at, step)| step.inputs.iter().map(move |it| (it.id, at)));
    let last_uses = BTreeMap::from_iter(uses);
    let (mut offsets, mut end) = (BTreeMap::new(), 0);
    let mut live: Vec<(Range<i64>, usize)> = Vec::new();
    for (at, Step { result, .. }) in steps
        .iter()
        .enumerate()
        .filter(|it| it.1.result.home == Home::Virtual)
    {
        live.retain(|it| it.1 >= at);
        let bytes = result.layout.count() * result.layout.element.bytes();
        let bytes = library_kernels::parts(bytes, ALIGNMENT) * ALIGNMENT;
        let (mut start, mut before) = (0, 0);
        while let Some((taken, _)) = live.get(before).filter(|it| it.0.start < start + bytes) {
            (start, before) = (taken.end, before + 1);
        }
        end = end.max(start + bytes);
        support(end < 1 << 48, "so large a workspace")?;
        live.insert(
            before,
            (
                start..start + bytes,
                last_uses.get(&result.id).copied().unwrap_or(at),
            ),
        );
        offsets.insert(result.id, start);
    }
    Ok((offsets, end))
}
