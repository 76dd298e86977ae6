//! Collects what validation layers say, if `ZLUDA_VULKAN_MESSAGES` names a file. Their own log goes
//! to the program's output, or to a file that each process empties.

use crate::choice::Loader;
use ash::{ext, vk};
use std::ffi::{CStr, c_void};
use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;

static FILE: LazyLock<Option<File>> = LazyLock::new(|| {
    let path = std::env::var_os("ZLUDA_VULKAN_MESSAGES").filter(|path| !path.is_empty())?;
    let opened = File::options().create(true).append(true).open(&path);
    let complain = |error: &_| log::warn!("cannot open {}: {error}", path.display());
    opened.inspect_err(complain).ok()
});

/// What the instance needs for [`listen`].
pub fn extension() -> Option<&'static CStr> {
    FILE.as_ref().map(|_| ext::debug_utils::NAME)
}

pub fn listen(loader: &Loader) -> ash::prelude::VkResult<()> {
    use vk::DebugUtilsMessageSeverityFlagsEXT as Severity;
    if FILE.is_none() {
        return Ok(());
    }
    let description = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(Severity::WARNING | Severity::ERROR)
        .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
        .pfn_user_callback(Some(append));
    let extension = ext::debug_utils::Instance::new(&loader.entry, &loader.instance);
    // SAFETY: the extension is enabled, and this library is never unloaded.
    unsafe { extension.create_debug_utils_messenger(&description, None) }.map(drop)
}

unsafe extern "system" fn append(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: Vulkan passes a whole structure.
    let message = unsafe { (*data).message_as_c_str() }.unwrap_or_default();
    if let Some(mut file) = FILE.as_ref() {
        let _ = file.write_all(&[message.to_bytes(), b"\n"].concat());
    }
    vk::FALSE
}
