//! Opens the loader, and picks devices.

use crate::memory::MOST_DEVICES;
use crate::messages;
use crate::support::Support;
use ash::{Entry, Instance, vk};
use backend_api::{Error, Unavailable};
use std::cmp::Reverse;
use std::collections::HashSet;
use std::env;
use std::sync::LazyLock;

const LIBRARY: &str = "ZLUDA_VULKAN_LIBRARY";
const DEVICE: &str = "ZLUDA_VULKAN_DEVICE";

/// It stays loaded until the process ends.
pub struct Loader {
    pub entry: Entry,
    pub instance: Instance,
}

static DEVICES: LazyLock<Result<Vec<Support>, String>> = LazyLock::new(list_devices);

/// Those of a new instance.
fn list_devices() -> Result<Vec<Support>, String> {
    crate::lacks::check()?;
    let loader: &Loader = Box::leak(Box::new(load()?));
    messages::listen(loader).map_err(|code| format!("Vulkan gives no messages: {code:?}"))?;
    // SAFETY: the instance is alive.
    let handles = unsafe { loader.instance.enumerate_physical_devices() };
    let handles = handles.map_err(|code| format!("Vulkan cannot list its devices: {code:?}"))?;
    let survey = |handle| Support::survey(loader, handle);
    Ok(handles.into_iter().map(survey).collect())
}

/// The same device in an instance of its own. On lavapipe, it then has its own threads.
pub fn twin(of: &Support) -> backend_api::Result<&'static Support> {
    let mut devices = list_devices().map_err(Error::Failed)?.leak().iter();
    let twin = devices.find(|device| device.v11.device_uuid == of.v11.device_uuid);
    twin.ok_or_else(|| Error::Failed(format!("{} has gone", of.name)))
}

fn load() -> Result<Loader, String> {
    // Windows has one loader. Under Wine, the setting is meant for the Linux side.
    let named = env::var_os(LIBRARY).filter(|path| cfg!(unix) && !path.is_empty());
    // SAFETY: the library is Vulkan's loader, and is never unloaded.
    let entry = unsafe { named.map_or_else(|| Entry::load(), |path| Entry::load_from(path)) };
    let entry = entry.map_err(|error| {
        format!("Vulkan's loader is missing: install it and your GPU's graphics driver ({error})")
    })?;
    let application = vk::ApplicationInfo::default()
        .engine_name(c"zluda")
        .api_version(vk::API_VERSION_1_3);
    let extension = messages::extension().map(|name| name.as_ptr());
    let description = vk::InstanceCreateInfo::default()
        .application_info(&application)
        .enabled_extension_names(extension.as_slice());
    // SAFETY: the description is whole.
    match unsafe { entry.create_instance(&description, None) } {
        Ok(instance) => Ok(Loader { entry, instance }),
        Err(code) => {
            // A driver that half started may have left threads or exit handlers behind.
            std::mem::forget(entry);
            Err(format!(
                "no Vulkan driver starts: install your GPU's graphics driver ({code:?})"
            ))
        }
    }
}

/// One for each entry of the user's list. With no list, the best, and any discrete GPUs beside it that have its driver.
pub fn chosen(software: bool) -> Result<Vec<&'static Support>, Unavailable> {
    let list = env::var(DEVICE).unwrap_or_default().trim().to_lowercase();
    if list.is_empty() {
        let mut usable = ranked(software, "")?;
        let best = usable.remove(0);
        usable.retain(|it| is_discrete(it) && it.v12.driver_id == best.v12.driver_id);
        // A driver that is installed twice lists its GPUs twice.
        let mut seen = HashSet::from([best.v11.device_uuid]);
        usable.retain(|it| seen.insert(it.v11.device_uuid));
        return Ok([best]
            .into_iter()
            .chain(usable)
            .take(MOST_DEVICES)
            .collect());
    } else if list.split(',').count() > MOST_DEVICES {
        return Err(Unavailable(format!(
            "{DEVICE} names more than {MOST_DEVICES} devices"
        )));
    }
    list.split(',')
        .map(|entry| Ok(ranked(software, entry.trim())?[0]))
        .collect()
}

fn is_discrete(device: &Support) -> bool {
    device.properties.device_type == vk::PhysicalDeviceType::DISCRETE_GPU
}

/// At least one. Discrete GPUs come first, and then those with more memory.
fn ranked(software: bool, wanted: &str) -> Result<Vec<&'static Support>, Unavailable> {
    let devices = DEVICES.as_ref().map_err(|why| Unavailable(why.clone()))?;
    let obstacle = |(index, device): (usize, &Support)| {
        let why = if !is_meant(wanted, index, &device.name) {
            format!("is not the one that {DEVICE} names")
        } else if !device.missing.is_empty() {
            format!("lacks {}", device.missing.join(", "))
        } else if device.is_software() && !software && wanted.is_empty() {
            "is software, so it needs ZLUDA_BACKEND=vulkan".into()
        } else {
            return None;
        };
        Some(format!("device {index}, {}, {why}", device.name))
    };
    let numbered = || devices.iter().enumerate();
    let usable = numbered().filter(|&device| obstacle(device).is_none());
    let mut usable = Vec::from_iter(usable.map(|(_, device)| device));
    usable.sort_by_key(|it| {
        (
            it.is_software(),
            !is_discrete(it),
            Reverse(it.total_memory()),
        )
    });
    Some(usable).filter(|it| !it.is_empty()).ok_or_else(|| {
        let reasons: Vec<_> = numbered().filter_map(obstacle).collect();
        Unavailable(match &reasons[..] {
            [] => "Vulkan has no device: install your GPU's graphics driver".into(),
            reasons => reasons.join("; "),
        })
    })
}

/// A device is named by its place in Vulkan's list, or by a part of its name.
fn is_meant(wanted: &str, index: usize, name: &str) -> bool {
    match wanted.parse::<usize>() {
        Ok(number) if wanted.len() <= 2 => number == index,
        _ => name.to_lowercase().contains(wanted),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_number_is_a_place_and_a_long_one_a_model() {
        let meant = |wanted| is_meant(wanted, 1, "AMD Radeon RX 7900 XTX");
        assert!(["", "1", "7900", "radeon"].into_iter().all(meant));
        assert!(!["0", "7", "intel"].into_iter().any(meant));
    }
}
