//! The list of programs that are known to fail.

use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::path::Path;

/// Gives each listed program's reason.
pub fn read(file: &Path, programs: &[&str]) -> Result<HashMap<String, String>> {
    let read = || parse(&String::from_utf8_lossy(&std::fs::read(file)?), programs);
    read().with_context(|| file.display().to_string())
}

pub fn parse(text: &str, programs: &[&str]) -> Result<HashMap<String, String>> {
    let mut reasons = HashMap::new();
    for (line, number) in text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .zip(1..)
    {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (name, reason) = line.split_once(':').unwrap_or((line, ""));
        let (name, reason) = (name.trim(), reason.trim());
        ensure!(
            !reason.is_empty(),
            "line {number}: write it as `PROGRAM: REASON`"
        );
        ensure!(
            programs.contains(&name),
            "line {number}: there is no program `{name:.300}`"
        );
        reasons.insert(name.into(), reason.into());
    }
    Ok(reasons)
}
