//! What the environment asks of the driver.

use crate::diagnostics;
use std::sync::LazyLock;

pub struct Settings {
    /// Such as 86.
    pub capability: u32,
    /// Such as 13050.
    pub driver_version: i32,
    /// Whether programs are offered no more shared memory than the hardware has.
    pub only_fast_shared: bool,
    pub launch_blocking: bool,
    pub eager_loading: bool,
    pub drafts: Drafts,
}

/// Which kernels run as drafts, on a device that has those.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Drafts {
    Never,
    OnTrial,
    Always,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
    capability: read("ZLUDA_COMPUTE_CAPABILITY", "8.6", capability).unwrap_or(86),
    driver_version: read("ZLUDA_DRIVER_VERSION", "13.5 or 13050", driver_version).unwrap_or(13050),
    only_fast_shared: read("ZLUDA_SHARED_MEMORY", "full or fast", is_fast).unwrap_or(false),
    launch_blocking: variable("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value == "1"),
    eager_loading: variable("CUDA_MODULE_LOADING")
        .is_some_and(|mode| mode.eq_ignore_ascii_case("eager")),
    drafts: read("ZLUDA_DRAFTS", "never, auto or always", drafts).unwrap_or(Drafts::OnTrial),
});

pub(crate) fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned())
}

fn read<T>(name: &str, example: &str, parse: fn(&str) -> Option<T>) -> Option<T> {
    let text = variable(name).filter(|text| !text.is_empty())?;
    let value = parse(&text);
    if value.is_none() {
        diagnostics::show(&format!(
            "{name}={text:?} is ignored: write it like {example}"
        ));
    }
    value
}

fn drafts(text: &str) -> Option<Drafts> {
    match &*text.to_lowercase() {
        "never" => Some(Drafts::Never),
        "auto" => Some(Drafts::OnTrial),
        "always" => Some(Drafts::Always),
        _ => None,
    }
}

fn major_and_minor(text: &str) -> Option<(u8, u8)> {
    let (major, minor) = text.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

fn capability(text: &str) -> Option<u32> {
    let number = match major_and_minor(text) {
        Some((major, minor @ 0..10)) => u32::from(major) * 10 + u32::from(minor),
        _ => text.parse().ok()?,
    };
    (30..1000).contains(&number).then_some(number)
}

fn is_fast(text: &str) -> Option<bool> {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    (is("full") || is("fast")).then(|| is("fast"))
}

fn driver_version(text: &str) -> Option<i32> {
    let number = match major_and_minor(text) {
        Some((major, minor @ 0..100)) => i32::from(major) * 1000 + i32::from(minor) * 10,
        _ => text.parse().ok()?,
    };
    (number >= 1000).then_some(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_with_or_without_a_dot() {
        assert_eq!(
            ["8.9", "120", "8", "8.10", "sm_86"].map(capability),
            [Some(89), Some(120), None, None, None]
        );
        assert_eq!(
            ["12.8", "13000", "13", "x"].map(driver_version),
            [Some(12080), Some(13000), None, None]
        );
    }
}
