//! What CUDA shares with graphics APIs: OpenGL's objects by copies, and Vulkan's memory in place.

mod external_memory;
mod mirror;
mod resource;

pub use external_memory::ExternalMemory;
pub use resource::{GraphicsResource, gl_device};
