//! Dynamic parallelism: the host's side of `ptx_syntax::device_runtime`.
//!
//! A parent kernel only records its launches, copies and fills in a buffer. Once it has ended, the host
//! reads the records and runs them depth first, in order, with tail launches last. CUDA allows that order
//! whatever the streams and events, since a parent can't wait for its children.

use super::environment::Environment;
use super::kernel::Surroundings;
use super::records::{Record, Work};
use crate::module::{Function, Launch, Layout};
use crate::stream::Stream;
use crate::{Error, Result, diagnostics, memory};
use ptx_syntax::device_runtime::{NOT_SUBMITTED, TAIL_STREAM, USED_OFFSET};
use std::collections::BTreeSet;
use std::sync::Arc;

/// A launch from the host, and all that descends from it.
struct Family<'a> {
    stream: &'a Stream,
    graph: Option<&'a Arc<Environment>>,
    /// The kernels whose addresses have been seen so far, which parents may hand down.
    named: BTreeSet<usize>,
}

/// The stream is a steered one.
pub(super) fn run(parent: Launch, stream: &Stream, graph: Option<&Arc<Environment>>) -> Result {
    let mut family = Family {
        stream,
        graph,
        named: BTreeSet::new(),
    };
    let mut pending = vec![Work::Kernel(Box::new(parent))];
    while let Some(work) = pending.pop() {
        match work {
            Work::Kernel(launch) => pending.extend(family.launch(&launch)?.into_iter().rev()),
            other => other.run(stream, graph)?,
        }
    }
    Ok(())
}

/// Runs a kernel, and nothing that it asks for.
pub(super) fn run_childless(launch: &Launch, stream: &Stream) -> Result {
    let (graph, named) = Default::default();
    let mut family = Family {
        stream,
        graph,
        named,
    };
    match launch.uses_runtime()? {
        true => (family.launch_parent(launch, Surroundings::of(None))).map(drop),
        false => launch.run_plainly(stream, Surroundings::of(None)),
    }
}

impl Family<'_> {
    /// Gives what the kernel has asked for, in the order in which to do it.
    fn launch(&mut self, launch: &Launch) -> Result<Vec<Work>> {
        let surroundings = Surroundings::of(self.graph);
        match launch.uses_runtime() {
            Ok(true) => return self.launch_parent(launch, surroundings),
            Ok(false) => launch.run_alone(self.stream, surroundings)?,
            // As on NVIDIA's driver, that only skips the child.
            Err(Error::INVALID_VALUE) => diagnostics::report(format_args!(
                "a kernel launched {:?} with a grid, block or shared size that is not valid",
                launch.function.name()
            )),
            Err(error) => return Err(error),
        }
        Ok(Vec::new())
    }

    fn launch_parent(&mut self, launch: &Launch, surroundings: Surroundings) -> Result<Vec<Work>> {
        let (module, stream) = (&launch.function.module, self.stream);
        self.named.extend(&launch.function.runtime_needs()?.kernels);
        let layout = Layout::of(module, &self.named)?;
        let block = stream
            .context
            .runtime_blocks
            .take(stream.context.device, layout.bytes())?;
        let runtime = block.address();
        let contents = layout.contents_at(runtime);
        stream.enqueue(|line| line.transfer(&memory::upload(runtime, &contents)))?;
        launch.run_alone(
            stream,
            Surroundings {
                runtime,
                ..surroundings
            },
        )?;
        let asked = self.download(runtime + USED_OFFSET, 4)?;
        let asked = u32::from_le_bytes(asked.as_chunks().0[0]);
        if asked > layout.capacity {
            report_overflow(&launch.function, asked, layout.capacity);
        }
        let bytes = asked.min(layout.capacity) as usize * layout.record_bytes;
        let bytes = self.download(runtime + layout.records_offset(), bytes)?;
        let mut records = Vec::from_iter(bytes.chunks(layout.record_bytes).map(Record));
        records.retain(|record| record.stream() != NOT_SUBMITTED);
        records.sort_by_key(|record| record.stream() == TAIL_STREAM);
        records.iter().map(|record| record.work(module)).collect()
    }

    fn download(&self, address: u64, count: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        if count > 0 {
            (self.stream).enqueue(|line| line.transfer(&memory::download(address, &mut bytes)))?;
        }
        self.stream.finish().map(|()| bytes)
    }
}

/// The threads have had an error for it, but few programs look.
fn report_overflow(parent: &Function, asked: u32, room: u32) {
    diagnostics::report(format_args!(
        "{:?} made {asked} launches, and there is room for {room}: raise cudaLimitDevRuntimePendingLaunchCount",
        parent.name()
    ));
}
