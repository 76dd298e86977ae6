//! Texture and surface objects: slots of device memory that hold descriptors.

use super::Texture;
use crate::context::Context;
use crate::{Error, Result};
use backend_api::{Memory, MemoryKind};
use parking_lot::Mutex;
use ptx_abi::texture::{Descriptor, MAX_LEVELS, offset};
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const SLOT_BYTES: u64 =
    (offset::LEVELS as u64 + MAX_LEVELS as u64 * offset::LEVEL_STRIDE as u64).next_multiple_of(128);
const CHUNK_BYTES: u64 = 128 * SLOT_BYTES;

#[derive(Default)]
pub(crate) struct Textures {
    state: Mutex<State>,
    /// It stays set, so that kernels are not compiled again and again.
    any_in_software: AtomicBool,
}

#[derive(Default)]
struct State {
    objects: FxHashMap<u64, Texture>,
    chunks: Vec<Box<dyn Memory>>,
    free: Vec<u64>,
    /// Programs destroy an object right after the launch that uses it, so its slot is not reused until
    /// the context is idle.
    resting: Vec<u64>,
}

impl Textures {
    pub fn clear(&self) {
        let state = std::mem::take(&mut *self.state.lock());
        drop(state);
    }

    pub fn objects(&self) -> FxHashMap<u64, Texture> {
        self.state.lock().objects.clone()
    }

    /// Whether a device that samples textures itself has had one that it can't.
    #[inline]
    pub fn any_in_software(&self) -> bool {
        self.any_in_software.load(Relaxed)
    }
}

impl Context {
    pub fn create_texture(&self, texture: Texture) -> Result<u64> {
        let slot = self.fill_texture_slot(texture.descriptor()?, texture.sampling.is_none())?;
        self.textures.state.lock().objects.insert(slot, texture);
        Ok(slot)
    }

    /// An object that kernels can use, but that the program knows nothing of.
    pub(crate) fn fill_texture_slot(
        &self,
        mut descriptor: Descriptor,
        is_surface: bool,
    ) -> Result<u64> {
        if let Some(unit) = self.device.backend.texture_unit().filter(|_| !is_surface) {
            descriptor.native = unit.describe(&descriptor);
            let in_software = &self.textures.any_in_software;
            in_software.fetch_or(descriptor.native.is_none(), Relaxed);
        }
        let mut state = self.textures.state.lock();
        if state.free.is_empty() && !state.resting.is_empty() && self.is_idle() {
            state.free = std::mem::take(&mut state.resting);
        }
        if state.free.is_empty() {
            let chunk = self.device.allocate(MemoryKind::Device, CHUNK_BYTES)?;
            state.free.extend(
                (chunk.address()..chunk.address() + CHUNK_BYTES).step_by(SLOT_BYTES as usize),
            );
            state.chunks.push(chunk);
        }
        let slot = state.free.pop().ok_or(Error::OUT_OF_MEMORY)?;
        self.device.upload(slot, &descriptor.encode())?;
        Ok(slot)
    }

    pub(crate) fn release_texture_slot(&self, slot: u64) {
        self.textures.state.lock().resting.push(slot);
    }

    /// `is_surface` says which kind of object the program takes it for.
    pub fn texture(&self, object: u64, is_surface: bool) -> Result<Texture> {
        let state = self.textures.state.lock();
        let texture = state
            .objects
            .get(&object)
            .filter(|texture| texture.sampling.is_none() == is_surface);
        texture.cloned().ok_or(Error::INVALID_VALUE)
    }

    /// As on NVIDIA's driver, any number will do, and kernels can use the object until its slot is
    /// given out again.
    pub fn destroy_texture(&self, object: u64) {
        let state = &mut *self.textures.state.lock();
        let ended = state.objects.remove(&object);
        state.resting.extend(ended.map(|_| object));
    }
}
