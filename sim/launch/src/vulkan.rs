//! Runs commands on lavapipe, Mesa's software Vulkan device, under the validation layers.

use crate::{preloadable, prepend};
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::process::{Command, ExitStatus};
use xtask_tools::{VULKAN, set_up};

/// The environment in which the Vulkan loader finds lavapipe and nothing else.
pub fn environment() -> Result<Vec<(&'static str, OsString)>> {
    let prefix = VULKAN.prefix()?;
    let lib = prefix.join("lib");
    let name = format!("{}-links", prefix.file_name().unwrap_or_default().display());
    // The whole folder would hide many of the system's libraries.
    let links = set_up(&name, |folder, _| {
        std::fs::create_dir_all(folder)?;
        for name in ["libvulkan.so.1", "libVkLayer_khronos_validation.so"] {
            std::os::unix::fs::symlink(lib.join(name), folder.join(name))?;
        }
        Ok(())
    })?;
    let mut search = vec![links];
    // Lavapipe's C++ library is newer than some systems'.
    let preload = preloadable(lib.join("libstdc++.so.6"), &mut search);
    let share = prefix.join("share/vulkan");
    let driver = format!("icd.d/lvp_icd.{}.json", std::env::consts::ARCH);
    // Without one, Mesa makes a folder, and of two processes that do so at once one fails.
    let runtime = std::env::var_os("XDG_RUNTIME_DIR").filter(|folder| !folder.is_empty());
    let runtime = runtime.unwrap_or_else(|| std::env::temp_dir().into());
    Ok(vec![
        ("XDG_RUNTIME_DIR", runtime),
        ("LD_PRELOAD", prepend("LD_PRELOAD", [preload])?),
        ("LD_LIBRARY_PATH", prepend("LD_LIBRARY_PATH", search)?),
        ("VK_DRIVER_FILES", share.join(driver).into()),
        ("VK_LAYER_PATH", share.join("explicit_layer.d").into()),
        ("VK_LOADER_LAYERS_DISABLE", "~implicit~".into()),
        ("ZLUDA_BACKEND", "vulkan".into()),
        ("ZLUDA_VULKAN_LIBRARY", lib.join("libvulkan.so.1").into()),
    ])
}

/// Runs a command, and fails if the layers say anything in it or in any of its children. They also
/// run `spirv-val` on every module.
pub fn run_validated(command: &mut Command) -> Result<ExitStatus> {
    let log = tempfile::NamedTempFile::new()?;
    // A program that doesn't collect the messages, as our driver does, is stopped at the first.
    let actions = ["DEFAULT", "LOG_MSG", "BREAK"].map(|it| format!("VK_DBG_LAYER_ACTION_{it}"));
    command.envs(environment()?).envs([
        ("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation"),
        ("VK_KHRONOS_VALIDATION_DEBUG_ACTION", &actions.join(",")),
        ("VK_KHRONOS_VALIDATION_REPORT_FLAGS", "error,warn"),
        ("VK_KHRONOS_VALIDATION_CHECK_SHADERS_CACHING", "false"),
    ]);
    let status = command.env("ZLUDA_VULKAN_MESSAGES", log.path()).status();
    let program = command.get_program().display();
    let status = status.with_context(|| format!("cannot start {program}"))?;
    let messages = std::fs::read(log.path())?;
    let messages = String::from_utf8_lossy(&messages);
    ensure!(
        messages.is_empty(),
        "Vulkan's validation layers found faults:\n{messages:.20000}"
    );
    Ok(status)
}
