//! What CUDA shares with graphics APIs: OpenGL's objects by copies, and Vulkan's memory and semaphores.

mod external_memory;
mod external_semaphore;
mod mirror;
mod resource;

pub use external_memory::ExternalMemory;
pub use external_semaphore::ExternalSemaphore;
pub use resource::{GraphicsResource, gl_device};
