//! `zluda check FOLDER`: which of the packages in a folder will run. It looks for PTX in every binary,
//! and compiles only a sample.

use crate::check::check_kernel;
use crate::input::{self, Programs};
use crate::output::{say, walk_error};
use crate::parallel;
use anyhow::{Context, Result};
use ptx_abi::Target;
use serde::Serialize;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const SAMPLED_MODULES: usize = 2;
const SAMPLED_KERNELS: usize = 2;
/// Libraries have a few modules without kernels, and a few for one GPU alone.
const MOST_PERCENT: u64 = 95;
const FEW_PERCENT: u64 = 5;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    WillNotRun,
    MayRun,
    WillRun,
    Replaced,
}

#[derive(Serialize)]
pub struct Package {
    name: String,
    pub verdict: Verdict,
    /// Empty if there is nothing to explain.
    reason: String,
}

#[derive(Default)]
struct Findings {
    is_replaced: bool,
    /// Of images with and without PTX.
    bytes: [u64; 2],
    /// The file with the most code without PTX, and how much that is.
    worst: Option<(u64, PathBuf)>,
    error: Option<String>,
}

pub fn packages(folder: &Path, target: &Target) -> Result<Vec<Package>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let entry = entry.map_err(walk_error)?;
        if entry.file_type().is_file() && is_loadable(entry.path()) {
            files.push(entry.into_path());
        }
    }
    // Each thread holds a whole file.
    let threads = parallel::cores().min(4);
    let found = parallel::map(files.len(), threads, |at| examine(&files[at], target))?;
    let mut packages = BTreeMap::<String, Findings>::new();
    for (file, findings) in files.iter().zip(found) {
        if let Some(findings) = findings {
            let name = package_of(file.strip_prefix(folder)?, folder);
            packages.entry(name).or_default().add(findings);
        }
    }
    let judge = |(name, findings): (String, Findings)| findings.judge(name);
    Ok(packages.into_iter().map(judge).collect())
}

/// Archives and object files are only for linkers.
fn is_loadable(path: &Path) -> bool {
    let is_for_linkers = |it: &OsStr| {
        ["a", "lib", "o", "obj", "pyc"]
            .map(OsStr::new)
            .contains(&it)
    };
    !path.extension().is_some_and(is_for_linkers) && input::may_hold_code(path)
}

/// A Python package's name, or else the file's own without its version.
fn package_of(relative: &Path, folder: &Path) -> String {
    let path = Path::new(folder.file_name().unwrap_or_default()).join(relative);
    let parts = Vec::from_iter(path.iter().map(OsStr::to_string_lossy));
    let site = parts.iter().rposition(|it| it.ends_with("-packages"));
    // NVIDIA's wheels share one folder.
    let package = site.and_then(|at| parts.get(at + 1));
    let name = package.filter(|it| *it != "nvidia").or(parts.last());
    let stem = name.and_then(|name| name.split('.').find(|it| !it.is_empty()));
    stem.unwrap_or_default().escape_debug().to_string()
}

/// `None` for a file without CUDA code.
fn examine(path: &Path, target: &Target) -> Option<Findings> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut findings = Findings {
        is_replaced: library_catalogue::replaces(&name),
        ..Findings::default()
    };
    if !findings.is_replaced
        && let Err(error) = findings.read(path, target)
    {
        findings.error = Some(format!("{}: {error:#}", name.escape_debug()));
    }
    (findings.is_replaced || findings.error.is_some() || findings.bytes != [0, 0])
        .then_some(findings)
}

fn spread(count: usize, wanted: usize) -> impl Iterator<Item = usize> {
    let wanted = wanted.min(count);
    (0..wanted).map(move |at| (2 * at + 1) * count / (2 * wanted))
}

impl Findings {
    fn read(&mut self, path: &Path, target: &Target) -> Result<()> {
        let file = input::read(path)?;
        let mut with_ptx = Vec::new();
        for images in ptx_image::programs_in_file(&file) {
            let has_ptx = images.iter().any(|image| ptx_image::has_ptx(image));
            self.bytes[usize::from(!has_ptx)] +=
                images.iter().map(|it| it.len() as u64).sum::<u64>();
            with_ptx.extend(has_ptx.then_some(images));
        }
        self.worst = Some((self.bytes[1], path.into()));
        let sample = spread(with_ptx.len(), SAMPLED_MODULES).map(|at| with_ptx[at].clone());
        for program in Programs::of_images(sample.collect()) {
            let program = program?;
            for kernel in spread(program.kernels().len(), SAMPLED_KERNELS) {
                if let Some(error) = check_kernel(&program, kernel, target).error {
                    let cause = error.lines().next().unwrap_or_default().to_owned();
                    return Err(anyhow::Error::msg(cause)).context("a kernel does not compile");
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, other: Self) {
        self.is_replaced |= other.is_replaced;
        self.bytes = [0, 1].map(|at| self.bytes[at] + other.bytes[at]);
        self.worst = self.worst.take().max(other.worst);
        self.error = self.error.take().or(other.error);
    }

    fn judge(self, name: String) -> Package {
        let [with, without] = self.bytes;
        let percent = (with * 100).checked_div(with + without);
        let remedy = (self.worst).map_or("", |(_, file)| ptx_image::advice::remedy(&file));
        let (verdict, reason) = match (percent, self.error) {
            (Some(..FEW_PERCENT), _) => (Verdict::WillNotRun, format!("It has no PTX. {remedy}")),
            (_, Some(error)) => (Verdict::MayRun, error),
            (None, None) => (Verdict::Replaced, String::new()),
            (Some(MOST_PERCENT..), None) => (Verdict::WillRun, String::new()),
            (Some(percent), None) => (Verdict::MayRun, format!("{percent}% of its code has PTX")),
        };
        Package {
            name,
            verdict,
            reason,
        }
    }
}

pub fn show(folder: &Path, packages: &[Package]) -> Result<()> {
    if packages.is_empty() {
        say(format_args!("{}: no CUDA code", folder.display()))?;
    }
    for (verdict, label) in [
        (Verdict::WillNotRun, "will not run"),
        (Verdict::MayRun, "may run"),
        (Verdict::WillRun, "will run"),
        (Verdict::Replaced, "replaced by ours"),
    ] {
        let such = packages.iter().filter(|it| it.verdict == verdict);
        let (plain, explained): (Vec<_>, _) = such.partition(|it| it.reason.is_empty());
        for Package { name, reason, .. } in explained {
            say(format_args!("{label}: {name}. {reason}"))?;
        }
        if !plain.is_empty() {
            let names = Vec::from_iter(plain.iter().map(|it| it.name.as_str()));
            say(format_args!("{label}: {}", names.join(", ")))?;
        }
    }
    Ok(())
}
