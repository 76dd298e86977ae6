//! What each job has shown on a GPU. It is kept in `target/drivers`, so that a run can be resumed.

use super::chips::Setup;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use xtask_tools::target_dir;

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    /// How many the vendor's compiler took.
    pub kernels: usize,
    /// The reason, if it ran and failed as it is known to.
    pub known_failure: Option<String>,
    pub spills: bool,
    /// Its name and version, as it reports them.
    pub driver: Option<String>,
    pub problems: Vec<String>,
}

pub struct Record {
    file: PathBuf,
    pub jobs: BTreeMap<String, Outcome>,
}

impl Record {
    /// A file that can't be read counts as no run.
    pub fn of_earlier_runs(setup: &Setup) -> Result<Self> {
        let folder = target_dir().join("drivers");
        fs::create_dir_all(&folder)?;
        let file = folder.join(format!("{}.json", setup.name));
        let jobs = serde_json::from_slice(&fs::read(&file).unwrap_or_default()).unwrap_or_default();
        Ok(Self { file, jobs })
    }

    pub fn has_passed(&self, job: &str) -> bool {
        self.jobs.get(job).is_some_and(|it| it.problems.is_empty())
    }

    pub fn add(&mut self, job: &str, outcome: Outcome) -> Result<()> {
        self.jobs.insert(job.into(), outcome);
        let unfinished = self.file.with_extension(std::process::id().to_string());
        fs::write(&unfinished, serde_json::to_vec(&self.jobs)?)?;
        Ok(fs::rename(unfinished, &self.file)?)
    }
}
