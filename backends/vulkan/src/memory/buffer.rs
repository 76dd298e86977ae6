//! Owners of Vulkan's buffers and memory objects.

use crate::gpu::Gpu;
use crate::support::Support;
use crate::timeline::Timeline;
use ash::{ext, khr, vk};
use backend_api::{Error, Result};
use std::ffi::c_void;

const HOST_POINTER: vk::ExternalMemoryHandleTypeFlags =
    vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;
const FILE: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Plain,
    Imported,
    /// For memory that is, or may become, a file descriptor.
    External,
    Sparse,
}

fn usage() -> vk::BufferUsageFlags {
    use vk::BufferUsageFlags as Usage;
    Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS
}

impl Kind {
    fn flags(self) -> vk::BufferCreateFlags {
        use vk::BufferCreateFlags as Flags;
        match self {
            Self::Sparse => Flags::SPARSE_BINDING | Flags::SPARSE_RESIDENCY | Flags::SPARSE_ALIASED,
            _ => Flags::empty(),
        }
    }

    /// Whether the memory of such a buffer can go to another process.
    pub fn can_be_shared(self, support: &Support) -> bool {
        use vk::ExternalMemoryFeatureFlags as Feature;
        if !cfg!(target_os = "linux")
            || !support.extensions.contains(&khr::external_memory_fd::NAME)
        {
            return false;
        }
        let buffer = vk::PhysicalDeviceExternalBufferInfo::default()
            .flags(self.flags())
            .usage(usage())
            .handle_type(FILE);
        let (instance, mut found) = (&support.loader.instance, Default::default());
        // SAFETY: both structures are whole.
        unsafe {
            instance.get_physical_device_external_buffer_properties(
                support.handle,
                &buffer,
                &mut found,
            )
        };
        found.external_memory_properties.external_memory_features
            == Feature::EXPORTABLE | Feature::IMPORTABLE
    }
}

pub struct Buffer {
    gpu: &'static Gpu,
    pub handle: vk::Buffer,
    pub bytes: u64,
}

impl Buffer {
    pub fn new(gpu: &'static Gpu, kind: Kind, bytes: u64) -> Result<Self> {
        let largest = gpu.support.v13.max_buffer_size;
        if bytes > largest {
            log::info!("the graphics driver's buffers hold at most {largest} bytes, not {bytes}");
            return Err(Error::OutOfMemory);
        }
        let mut description = vk::BufferCreateInfo::default()
            .size(bytes)
            .flags(kind.flags())
            .usage(usage());
        let types = match kind {
            Kind::Imported => HOST_POINTER,
            Kind::External => FILE,
            Kind::Sparse if gpu.shares_sparse_memory => FILE,
            Kind::Plain | Kind::Sparse => Default::default(),
        };
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(types);
        if !types.is_empty() {
            description = description.push_next(&mut external);
        }
        // SAFETY: the size is within the limit, and the kind's features are enabled.
        let handle = gpu.call("vkCreateBuffer", |device| unsafe {
            device.create_buffer(&description, None)
        })?;
        Ok(Self { gpu, handle, bytes })
    }

    pub fn needs(&self) -> vk::MemoryRequirements {
        // SAFETY: the buffer is alive.
        unsafe { self.gpu.device.get_buffer_memory_requirements(self.handle) }
    }

    pub fn bind(&self, storage: &Storage, offset: u64) -> Result<()> {
        // SAFETY: the storage was made for this buffer's needs.
        self.gpu.call("vkBindBufferMemory", |device| unsafe {
            device.bind_buffer_memory(self.handle, storage.handle, offset)
        })
    }

    /// Vulkan's address of a buffer that is bound or sparse.
    pub fn on_device(&self) -> u64 {
        let which = vk::BufferDeviceAddressInfo::default().buffer(self.handle);
        // SAFETY: the buffer was made for this use.
        unsafe { self.gpu.device.get_buffer_device_address(&which) }
    }

    /// Puts memory, or nothing, behind ranges of a sparse buffer, and waits for that.
    pub fn bind_sparse(&self, binds: &[vk::SparseMemoryBind]) -> Result<()> {
        let buffers = [vk::SparseBufferMemoryBindInfo::default()
            .buffer(self.handle)
            .binds(binds)];
        let done = Timeline::new(self.gpu)?;
        let semaphore = [done.semaphore];
        let mut value = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&[1]);
        let batch = [vk::BindSparseInfo::default()
            .buffer_binds(&buffers)
            .signal_semaphores(&semaphore)
            .push_next(&mut value)];
        let channel = self.gpu.channel();
        // SAFETY: the queue is locked, and the memory and the semaphore outlive the wait.
        self.gpu.call("vkQueueBindSparse", |device| unsafe {
            device.queue_bind_sparse(*channel.lock(), &batch, vk::Fence::null())
        })?;
        done.wait(1)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the work that used it has ended.
        self.gpu
            .release(|device| unsafe { device.destroy_buffer(self.handle, None) });
    }
}

pub struct Storage {
    pub gpu: &'static Gpu,
    pub handle: vk::DeviceMemory,
    pub bytes: u64,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub is_shareable: bool,
}

impl Storage {
    pub fn allocate(
        gpu: &'static Gpu,
        needs: vk::MemoryRequirements,
        on_host: bool,
    ) -> Result<Self> {
        let index = memory_type(gpu, needs.memory_type_bits, on_host)?;
        Self::new(gpu, needs.size, index, None)
    }

    /// Device memory that can become a file descriptor.
    pub fn shareable(gpu: &'static Gpu, needs: vk::MemoryRequirements) -> Result<Self> {
        let index = memory_type(gpu, needs.memory_type_bits, false)?;
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(FILE);
        let mut storage = Self::new(gpu, needs.size, index, Some(&mut export))?;
        storage.is_shareable = true;
        Ok(storage)
    }

    /// # Safety
    ///
    /// The pages must stay mapped for as long as this lives.
    pub unsafe fn import(buffer: &Buffer, address: u64) -> Result<Self> {
        let (gpu, pointer) = (buffer.gpu, address as *mut c_void);
        let mut found = vk::MemoryHostPointerPropertiesEXT::default();
        gpu.call("vkGetMemoryHostPointerPropertiesEXT", |device| {
            let instance = &gpu.support.loader.instance;
            let extension = ext::external_memory_host::Device::new(instance, device);
            let ask = extension.fp().get_memory_host_pointer_properties_ext;
            // SAFETY: the extension is enabled, and the pointer is aligned as it asks.
            unsafe { ask(device.handle(), HOST_POINTER, pointer, &raw mut found) }.result()
        })?;
        let allowed = found.memory_type_bits & buffer.needs().memory_type_bits;
        let index = memory_type(gpu, allowed, true)?;
        let mut import = vk::ImportMemoryHostPointerInfoEXT::default()
            .handle_type(HOST_POINTER)
            .host_pointer(pointer);
        Self::new(gpu, buffer.bytes, index, Some(&mut import))
    }

    /// Vulkan cannot tell the type of such memory, so it is taken for the device's own.
    #[cfg(unix)]
    pub fn import_file(
        gpu: &'static Gpu,
        needs: vk::MemoryRequirements,
        file: &std::fs::File,
    ) -> Result<Self> {
        let index = memory_type(gpu, needs.memory_type_bits, false)?;
        let lent = backend_api::LentFile::new(file)?;
        let mut import = vk::ImportMemoryFdInfoKHR::default()
            .handle_type(FILE)
            .fd(lent.descriptor());
        let storage = Self::new(gpu, needs.size, index, Some(&mut import))?;
        lent.give_away();
        Ok(storage)
    }

    fn new(
        gpu: &'static Gpu,
        bytes: u64,
        index: u32,
        extension: Option<&mut dyn vk::ExtendsMemoryAllocateInfo>,
    ) -> Result<Self> {
        if bytes > gpu.support.v11.max_memory_allocation_size {
            return Err(Error::OutOfMemory);
        }
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let mut description = vk::MemoryAllocateInfo::default()
            .allocation_size(bytes)
            .memory_type_index(index)
            .push_next(&mut flags);
        if let Some(extension) = extension {
            description = description.push_next(extension);
        }
        // SAFETY: the size is within the limit, and the type is the device's.
        let handle = gpu.call("vkAllocateMemory", |device| unsafe {
            device.allocate_memory(&description, None)
        })?;
        Ok(Self {
            gpu,
            handle,
            bytes,
            is_shareable: false,
        })
    }

    /// Maps host memory anywhere, until it is dropped.
    #[cfg(target_os = "linux")]
    pub fn map(&self) -> Result<u64> {
        // SAFETY: it is the host's, and mapped only once.
        let mapping = self.gpu.call("vkMapMemory", |device| unsafe {
            device.map_memory(self.handle, 0, vk::WHOLE_SIZE, Default::default())
        });
        Ok(mapping? as u64)
    }

    /// Maps host memory at an address, until it is dropped.
    ///
    /// # Safety
    ///
    /// The pages there must be the caller's, and unused.
    pub unsafe fn place(&self, address: u64) -> Result<()> {
        let mut placed = vk::MemoryMapPlacedInfoEXT::default().placed_address(address as _);
        let description = vk::MemoryMapInfoKHR::default()
            .flags(vk::MemoryMapFlags::PLACED_EXT)
            .memory(self.handle)
            .size(vk::WHOLE_SIZE)
            .push_next(&mut placed);
        let instance = &self.gpu.support.loader.instance;
        self.gpu.call("vkMapMemory2KHR", |device| {
            let extension = khr::map_memory2::Device::new(instance, device);
            let (map, mut mapped) = (extension.fp().map_memory2_khr, std::ptr::null_mut());
            // SAFETY: the caller's promise, and the extensions are enabled.
            unsafe { map(device.handle(), &raw const description, &raw mut mapped) }.result()
        })
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: the work that used it has ended.
        self.gpu
            .release(|device| unsafe { device.free_memory(self.handle, None) });
    }
}

/// The host's memory should be cached, and the device's is best out of the host's sight.
pub fn memory_type(gpu: &Gpu, allowed: u32, on_host: bool) -> Result<u32> {
    use vk::MemoryPropertyFlags as Flags;
    let (needed, unwanted) = match on_host {
        true => (
            Flags::HOST_VISIBLE | Flags::HOST_COHERENT,
            Flags::DEVICE_LOCAL,
        ),
        false => (Flags::DEVICE_LOCAL, Flags::HOST_VISIBLE),
    };
    let heap = gpu.support.device_heap() as u32;
    let types = (0..).zip(gpu.support.memory.memory_types_as_slice());
    let fitting = types.filter(|(index, it)| {
        let special = Flags::PROTECTED | Flags::DEVICE_COHERENT_AMD;
        let flags = it.property_flags;
        allowed >> index & 1 != 0 && flags.contains(needed) && !flags.intersects(special)
    });
    let best = fitting.min_by_key(|(_, it)| {
        let is_slow = match on_host {
            true => !it.property_flags.contains(Flags::HOST_CACHED),
            false => it.heap_index != heap,
        };
        (is_slow, it.property_flags.contains(unwanted))
    });
    best.map(|(index, _)| index)
        .ok_or(Error::Unsupported("this kind of memory"))
}
