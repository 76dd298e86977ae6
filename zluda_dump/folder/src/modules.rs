//! The files of modules. A module's first unit is `0007.ptx`, and those linked with it are `0007.2.ptx` and so on.

use crate::{MODULES, Manifest};
use std::path::{Path, PathBuf};

pub(crate) fn file_name(module: u32, unit: u32) -> String {
    match unit {
        1 => format!("{module:04}.ptx"),
        _ => format!("{module:04}.{unit}.ptx"),
    }
}

/// The module and the unit.
fn numbers(file: &Path) -> Option<(u32, u32)> {
    let name = file.file_name()?.to_str()?;
    let stem = name.strip_suffix(".ptx")?;
    let (module, unit) = stem.split_once('.').unwrap_or((stem, "1"));
    let (module, unit) = (module.parse().ok()?, unit.parse().ok()?);
    (file_name(module, unit) == name).then_some((module, unit))
}

/// All units of the module that a file belongs to, in order. Any other file stands alone.
pub fn units_with(file: &Path) -> Vec<PathBuf> {
    let units = numbers(file).map(|(module, _)| {
        let all = (1..).map(|unit| file.with_file_name(file_name(module, unit)));
        Vec::from_iter(all.take_while(|it| it.is_file()))
    });
    let has_file = |units: &Vec<PathBuf>| units.iter().any(|it| it.file_name() == file.file_name());
    units.filter(has_file).unwrap_or_else(|| vec![file.into()])
}

/// The first unit of each module, if this is a trace or its folder of modules.
pub fn modules_in(folder: &Path) -> Option<Vec<PathBuf>> {
    let trace = match folder.ends_with(MODULES) {
        true => folder.parent()?,
        false => folder,
    };
    Manifest::read(trace).ok()?;
    let files = trace.join(MODULES).read_dir().ok()?.flatten();
    let mut files = Vec::from_iter(files.map(|it| it.path()));
    files.retain(|it| matches!(numbers(it), Some((_, 1))));
    files.sort_by_key(|it| numbers(it));
    Some(files)
}
