//! Runs a launch that another process has made, in memory of its own.

use super::children::run_childless;
use super::compared::describe;
use crate::context::Context;
use crate::device::Device;
use crate::module::{Code, Geometry, Launch, Module};
use crate::stream::Stream;
use crate::{Error, Handle, Result, diagnostics, memory, valid};
use backend_api::Platform;
use cuda_types::{CUfunction_attribute, CUlimit, CUmemAttach_flags};
use launch_compare::{Description, Kind, Outcome, Ptx, Recent, Region, Relocation};
use ptx_abi::KernelInfo;
use std::sync::Arc;

/// On the CPU, each block of a cooperative grid may take a thread.
const MOST_CROWDED_BLOCKS: u64 = 8192;

pub struct Replayer {
    context: Arc<Context>,
    modules: Recent<Ptx, Arc<Module>>,
}

type Free = fn(u64) -> Result;

/// What one launch has taken.
struct Loan<'a> {
    context: &'a Context,
    allocations: Vec<(u64, Free)>,
    textures: Vec<u64>,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        // After a fault nothing can be freed, and nothing more can run.
        (self.allocations.iter()).for_each(|&(address, free)| _ = free(address));
        (self.textures.iter()).for_each(|&slot| self.context.release_texture_slot(slot));
    }
}

impl Loan<'_> {
    /// The region's new address, which is aligned like its old one.
    fn place(&mut self, region: &Region, module: &Module) -> Result<u64> {
        let lead = region.address % memory::ALIGNMENT;
        let (context, bytes) = (self.context, lead + region.bytes);
        let (start, free): (_, Free) = match region.kind {
            Kind::Variable { id, .. } => return Ok(module.variables()?.address(id)),
            Kind::Heap => {
                if context.heap().is_none() {
                    context.set_limit(CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE, region.bytes)?;
                }
                context.services_for(&KernelInfo {
                    uses_heap: true,
                    ..KernelInfo::default()
                })?;
                let heap = context
                    .heap()
                    .filter(|it| it.end - it.start == region.bytes);
                return heap.map(|it| it.start).ok_or(Error::INVALID_VALUE);
            }
            Kind::Pinned => (memory::allocate_host(bytes, 0)?, memory::free_host),
            Kind::Managed if context.device.info().abilities.managed_memory => {
                let flags = CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL.0;
                (memory::allocate_managed(bytes, flags)?, memory::free)
            }
            Kind::Device | Kind::Managed => (memory::allocate(bytes)?, memory::free),
        };
        self.allocations.push((start, free));
        Ok(memory::map::span(start, bytes)?.device_pointer() + lead)
    }
}

/// Makes a copy name pinned memory as such.
fn locate(side: &mut backend_api::Side) {
    if let Some(found) = memory::find(side.address) {
        (side.place, side.address) = found.place();
    }
}

impl Replayer {
    /// Its context becomes the thread's.
    pub fn new(device: &'static Device) -> Result<Self> {
        Ok(Self {
            context: Context::create(device, 0)?,
            modules: Recent::default(),
        })
    }

    /// `starting` is called once the kernel is compiled. After an error, the replayer may be of no more use.
    pub fn run(
        &mut self,
        launch: &launch_compare::Launch,
        follows_pointers: bool,
        starting: impl FnOnce(),
    ) -> Outcome {
        let log = diagnostics::position();
        let explain = |error| match diagnostics::since(Some(log)).0.pop() {
            Some(message) => format!("{} ({message})", describe(error)),
            None => describe(error),
        };
        let contents = self.try_run(launch, follows_pointers, starting);
        Outcome::new(
            &self.context.device.info().name,
            launch,
            contents.map_err(explain),
        )
    }

    fn module(&mut self, ptx: &Arc<Ptx>) -> Result<Arc<Module>> {
        let load = || {
            let code = Code::read(&[&ptx_image::pack(&ptx.0)], &|_| ())?;
            Module::load(self.context.clone(), code)
        };
        self.modules.get(ptx, load).cloned()
    }

    fn kernel(&self, module: &Arc<Module>, it: &Description, arguments: &[u8]) -> Result<Launch> {
        let function = module.function_at(it.kernel_index)?;
        if it.dynamic_shared_bytes > 0 {
            let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            function.set_attribute(limit, it.dynamic_shared_bytes.cast_signed())?;
        }
        (self.context).set_limit(CUlimit::CU_LIMIT_STACK_SIZE, it.stack_bytes.into())?;
        let geometry = Geometry {
            grid: it.grid,
            block: it.block,
            dynamic_shared: it.dynamic_shared_bytes,
        };
        let mut launch = Launch::new(function, geometry, arguments.into());
        let blocks = it
            .grid
            .into_iter()
            .map(u64::from)
            .fold(1, u64::saturating_mul);
        launch.cooperative = it.cooperative;
        launch.may_crowd =
            self.context.device.platform() == Platform::Processor && blocks <= MOST_CROWDED_BLOCKS;
        launch.check().map(|()| launch)
    }

    fn try_run(
        &mut self,
        saved: &launch_compare::Launch,
        follows_pointers: bool,
        starting: impl FnOnce(),
    ) -> Result<Vec<Vec<u8>>> {
        let (module, description) = (self.module(&saved.ptx)?, &saved.description);
        let fit = description.check_against(module.code.program()?);
        valid(fit.map_err(diagnostics::report).is_ok())?;
        let (context, device) = (&*self.context, self.context.device);
        let mut loan = Loan {
            context,
            allocations: Vec::new(),
            textures: Vec::new(),
        };
        let places = (description.regions.iter())
            .map(|it| Ok([it.address, it.bytes, loan.place(it, &module)?]));
        let places: Vec<_> = places.collect::<Result<_>>()?;
        let mut relocation = Relocation::new(places.clone());
        for texture in &description.textures {
            let descriptor = texture.descriptor(|address| relocation.address(address));
            let slot = context.fill_texture_slot(descriptor, texture.is_surface)?;
            loan.textures.push(slot);
            relocation.add_object(texture.object, slot);
        }
        let mut given = Vec::new();
        for (&[old, _, new], before) in places.iter().zip(&saved.contents) {
            let bytes = match follows_pointers {
                true => relocation.moved(old, before),
                false => before.clone(),
            };
            let mut transfer = memory::upload(new, &bytes);
            locate(&mut transfer.to);
            device.run_now(|queue| queue.transfer(&transfer))?;
            given.push(bytes);
        }

        let arguments = relocation.moved(0, &description.arguments);
        let launch = self.kernel(&module, description, &arguments)?;
        let stream = Stream::resolve(Handle::NULL, false)?;
        starting();
        run_childless(&launch, &stream)?;
        stream.finish()?;

        let read = |((&[old, bytes, new], before), given): ((&[u64; 3], &Vec<u8>), Vec<u8>)| {
            let mut after = vec![0; bytes as usize];
            let mut transfer = memory::download(new, &mut after);
            locate(&mut transfer.from);
            device.run_now(|queue| queue.transfer(&transfer))?;
            match after == given {
                true => after.clone_from(before),
                false => relocation.move_back(old, [before, &given], &mut after),
            }
            Ok(after)
        };
        let regions = places.iter().zip(&saved.contents).zip(given);
        regions.map(read).collect()
    }
}
