//! `cuLink*`. Linking resolves names and checks them; the result is still PTX.

use super::source::{self, Failure, JitLog};
use crate::handle::object;
use crate::{Error, Handle, Object, Result};
use cuda_types::CUjitInputType as Input;
use parking_lot::Mutex;
use ptx_syntax::Unit;
use std::sync::Arc;

pub struct Linker {
    handle: Handle,
    log: Box<JitLog>,
    units: Mutex<Vec<Arc<Unit>>>,
    /// Every image that the program has been lent.
    images: Mutex<Vec<Vec<u8>>>,
}
object!(Linker, INVALID_HANDLE);

impl Linker {
    pub fn create(log: Box<JitLog>) -> Result<Arc<Self>> {
        Self::table().insert(|handle| Self {
            handle,
            log,
            units: Mutex::default(),
            images: Mutex::default(),
        })
    }

    pub fn destroy(&self) -> Result {
        Self::table().remove(self.handle).map(drop)
    }

    fn read(kind: Input, data: &[u8], log: &JitLog) -> Result<Vec<Arc<Unit>>, Failure> {
        match kind {
            Input::CU_JIT_INPUT_PTX | Input::CU_JIT_INPUT_CUBIN | Input::CU_JIT_INPUT_FATBINARY => {
                source::units(data, log)
            }
            Input::CU_JIT_INPUT_OBJECT | Input::CU_JIT_INPUT_LIBRARY => {
                let mut units = Vec::new();
                for image in ptx_image::programs_in_file(data).into_iter().flatten() {
                    match source::units(image, log) {
                        // An archive's member may never be needed. If it is, a name will be missing.
                        Err(failure)
                            if failure.error == Error::NO_BINARY_FOR_GPU
                                && kind == Input::CU_JIT_INPUT_LIBRARY => {}
                        more => units.extend(more?),
                    }
                }
                Ok(units)
            }
            Input::CU_JIT_INPUT_NVVM => Err(Failure::new(
                Error::NOT_SUPPORTED,
                crate::walls::about_link_time_ir(),
            )),
            _ => Err(Failure::new(
                Error::INVALID_VALUE,
                "the type of the linker's input is not known",
            )),
        }
    }

    /// An error goes to the linker's log and to this input's own.
    pub fn add(&self, kind: Input, data: &[u8], name: &str, own_log: &JitLog) -> Result {
        let units = Self::read(kind, data, &*self.log).map_err(|failure| {
            let message = format!("in {name:.300?}: {}", failure.message);
            own_log(&message);
            Failure::new(failure.error, message).report_to(&*self.log)
        })?;
        self.units.lock().extend(units);
        Ok(())
    }

    /// The address and size of the image, which lasts as long as the linker.
    pub fn complete(&self) -> Result<(usize, usize)> {
        let units = self.units.lock().clone();
        crate::valid(!units.is_empty())?;
        source::link(units.clone(), true).map_err(|failure| failure.report_to(&*self.log))?;
        let image = ptx_image::pack(&units.iter().map(|unit| unit.text()).collect::<Vec<_>>());
        let lent = (image.as_ptr().expose_provenance(), image.len());
        self.images.lock().push(image);
        (self.log)("");
        Ok(lent)
    }
}
