//! A kernel in one context, and its attributes.

use super::loaded::{Loaded, Variants};
use super::old_launch::OldLaunch;
use super::runtime_facts::{Needs, Occupancy};
use super::{Code, Module};
use crate::device::{Device, MAX_THREADS, SHARED_BYTES_WITHOUT_OPT_IN};
use crate::error::unsupported;
use crate::handle::object;
use crate::settings::SETTINGS;
use crate::{Error, Handle, Object, Result, valid};
use cuda_types::CUfunction_attribute as A;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use ptx_abi::{CompileOptions, Parameter};
use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

/// What CUDA's occupancy calculators expect at most.
const MAX_REGISTERS: u32 = 255;
const UNSET: i32 = i32::MIN;

pub struct Function {
    handle: Handle,
    pub module: Arc<Module>,
    pub(crate) index: usize,
    variants: Arc<Variants>,
    preferences: Preferences,
    /// CUDA counts a function as loaded once it has been asked for by name.
    pub(super) was_named: AtomicBool,
    pub(super) old_launch: Mutex<OldLaunch>,
    pub(super) needs: OnceCell<Needs>,
    pub(super) occupancy: OnceCell<Occupancy>,
}
object!(Function, INVALID_HANDLE);

/// The attributes that a program can set.
pub(super) struct Preferences {
    max_dynamic_shared: AtomicI32,
    carveout: AtomicI32,
}

impl Default for Preferences {
    fn default() -> Self {
        Self {
            max_dynamic_shared: UNSET.into(),
            carveout: UNSET.into(),
        }
    }
}

impl Function {
    pub(super) fn create(module: Arc<Module>, index: usize) -> Result<Arc<Self>> {
        let variants = module.code.variants(index, module.context.device);
        let (preferences, was_named, old_launch, needs, occupancy) = Default::default();
        Self::table().insert(|handle| Self {
            handle,
            module,
            index,
            variants,
            preferences,
            was_named,
            old_launch,
            needs,
            occupancy,
        })
    }

    #[inline]
    pub(super) fn view(&self) -> View<'_> {
        View {
            code: &self.module.code,
            index: self.index,
            device: self.module.context.device,
            variants: &self.variants,
            preferences: &self.preferences,
        }
    }

    pub fn name(&self) -> &CStr {
        self.module.code.kernel_name(self.index)
    }

    #[inline]
    pub fn parameters(&self) -> &[Parameter] {
        &self.module.code.kernel(self.index).parameters
    }

    #[inline]
    pub fn parameter_bytes(&self) -> usize {
        self.module.code.kernel(self.index).parameter_bytes() as usize
    }

    pub fn is_loaded(&self) -> bool {
        self.was_named.load(Relaxed) || self.variants.any().is_some()
    }

    pub fn load(&self) -> Result {
        self.view().for_queries().map(drop)
    }

    /// From now on, launches get tuned code.
    pub(crate) fn end_trial(&self) {
        let view = self.view();
        view.variants.end_trial(view.code, view.index, view.device);
    }

    pub fn attribute(&self, attribute: A) -> Result<i32> {
        self.view().attribute(attribute)
    }

    pub fn set_attribute(&self, attribute: A, value: i32) -> Result {
        self.view().set_attribute(attribute, value)
    }
}

/// A kernel on a device, as a function or a library's kernel sees it.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub code: &'a Arc<Code>,
    pub index: usize,
    pub device: &'static Device,
    pub variants: &'a Variants,
    pub preferences: &'a Preferences,
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn loaded(self, shape: Option<CompileOptions>) -> Result<&'a Loaded> {
        self.variants.get(self.code, self.index, self.device, shape)
    }

    #[inline(always)]
    pub fn for_launch(self, shape: Option<CompileOptions>, threads: u64) -> Result<&'a Loaded> {
        (self.variants).for_launch(self.code, self.index, self.device, shape, threads)
    }

    pub fn for_queries(self) -> Result<&'a Loaded> {
        (self.variants).for_queries(self.code, self.index, self.device)
    }

    /// For what all variants have in common.
    fn any_loaded(self) -> Result<&'a Loaded> {
        self.variants.any().map_or_else(|| self.for_queries(), Ok)
    }

    /// A function's own setting comes before its kernel's.
    fn preference(self, field: fn(&Preferences) -> &AtomicI32) -> Option<i32> {
        let settings = [self.preferences, &self.variants.preferences];
        settings
            .into_iter()
            .map(|it| field(it).load(Relaxed))
            .find(|&value| value != UNSET)
    }

    pub fn max_dynamic_shared(self, loaded: &Loaded) -> u32 {
        let default = SHARED_BYTES_WITHOUT_OPT_IN.saturating_sub(loaded.info.static_shared_bytes);
        self.preference(|it| &it.max_dynamic_shared)
            .map_or(default, |bytes| bytes as u32)
    }

    /// What the kernel's own directives allow.
    pub fn declared_max_threads(self) -> u32 {
        let bounds = &self.code.kernel(self.index).bounds;
        let required = bounds
            .block
            .map(|shape| shape.into_iter().fold(1, u32::saturating_mul));
        required
            .or(bounds.max_threads)
            .unwrap_or(MAX_THREADS)
            .min(MAX_THREADS)
    }

    pub fn max_threads(self) -> Result<u32> {
        let most = self.for_queries()?.resources.max_threads;
        // Where the device's limit is all that stands in the way, a larger block is folded.
        let folds = most >= self.device.info().limits.threads_per_block;
        Ok(self
            .declared_max_threads()
            .min(if folds { u32::MAX } else { most }))
    }

    pub fn attribute(self, attribute: A) -> Result<i32> {
        let value = match attribute {
            A::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => self.max_threads()?,
            A::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => self.any_loaded()?.info.static_shared_bytes,
            A::CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => self.any_loaded()?.info.const_bytes,
            A::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => {
                let Loaded {
                    info, resources, ..
                } = self.for_queries()?;
                let in_buffer = info.hidden.contains(&ptx_abi::Hidden::Frames);
                resources
                    .local_bytes
                    .max(if in_buffer { info.local_bytes } else { 0 })
            }
            A::CU_FUNC_ATTRIBUTE_NUM_REGS => self
                .for_queries()?
                .resources
                .registers
                .clamp(1, MAX_REGISTERS),
            A::CU_FUNC_ATTRIBUTE_PTX_VERSION => self.code.kernel(self.index).target,
            A::CU_FUNC_ATTRIBUTE_BINARY_VERSION => SETTINGS.capability,
            A::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                self.max_dynamic_shared(self.any_loaded()?)
            }
            A::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                return Ok(self.preference(|it| &it.carveout).unwrap_or(-1));
            }
            // The L1 cache's mode, and all about clusters.
            _ if attribute.0 < A::CU_FUNC_ATTRIBUTE_MAX.0 => 0,
            _ => return Err(Error::INVALID_VALUE),
        };
        Ok(value as i32)
    }

    pub fn set_attribute(self, attribute: A, value: i32) -> Result {
        match attribute {
            A::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                let fixed = self.any_loaded()?.info.static_shared_bytes;
                let room = self
                    .device
                    .capability
                    .shared_bytes_per_block
                    .saturating_sub(fixed);
                valid((0..=room as i32).contains(&value))?;
                self.preferences.max_dynamic_shared.store(value, Relaxed);
            }
            A::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                valid((-1..=100).contains(&value))?;
                self.preferences.carveout.store(value, Relaxed);
            }
            A::CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE if value != 0 => {
                return Err(unsupported("modes of shared memory"));
            }
            A::CU_FUNC_ATTRIBUTE_DEVICE_NODE_UPDATE_SUPPORTED => return Err(Error::INVALID_VALUE),
            _ if (A::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH.0..A::CU_FUNC_ATTRIBUTE_MAX.0)
                .contains(&attribute.0) =>
            {
                if value != 0 {
                    return Err(unsupported("clusters of blocks"));
                }
            }
            _ => return Err(Error::INVALID_VALUE),
        }
        Ok(())
    }
}
