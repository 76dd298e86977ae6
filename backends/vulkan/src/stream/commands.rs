//! Command pools and their buffers. The caller keeps other threads away from a pool.

use crate::gpu::Gpu;
use ash::vk;
use backend_api::Result;

pub fn pool(gpu: &Gpu) -> Result<vk::CommandPool> {
    let description = vk::CommandPoolCreateInfo::default()
        .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
        .queue_family_index(gpu.support.family_index);
    // SAFETY: the description is whole.
    gpu.call("vkCreateCommandPool", |device| unsafe {
        device.create_command_pool(&description, None)
    })
}

/// Starts recording in a spare buffer of the pool, whose work has ended, or else in a new one.
pub fn begin(
    gpu: &Gpu,
    pool: vk::CommandPool,
    spare: Option<vk::CommandBuffer>,
    usage: vk::CommandBufferUsageFlags,
) -> Result<vk::CommandBuffer> {
    let one = vk::CommandBufferAllocateInfo::default()
        .command_pool(pool)
        .command_buffer_count(1);
    // SAFETY: nothing else uses the pool or the spare buffer.
    gpu.call("vkBeginCommandBuffer", |device| unsafe {
        let commands = match spare {
            Some(commands) => commands,
            None => device.allocate_command_buffers(&one)?[0],
        };
        device.begin_command_buffer(
            commands,
            &vk::CommandBufferBeginInfo::default().flags(usage),
        )?;
        Ok(commands)
    })
}
