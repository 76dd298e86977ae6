//! How the command tells the driver, in each process that it starts, what to check.

use ptx_abi::checks::Tools;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The names of the tools, and perhaps [`LEAKS`], with commas between them.
pub const TOOLS_VARIABLE: &str = "ZLUDA_SANITIZE";
/// The folder for the processes' journals. Without it, nothing is checked.
pub const FOLDER_VARIABLE: &str = "ZLUDA_SANITIZE_FOLDER";
pub const LEAKS: &str = "leaks";

#[derive(Default)]
struct Settings {
    tools: Tools,
    leaks: bool,
    folder: PathBuf,
}

static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let Some(folder) = std::env::var_os(FOLDER_VARIABLE) else {
        return Settings::default();
    };
    let list = std::env::var(TOOLS_VARIABLE).unwrap_or_default();
    let has = |name| list.split(',').any(|it| it == name);
    Settings {
        tools: Tools {
            memcheck: has("memcheck"),
            racecheck: has("racecheck"),
            initcheck: has("initcheck"),
            synccheck: has("synccheck"),
        },
        leaks: has(LEAKS),
        folder: folder.into(),
    }
});

#[inline]
pub fn tools() -> Tools {
    SETTINGS.tools
}

pub(crate) fn wants_leaks() -> bool {
    SETTINGS.leaks
}

pub(crate) fn folder() -> &'static Path {
    &SETTINGS.folder
}
