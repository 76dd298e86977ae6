//! One checked run: the folder in which its processes keep their journals.

use super::report::Report;
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use sanitizer::settings::{FOLDER_VARIABLE, LEAKS, TOOLS_VARIABLE};
use std::process::Command;
use tempfile::TempDir;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Tool {
    /// Accesses that are out of bounds, after a free, misaligned, or to the host's memory
    Memcheck,
    /// Data races in shared and global memory
    Racecheck,
    /// Reads of memory that nothing wrote
    Initcheck,
    /// Barriers and warp operations that the wrong threads reach
    Synccheck,
    All,
}

#[derive(clap::Args)]
pub struct Choice {
    /// What to check. Give it several times for several tools
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        default_value = "all"
    )]
    tool: Vec<Tool>,
    /// Also report allocations that are never freed
    #[arg(long)]
    leaks: bool,
}

impl Choice {
    fn tools(&self) -> Vec<String> {
        let is_chosen = |it: &&Tool| self.tool.contains(it) || self.tool.contains(&Tool::All);
        let chosen = Tool::value_variants().iter().filter(|&&it| it != Tool::All);
        let values = chosen.filter(is_chosen).filter_map(Tool::to_possible_value);
        values.map(|it| it.get_name().to_owned()).collect()
    }
}

pub struct Session {
    folder: TempDir,
    tools: Vec<String>,
    leaks: bool,
}

impl Session {
    pub fn new(choice: &Choice) -> Result<Self> {
        ensure!(
            cfg!(target_os = "linux"),
            "checking kernels is not supported on this system: it works on Linux"
        );
        let folder = std::path::absolute(std::env::temp_dir())
            .and_then(|temporary| TempDir::with_prefix_in("zluda-sanitize-", temporary));
        Ok(Self {
            folder: folder.context("cannot make a temporary folder for the findings")?,
            tools: choice.tools(),
            leaks: choice.leaks,
        })
    }

    /// Makes the command and its children run on the CPU device, checked.
    pub fn watch(&self, command: &mut Command) {
        let names = self.tools.iter().map(String::as_str);
        let list = Vec::from_iter(names.chain(self.leaks.then_some(LEAKS))).join(",");
        command
            .env("ZLUDA_BACKEND", "cpu")
            .env(TOOLS_VARIABLE, list)
            .env(FOLDER_VARIABLE, self.folder.path());
    }

    pub fn finish(self) -> Result<Report> {
        Report::read(self.folder.path(), self.tools).context("cannot read the findings")
    }
}
