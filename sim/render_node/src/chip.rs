//! The GPU to pose as.

use std::path::PathBuf;
use std::sync::LazyLock;

pub static ROOT: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os("ZLUDA_SIM_NODE").map(PathBuf::from));

/// A number from the folder's file `chip`, whose lines are `NAME=NUMBER`.
pub fn fact(name: &str) -> u64 {
    static TEXT: LazyLock<String> = LazyLock::new(|| {
        let file = ROOT.as_ref().map(|root| root.join("chip"));
        (file.and_then(|it| std::fs::read_to_string(it).ok())).unwrap_or_default()
    });
    let mut facts = TEXT.lines().filter_map(|line| line.split_once('='));
    let found = facts.find(|fact| fact.0 == name);
    found.and_then(|fact| fact.1.parse().ok()).unwrap_or(0)
}
