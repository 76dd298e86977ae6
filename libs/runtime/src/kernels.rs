//! A library's own kernels in one context, each loaded from PTX when it is first needed.

use crate::unobserved;
use cuda_client::{Driver, Result};
use cuda_types::CUfunction;
use parking_lot::Mutex;
use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::ffi::CStr;
use std::hash::Hash;

/// For each type that describes kernels, a map from its values to functions.
#[derive(Default)]
pub struct Kernels(Mutex<HashMap<TypeId, Box<dyn Any + Send>>>);

impl Kernels {
    pub fn get<K: Clone + Eq + Hash + Send + 'static>(
        &self,
        driver: &Driver,
        kernel: &K,
        entry: &CStr,
        ptx: impl FnOnce() -> String,
    ) -> Result<CUfunction> {
        let mut families = self.0.lock();
        let family = families
            .entry(TypeId::of::<K>())
            .or_insert_with(|| Box::new(HashMap::<K, CUfunction>::new()));
        let functions: &mut HashMap<K, CUfunction> =
            family.downcast_mut().expect("keyed by its type");
        if let Some(&function) = functions.get(kernel) {
            return Ok(function);
        }
        let function = unobserved(driver, || driver.function(driver.load_ptx(&ptx())?, entry))?;
        functions.insert(kernel.clone(), function);
        Ok(function)
    }
}
