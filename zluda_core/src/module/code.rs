//! An image's PTX, and the machine code made from it so far.

use super::loaded::Variants;
use super::source::{self, Failure, JitLog};
use super::variables::Managed;
use crate::device::Device;
use crate::{Error, Result, valid, walls};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use ptx_image::Kind;
use ptx_syntax::{Program, Variable, device_runtime};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::{Arc, OnceLock};

pub struct Code {
    /// A library may hold images without PTX that nobody uses, so that fails only on use.
    program: Result<Program, Failure>,
    variable_ids: OnceLock<FxHashMap<String, u32>>,
    /// The variable that stands for the device runtime's memory, if that is linked in.
    pub(crate) runtime_block: Option<u32>,
    pub(super) most_parameter_bytes: usize,
    kernel_names: Vec<OnceLock<CString>>,
    /// By the device and the kernel's index. Contexts share them, since code holds no address.
    variants: Mutex<BTreeMap<(i32, usize), Arc<Variants>>>,
    pub(super) managed: OnceCell<Managed>,
}

impl Code {
    /// Several images are the separately compiled units of one program.
    pub fn read(images: &[&[u8]], log: &JitLog) -> Result<Arc<Self>> {
        let is_bare = images.iter().all(|image| Kind::of(image) == Kind::Text);
        let mut units = Vec::new();
        let mut without_ptx = None;
        for image in images {
            match source::units(image, log) {
                Ok(more) => units.extend(more),
                Err(failure) if failure.error == Error::NO_BINARY_FOR_GPU => {
                    without_ptx = Some(Failure::new(failure.error, walls::about_missing_ptx(image)))
                }
                Err(failure) => return Err(failure.report_to(log)),
            }
        }
        let program = match without_ptx {
            Some(failure) if units.is_empty() => Err(failure),
            _ => Ok(source::link(units, is_bare).map_err(|failure| failure.report_to(log))?),
        };
        let kernels = program.as_ref().map_or(&[][..], Program::kernels);
        let parameter_bytes = kernels.iter().map(|it| it.parameter_bytes() as usize);
        let variables = program.as_ref().map_or(&[][..], Program::variables);
        let runtime_block = variables
            .iter()
            .rposition(|it| it.name == device_runtime::BLOCK);
        Ok(Arc::new(Self {
            runtime_block: runtime_block.map(|id| id as u32),
            most_parameter_bytes: parameter_bytes.max().unwrap_or(0),
            kernel_names: vec![OnceLock::new(); kernels.len()],
            program,
            variable_ids: OnceLock::new(),
            variants: Mutex::default(),
            managed: OnceCell::new(),
        }))
    }

    /// Fails now for an image without PTX.
    pub fn check(&self, log: &JitLog) -> Result {
        self.program
            .as_ref()
            .map(drop)
            .map_err(|failure| failure.report_to(log))
    }

    pub(crate) fn program(&self) -> Result<&Program> {
        self.program.as_ref().map_err(Failure::report)
    }

    /// For work that can do without it. A failure is reported when the kernel is compiled.
    pub(super) fn source_if_valid(&self, index: usize) -> Option<ptx_abi::KernelSource> {
        self.program.as_ref().ok()?.kernel_source(index).ok()
    }

    pub fn kernel_count(&self) -> Result<usize> {
        Ok(self.program()?.kernels().len())
    }

    pub(super) fn find_kernel(&self, name: &str) -> Result<usize> {
        self.program()?.find_kernel(name).ok_or(Error::NOT_FOUND)
    }

    #[inline]
    pub(super) fn kernel(&self, index: usize) -> &ptx_syntax::Kernel {
        &self.program.as_ref().map_or(&[][..], Program::kernels)[index]
    }

    /// It lasts as long as the code.
    pub(super) fn kernel_name(&self, index: usize) -> &CStr {
        self.kernel_names[index]
            .get_or_init(|| CString::new(&*self.kernel(index).name).unwrap_or_default())
    }

    pub(super) fn find_variable(&self, name: &str) -> Result<(u32, &Variable)> {
        valid(!name.is_empty())?;
        let variables = self.program()?.variables();
        // Of two private variables with one name, the first wins.
        let names = || {
            variables
                .iter()
                .enumerate()
                .rev()
                .map(|(id, it)| (it.name.clone(), id as u32))
                .collect()
        };
        let &id = self
            .variable_ids
            .get_or_init(names)
            .get(name)
            .ok_or(Error::NOT_FOUND)?;
        Ok((id, &variables[id as usize]))
    }

    /// Whether a kernel, a texture reference or a surface reference has this name.
    pub(super) fn has_handle_named(&self, name: &str) -> bool {
        let is_reference = |(_, variable): (u32, &Variable)| {
            use ptx_abi::StateSpace::{SurfaceReference, TextureReference};
            matches!(variable.space, TextureReference | SurfaceReference)
        };
        self.find_kernel(name).is_ok() || self.find_variable(name).is_ok_and(is_reference)
    }

    /// The next other kernels that have had a handle on this device, and whether each has been loaded.
    pub(super) fn named_after(
        &self,
        kernel: usize,
        device: &Device,
        most: usize,
    ) -> (Vec<usize>, Vec<bool>) {
        let (all, key) = (self.variants.lock(), |index| (device.ordinal, index));
        let others =
            (all.range(key(kernel + 1)..key(usize::MAX))).chain(all.range(key(0)..key(kernel)));
        let facts = others.map(|(&(_, index), variants)| (index, variants.any().is_some()));
        facts.take(most).unzip()
    }

    pub(super) fn variants(&self, index: usize, device: &Device) -> Arc<Variants> {
        self.variants
            .lock()
            .entry((device.ordinal, index))
            .or_default()
            .clone()
    }
}
