//! A kernel launch as data: its geometry, arguments and attributes, and CUDA's checks of them.

use super::loaded::Loaded;
use super::{Function, NodeUpdates};
use crate::attributes::{Attributes, Value, scalar};
use crate::device::{MAX_BLOCK, MAX_GRID};
use crate::error::unsupported;
use crate::{Error, Object, Result, ensure, valid};
use cuda_types::CUlaunchAttributeID as Id;
use ptx_abi::CompileOptions;
use smallvec::SmallVec;
use std::sync::Arc;

/// The declared parameters, packed. Those of most kernels need no allocation.
pub type Arguments = SmallVec<[u8; INLINE_BYTES]>;
const INLINE_BYTES: usize = 256;
/// Code is specialised on the dynamic shared memory in steps of this, so that few sizes need a compile.
const SHARED_STEP: u32 = 8 << 10;

/// Writes in place, since moving arguments takes as long as all the checks of a launch.
#[inline(always)]
pub(crate) fn fill_with_zeros(arguments: &mut Arguments, bytes: usize) {
    static ZEROS: [u8; INLINE_BYTES] = [0; _];
    match ZEROS.get(..bytes) {
        Some(zeros) => arguments.extend_from_slice(zeros),
        None => *arguments = Arguments::from_vec(vec![0; bytes]),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
}

#[derive(Clone)]
pub struct Launch {
    pub function: Arc<Function>,
    pub geometry: Geometry,
    pub arguments: Arguments,
    pub cooperative: bool,
    pub(crate) hints: Attributes,
    /// Set for a graph's node that kernels may change.
    pub(crate) updates: Option<Arc<NodeUpdates>>,
    /// Whether a kernel has asked for it.
    pub(crate) is_child: bool,
    /// Whether a cooperative grid may have more blocks than the device says that it holds.
    pub(crate) may_crowd: bool,
}

impl Launch {
    #[inline(always)]
    pub fn new(function: Arc<Function>, geometry: Geometry, arguments: Arguments) -> Self {
        Self {
            function,
            geometry,
            arguments,
            cooperative: false,
            hints: Attributes::default(),
            updates: None,
            is_child: false,
            may_crowd: false,
        }
    }

    /// Gives a launch that has no arguments yet a zero for each byte of its parameters.
    #[inline]
    pub fn zero_arguments(&mut self) {
        fill_with_zeros(&mut self.arguments, self.function.parameter_bytes());
    }

    pub fn attribute(&self, id: Id) -> Result<Value> {
        match id {
            Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE => Ok(scalar(self.cooperative.into())),
            Id::CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE => {
                let node = self.updates.as_ref().map_or(0, |updates| updates.handle);
                let (is_set, high) = (u32::from(node != 0), (node >> 32) as u32);
                Ok([is_set, 0, node as u32, high, 0, 0, 0, 0])
            }
            _ => Attributes::default()
                .set(id, self.hints.get(id))
                .map(|()| self.hints.get(id)),
        }
    }

    pub fn set_attribute(&mut self, id: Id, mut value: Value) -> Result {
        match id {
            Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE => {
                self.cooperative = value[0] != 0;
                return Ok(());
            }
            Id::CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE => {
                // A node can't opt out again.
                valid(value[0] == 1 || value[0] == 0 && self.updates.is_none())?;
                if value[0] == 1 && self.updates.is_none() {
                    self.updates = Some(NodeUpdates::create(self.function.parameter_bytes()));
                }
                return Ok(());
            }
            Id::CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY => return Err(Error::INVALID_VALUE),
            Id::CU_LAUNCH_ATTRIBUTE_PRIORITY => {
                let (least, greatest) = self.function.module.context.device.priority_range();
                value[0] = (value[0] as i32).clamp(greatest, least) as u32;
            }
            _ => {}
        }
        self.hints.set(id, value)
    }

    pub fn copy_attributes(&mut self, source: &Self) {
        (self.cooperative, self.hints) = (source.cooperative, source.hints.clone());
    }

    /// The code for this launch, if CUDA would allow it.
    #[inline]
    pub(crate) fn prepare(&self) -> Result<&Loaded> {
        let Geometry {
            grid,
            block,
            dynamic_shared,
        } = self.geometry;
        let view = self.function.view();
        let info = view.device.info();
        let within = |size: [u32; 3], most: [u32; 3]| {
            (0..3).all(|axis| (1..=most[axis]).contains(&size[axis]))
        };
        valid(within(grid, MAX_GRID) && within(block, MAX_BLOCK))?;
        let threads: u32 = block.iter().product();
        let required = view.code.kernel(view.index).bounds.block;
        valid(
            threads <= view.declared_max_threads() && required.is_none_or(|shape| shape == block),
        )?;
        let room = view.device.capability.shared_bytes_per_block;
        valid(dynamic_shared <= room)?;
        // Only compiled code shows all of the static shared memory.
        let overflows = |code: &Loaded| code.overflows(dynamic_shared, view.device);
        let is_known_to_overflow = view.variants.any().is_some_and(overflows);
        let mut loaded = self.code(threads, is_known_to_overflow)?;
        if !is_known_to_overflow && overflows(loaded) {
            loaded = self.code(threads, true)?;
        }
        valid(dynamic_shared <= view.max_dynamic_shared(loaded) || self.is_child)?;
        valid(loaded.info.static_shared_bytes + dynamic_shared <= room)?;
        ensure(
            threads <= loaded.resources.max_threads * loaded.info.fold.unwrap_or(1),
            Error::LAUNCH_OUT_OF_RESOURCES,
        )?;
        if self.cooperative {
            if !info.abilities.cooperative_launch {
                return Err(unsupported("cooperative launches on this device"));
            }
            let room = self
                .function
                .resident_blocks(threads, dynamic_shared.into())?
                * info.multiprocessors;
            ensure(
                grid.map(u64::from).iter().product::<u64>() <= room.into() || self.may_crowd,
                Error::COOPERATIVE_LAUNCH_TOO_LARGE,
            )?;
        }
        Ok(loaded)
    }

    /// The variant of the kernel that suits this launch's block of `threads`.
    #[inline(always)]
    fn code(&self, threads: u32, overflows: bool) -> Result<&Loaded> {
        let Geometry {
            grid,
            block,
            dynamic_shared,
        } = self.geometry;
        let view = self.function.view();
        let info = view.device.info();
        let specialised = || CompileOptions {
            overflows,
            least_dynamic_shared: match info.abilities.specialise_on_shared {
                true => dynamic_shared.min(info.limits.shared_bytes_per_block) & !(SHARED_STEP - 1),
                false => 0,
            },
            software_textures: self.function.module.context.textures.any_in_software(),
            ..CompileOptions::specialised(block, grid[0])
        };
        if threads > info.limits.threads_per_block {
            let (folds, in_slices) = (true, true);
            return view.loaded(Some(CompileOptions {
                folds,
                in_slices,
                ..specialised()
            }));
        }
        if overflows {
            return view.loaded(Some(specialised()));
        }
        let all_threads =
            (grid.map(u64::from).into_iter()).fold(threads.into(), u64::saturating_mul);
        // A cooperative grid was sized by the occupancy of the general code.
        let is_general = self.cooperative || view.variants.general_will_do(all_threads, threads);
        let is_wide = u64::from(grid[0]) * u64::from(block[0]) > info.limits.threads_per_grid_axis;
        let shape = match is_wide {
            true => Some(CompileOptions::IN_SLICES),
            false => (!is_general).then(specialised),
        };
        let mut loaded = view.for_launch(shape, all_threads)?;
        if !threads.is_multiple_of(loaded.info.block_multiple.max(1)) {
            loaded = view.loaded(Some(CompileOptions::RAGGED))?;
        }
        let is_deep = || self.function.module.context.stack_bytes() > info.limits.stack_bytes;
        if loaded.info.dynamic_stack && !loaded.info.in_slices && is_deep() {
            loaded = view.loaded(Some(CompileOptions::IN_SLICES))?;
        }
        Ok(loaded)
    }

    pub(crate) fn check(&self) -> Result {
        self.prepare().map(drop)
    }

    /// A graph can outlive the module of one of its kernels.
    pub(crate) fn check_alive(&self) -> Result {
        Function::find(self.function.handle()).map(drop)
    }
}
