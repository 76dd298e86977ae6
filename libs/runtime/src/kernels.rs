//! A library's own kernels in one context, each loaded when it is first needed.

use crate::unobserved;
use cuda_client::{Driver, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::any::{Any, TypeId};
use std::hash::Hash;

/// For each type that describes kernels, a map from its values to what was loaded for them.
#[derive(Default)]
pub struct Kernels(Mutex<FxHashMap<TypeId, Box<dyn Any + Send>>>);

impl Kernels {
    /// `load` does not disturb a stream capture.
    pub fn get<K, Loaded>(
        &self,
        driver: &Driver,
        kernel: &K,
        load: impl FnOnce() -> Result<Loaded>,
    ) -> Result<Loaded>
    where
        K: Clone + Eq + Hash + Send + 'static,
        Loaded: Clone + Send + 'static,
    {
        let mut families = self.0.lock();
        let family = families.entry(TypeId::of::<(K, Loaded)>());
        let family = family.or_insert_with(|| Box::new(FxHashMap::<K, Loaded>::default()));
        let family: &mut FxHashMap<K, Loaded> = family.downcast_mut().expect("its key is its type");
        if let Some(loaded) = family.get(kernel) {
            return Ok(loaded.clone());
        }
        let loaded = unobserved(driver, load)?;
        family.insert(kernel.clone(), loaded.clone());
        Ok(loaded)
    }
}
