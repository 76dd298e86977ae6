//! Launches a kernel: appends the hidden arguments that its compiled code asks for, such as the addresses
//! of module variables, and hands it to the stream.

use super::environment::Environment;
use super::slices::{self, Slice};
use crate::device::SHARED_ALLOCATION_UNIT;
use crate::error::unsupported;
use crate::handle::unique_id;
use crate::line::Watch;
use crate::module::{Arguments, Launch, Loaded, fill_with_zeros};
use crate::operation::Operation;
use crate::stream::Stream;
use crate::{Error, Handle, Result, ensure};
use backend_api::OwnedLaunch;
use ptx_abi::{Hidden, KernelInfo, Pointer};
use std::sync::Arc;

/// The hidden arguments that only the caller knows.
#[derive(Clone, Copy)]
pub(super) struct Surroundings {
    pub graph: Handle,
    /// The address of the device runtime's memory.
    pub runtime: u64,
}

impl Surroundings {
    #[inline]
    pub fn of(environment: Option<&Arc<Environment>>) -> Self {
        let graph = environment.map_or(Handle::NULL, |it| it.device_graph);
        Self { graph, runtime: 0 }
    }
}

impl Launch {
    fn hidden_argument(
        &self,
        hidden: Hidden,
        loaded: &Loaded,
        stream: &Stream,
        slice: Option<&Slice>,
        around: Surroundings,
    ) -> Result<u64> {
        let module = &self.function.module;
        Ok(match hidden {
            Hidden::Variable(id) if module.code.runtime_block == Some(id) => around.runtime,
            Hidden::Graph => around.graph.0,
            Hidden::Variable(id) => module.variables()?.address(id),
            Hidden::Services => module.context.services_for(&loaded.info)?,
            Hidden::DynamicSharedBytes => self.geometry.dynamic_shared.into(),
            Hidden::DeclaredSharedBytes => {
                let bytes = loaded.info.static_shared_bytes + self.geometry.dynamic_shared;
                bytes.next_multiple_of(SHARED_ALLOCATION_UNIT).into()
            }
            Hidden::Constants => module.variables()?.constants.start,
            Hidden::ConstantBytes => {
                let constants = &module.variables()?.constants;
                constants.end - constants.start
            }
            Hidden::FirstBlock => slice.map_or(0, |it| Hidden::pack(it.tile.origin)),
            Hidden::WholeGrid => Hidden::pack(self.geometry.grid.map(u64::from)),
            Hidden::Frames => slice.map_or(0, |it| it.frames),
            Hidden::FrameBytes => slice.map_or(0, |it| it.frame_bytes.into()),
            Hidden::Overflow => slice.map_or(0, |it| it.overflow),
            Hidden::OverflowBytes => slice.map_or(0, |it| it.overflow_bytes.into()),
            Hidden::LaunchTime => backend_api::steady_time(),
            Hidden::ClockState => module.context.device.clock_state()?,
            Hidden::Locks => module.context.device.locks()?,
            Hidden::WholeBlock => Hidden::pack(self.geometry.block.map(u64::from)),
            Hidden::WarpSlots => module.context.warp_slots()?,
            Hidden::WarpsPerMultiprocessor => {
                let limits = &module.context.device.capability;
                (limits.threads_per_multiprocessor / 32)
                    .min(u64::BITS)
                    .into()
            }
            Hidden::GridWorkspace if self.cooperative => {
                let workspace = stream.grid_workspace()?;
                let (address, bytes) = (workspace.address(), workspace.bytes());
                stream.enqueue(|line| {
                    line.fill(backend_api::Fill::words(address, bytes as u32, 1))?;
                    line.fill(backend_api::Fill::words(address + 4, 0, 1))
                })?;
                address
            }
            Hidden::GridWorkspace => 0,
            Hidden::GridId => slice.map_or_else(unique_id, |it| it.grid_id),
            Hidden::ForeignPages => module.context.device.foreign_pages()?,
            Hidden::OwnStart(pointer) => self.own_range(pointer)?.start,
            Hidden::OwnEnd(pointer) => self.own_range(pointer)?.end,
            Hidden::TickLength => {
                let khz = u64::from(module.context.device.backend.timer_khz());
                (1_000_000 * Hidden::TICK_UNITS + khz / 2) / khz
            }
            Hidden::Multiprocessors => module.context.device.info().multiprocessors.into(),
        })
    }

    fn own_range(&self, pointer: Pointer) -> Result<std::ops::Range<u64>> {
        let module = &self.function.module;
        let address = match pointer {
            Pointer::Variable(id) => module.variables()?.address(id),
            Pointer::Parameter(offset) => (self.arguments.get(offset as usize..))
                .and_then(<[u8]>::first_chunk)
                .map_or(0, |&bytes| u64::from_le_bytes(bytes)),
        };
        Ok(module.context.device.own_range(address))
    }

    #[inline]
    pub(super) fn uses_runtime(&self) -> Result<bool> {
        let Some(block) = self.function.module.code.runtime_block else {
            return Ok(false);
        };
        let hidden = &self.prepare()?.info.hidden;
        Ok(hidden.contains(&Hidden::Variable(block)))
    }

    #[inline]
    pub(super) fn launches_graphs(&self) -> Result<bool> {
        Ok(self.uses_runtime()? && self.function.runtime_needs()?.launches_graphs)
    }

    /// It may wait for all work, so it must come before any steering.
    #[inline]
    pub(super) fn bind_references(&self) -> Result {
        let module = &self.function.module;
        module.references.bind(module)
    }

    /// A graph has an environment if it has a use for one.
    #[inline]
    pub(super) fn run(&self, stream: &Stream, graph: Option<&Arc<Environment>>) -> Result {
        if !stream.is_steered() {
            self.bind_references()?;
        }
        match self.uses_runtime()? {
            true => self.run_with_runtime(stream, graph.cloned()),
            false => self.run_alone(stream, Surroundings::of(graph)),
        }
    }

    #[cold]
    fn run_with_runtime(&self, stream: &Stream, graph: Option<Arc<Environment>>) -> Result {
        if graph.is_none() && self.launches_graphs()? {
            return Err(unsupported(
                "a kernel that launches graphs, outside of a graph",
            ));
        }
        let parent = self.clone();
        stream.steer(move |stream| super::children::run(parent, stream, graph.as_ref()))
    }

    #[inline]
    pub(super) fn run_alone(&self, stream: &Stream, around: Surroundings) -> Result {
        match super::compared::is_wanted() {
            true => self.run_compared(stream, around),
            false => self.run_plainly(stream, around),
        }
    }

    pub(super) fn run_plainly(&self, stream: &Stream, around: Surroundings) -> Result {
        let loaded = self.prepare()?;
        let watch = self.watch(loaded, stream)?;
        if loaded.info.in_slices {
            self.enqueue_slices(loaded, stream, around, &watch)?;
        } else {
            self.enqueue(loaded, stream, None, around, &watch)?;
        }
        stream.finish_if_launches_block()
    }

    #[cold]
    fn enqueue_slices(
        &self,
        loaded: &Loaded,
        stream: &Stream,
        around: Surroundings,
        watch: &Watch,
    ) -> Result {
        let mut slices = slices::cut(self.geometry, loaded, self.cooperative, stream)?;
        slices.try_for_each(|slice| self.enqueue(loaded, stream, Some(&slice), around, watch))
    }

    /// The launch for a recording, if it needs nothing of the host and is the same each time. Also says
    /// whether its arguments are sure to stay the same.
    pub(super) fn for_replay(&self, stream: &Stream) -> Result<Option<(OwnedLaunch, bool)>> {
        // A recording keeps its code for good.
        self.function.end_trial();
        let loaded = self.prepare()?;
        let has = |wanted: fn(&Hidden) -> bool| loaded.info.hidden.iter().any(wanted);
        let KernelInfo {
            may_fail,
            may_poll,
            uses_output,
            dynamic_stack,
            in_slices,
            ..
        } = loaded.info;
        let needs_host =
            may_fail || may_poll || uses_output || self.updates.is_some() || self.uses_runtime()?;
        let varies = dynamic_stack
            || in_slices
            || self.cooperative
            || has(|it| matches!(it, Hidden::LaunchTime | Hidden::GridId));
        if needs_host || varies || self.function.module.context.id != stream.context.id {
            return Ok(None);
        }
        let follows_memory = has(|it| matches!(it, Hidden::OwnStart(_) | Hidden::OwnEnd(_)));
        self.with_arguments(loaded, stream, None, Surroundings::of(None), |launch| {
            Ok(Some((
                OwnedLaunch::new(loaded.kernel.clone(), launch),
                !follows_memory,
            )))
        })
    }

    /// Lends the back end's launch, with the hidden arguments.
    #[inline(always)]
    fn with_arguments<T>(
        &self,
        loaded: &Loaded,
        stream: &Stream,
        slice: Option<&Slice>,
        around: Surroundings,
        take: impl FnOnce(&backend_api::Launch<'_>) -> Result<T>,
    ) -> Result<T> {
        let context = &stream.context;
        let (mut arguments, mut extended) = (&self.arguments, Arguments::new());
        if arguments.len() < loaded.info.argument_bytes() as usize {
            fill_with_zeros(&mut extended, loaded.info.argument_bytes() as usize);
            extended[..arguments.len()].copy_from_slice(arguments);
            let (words, _) = extended[loaded.info.hidden_offset as usize..].as_chunks_mut();
            for (word, &hidden) in words.iter_mut().zip(&loaded.info.hidden) {
                *word = self
                    .hidden_argument(hidden, loaded, stream, slice, around)?
                    .to_le_bytes();
            }
            arguments = &extended;
        }
        if context.device.has_distant_neighbours {
            super::staged::warn_of_distant_pointers(arguments, context.device);
        }
        take(&backend_api::Launch {
            grid: slice.map_or(self.geometry.grid, |it| it.tile.extent.map(|it| it as u32)),
            block: loaded.info.device_block(self.geometry.block),
            shared_bytes: loaded.fast_shared_bytes(self.geometry.dynamic_shared),
            stack_bytes: context.stack_bytes(),
            cooperative: self.cooperative,
            arguments,
        })
    }

    #[inline(always)]
    fn enqueue(
        &self,
        loaded: &Loaded,
        stream: &Stream,
        slice: Option<&Slice>,
        around: Surroundings,
        watch: &Watch,
    ) -> Result {
        let context = &stream.context;
        let printing = self.with_arguments(loaded, stream, slice, around, |launch| {
            let printing = loaded.info.uses_output.then(|| context.begin_printing());
            let printing = printing.transpose()?;
            stream.enqueue(|line| match watch {
                None => line.launch(&loaded.kernel, &loaded.info, launch),
                Some(watch) => line.launch_timed(&loaded.kernel, &loaded.info, launch, watch),
            })?;
            Ok(printing)
        })?;
        log::trace!(target: "launch", "{:?} on {}", self.function.name(), context.device.info().name);
        if printing.is_some() {
            stream.note_printing();
        }
        Ok(())
    }

    pub fn submit(&self, stream: &Stream) -> Result {
        ensure(
            self.function.module.context.id == stream.context.id,
            Error::INVALID_HANDLE,
        )?;
        if stream.is_capturing() {
            stream.capture(Operation::Kernel(Box::new(self.clone())))
        } else if self.updates.is_some() {
            Err(unsupported(
                "launching a kernel as an updatable node, outside of a capture",
            ))
        } else {
            self.run(stream, None)
        }
    }
}
