//! A registered OpenGL object. Mapping copies it to the device, and unmapping copies it back.

use super::mirror::Mirror;
use crate::context::Context;
use crate::device::Device;
use crate::error::OrCuda;
use crate::handle::object;
use crate::stream::{Stream, capture};
use crate::texture::{Array, MipmappedArray};
use crate::{Error, Handle, Object, Result, ensure, valid};
use cuda_types::{
    CUDA_ARRAY3D_SURFACE_LDST, CUDA_ARRAY3D_TEXTURE_GATHER, CUgraphicsMapResourceFlags as MapFlags,
    CUgraphicsRegisterFlags as RegisterFlags,
};
use opengl::{Buffer, Gl, Image};
use parking_lot::{Mutex, MutexGuard};
use std::sync::Arc;

const READ_ONLY: u32 = MapFlags::CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY.0;
const WRITE_DISCARD: u32 = MapFlags::CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD.0;
/// The flags of registering that are those of mapping.
const ACCESS: u32 = READ_ONLY | WRITE_DISCARD;
/// The others, with what each means for an array.
const ARRAY_FLAGS: [(RegisterFlags, u32); 2] = [
    (
        RegisterFlags::CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST,
        CUDA_ARRAY3D_SURFACE_LDST,
    ),
    (
        RegisterFlags::CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER,
        CUDA_ARRAY3D_TEXTURE_GATHER,
    ),
];

pub struct GraphicsResource {
    handle: Handle,
    context: Arc<Context>,
    /// The buffer's name, if the old calls, which have no handles, know the resource by it.
    known_as: Option<u32>,
    state: Mutex<State>,
}
object!(GraphicsResource, INVALID_HANDLE);

struct State {
    mirror: Mirror,
    access: u32,
    is_mapped: bool,
    /// The mirror has never had the object's contents.
    is_blank: bool,
}

/// The device for the current OpenGL context. Copies work with any, so it is the first.
pub fn gl_device() -> Result<&'static Device> {
    Gl::current().or_cuda()?;
    Device::get(0)
}

impl GraphicsResource {
    pub fn register_buffer(name: u32, flags: u32) -> Result<Arc<Self>> {
        Self::register(flags, None, |gl, context| {
            Mirror::of_buffer(gl, context, Buffer(name))
        })
    }

    pub fn register_image(name: u32, target: u32, flags: u32) -> Result<Arc<Self>> {
        let (mut access, mut array_flags) = (flags, 0);
        for (flag, meaning) in ARRAY_FLAGS
            .into_iter()
            .filter(|(flag, _)| flags & flag.0 != 0)
        {
            access &= !flag.0;
            array_flags |= meaning;
        }
        Self::register(access, None, |gl, context| {
            Mirror::of_image(
                gl,
                context,
                Image::new(name, target).or_cuda()?,
                array_flags,
            )
        })
    }

    /// For the old calls.
    pub fn register_by_name(name: u32) -> Result {
        ensure(Self::named(name).is_err(), Error::ALREADY_MAPPED)?;
        Self::register(0, Some(name), |gl, context| {
            Mirror::of_buffer(gl, context, Buffer(name))
        })
        .map(drop)
    }

    pub fn named(name: u32) -> Result<Arc<Self>> {
        let context = Context::current()?;
        let mut all = Self::table().all().into_iter();
        all.find(|it| it.known_as == Some(name) && it.context.id == context.id)
            .ok_or(Error::INVALID_VALUE)
    }

    fn register(
        access: u32,
        known_as: Option<u32>,
        mirror: impl FnOnce(&Gl, &Arc<Context>) -> Result<Mirror>,
    ) -> Result<Arc<Self>> {
        let context = Context::current()?;
        capture::refuse_unsafe_call()?;
        valid(access < ACCESS)?;
        let state = Mutex::new(State {
            mirror: mirror(&Gl::current().or_cuda()?, &context)?,
            access,
            is_mapped: false,
            is_blank: true,
        });
        let resource = Self::table().insert(|handle| Self {
            handle,
            context,
            known_as,
            state,
        })?;
        resource.context.own(&*resource);
        Ok(resource)
    }

    /// One that is still mapped is unmapped first, if OpenGL can be reached.
    pub fn unregister(&self) -> Result {
        self.context.check()?;
        capture::refuse_unsafe_call()?;
        self.context.drain();
        let state = self.state.lock();
        if state.is_mapped
            && state.access != READ_ONLY
            && let Ok(gl) = Gl::current()
        {
            // The program may have deleted the object first.
            let _ = state.mirror.store(&gl, &*self.context.legacy_stream()?);
        }
        self.context.disown(self.handle)
    }

    pub fn set_map_flags(&self, flags: u32) -> Result {
        valid(flags < ACCESS)?;
        let mut state = self.state.lock();
        ensure(!state.is_mapped, Error::ALREADY_MAPPED)?;
        state.access = flags;
        Ok(())
    }

    /// Maps all of them or none.
    pub fn map(resources: &[Arc<Self>], stream: &Stream) -> Result {
        let mut states = Self::lock_all(resources, stream)?;
        ensure(
            states.iter().all(|(_, state)| !state.is_mapped),
            Error::ALREADY_MAPPED,
        )?;
        let gl = Gl::current().or_cuda()?;
        for (context, state) in &mut states {
            if let Some(successor) = state.mirror.successor(&gl, context)? {
                context.drain();
                (state.mirror, state.is_blank) = (successor, true);
            }
            // Programs that promise to write everything often leave some, and expect it to stay.
            if state.access != WRITE_DISCARD || state.is_blank {
                state.mirror.load(&gl, stream)?;
                state.is_blank = false;
            }
        }
        states
            .iter_mut()
            .for_each(|(_, state)| state.is_mapped = true);
        Ok(())
    }

    /// Waits for the stream, since only the calling thread can give OpenGL the results.
    pub fn unmap(resources: &[Arc<Self>], stream: &Stream) -> Result {
        let mut states = Self::lock_all(resources, stream)?;
        ensure(
            states.iter().all(|(_, state)| state.is_mapped),
            Error::NOT_MAPPED,
        )?;
        let gl = Gl::current().or_cuda()?;
        stream.finish_in_order()?;
        let mut result = Ok(());
        for (_, state) in &mut states {
            state.is_mapped = false;
            if state.access != READ_ONLY {
                result = result.and(state.mirror.store(&gl, stream));
            }
        }
        gl.flush();
        result
    }

    /// In the order of their handles, so that two threads cannot wait for each other.
    fn lock_all<'a>(
        resources: &'a [Arc<Self>],
        stream: &Stream,
    ) -> Result<Vec<(&'a Arc<Context>, MutexGuard<'a, State>)>> {
        valid(!resources.is_empty())?;
        stream.refuse_capture()?;
        let mut sorted = Vec::from_iter(resources);
        sorted.sort_by_key(|resource| resource.handle);
        ensure(
            sorted
                .windows(2)
                .all(|pair| pair[0].handle != pair[1].handle),
            Error::INVALID_HANDLE,
        )?;
        Ok(sorted
            .into_iter()
            .map(|it| (&it.context, it.state.lock()))
            .collect())
    }

    fn mapped(&self) -> Result<MutexGuard<'_, State>> {
        let state = self.state.lock();
        ensure(state.is_mapped, Error::NOT_MAPPED).map(|()| state)
    }

    /// The address and the size.
    pub fn pointer(&self) -> Result<(u64, u64)> {
        match &self.mapped()?.mirror {
            Mirror::Buffer(_, memory) => Ok((memory.0.address, memory.0.bytes)),
            Mirror::Image(..) => Err(Error::NOT_MAPPED_AS_POINTER),
        }
    }

    pub fn mipmap(&self) -> Result<Arc<MipmappedArray>> {
        match &self.mapped()?.mirror {
            Mirror::Buffer(..) => Err(Error::NOT_MAPPED_AS_ARRAY),
            Mirror::Image(_, texels) => Ok(texels.mipmap.clone()),
        }
    }

    pub fn array(&self, index: u32, level: u32) -> Result<Arc<Array>> {
        match &mut self.mapped()?.mirror {
            Mirror::Buffer(..) => Err(Error::NOT_MAPPED_AS_ARRAY),
            Mirror::Image(_, texels) => texels.array(index, level),
        }
    }
}
