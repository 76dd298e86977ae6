use crate::setup::folder_name;
use crate::{CommandExt, PYTHON, UV, set_up};
use anyhow::Result;
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

/// A Python environment of packages from PyPI.
pub struct Wheels {
    pub name: &'static str,
    /// Such as `numpy==2.4.6`, separated by spaces. Dependencies are not resolved, so list each with its version.
    pub packages: &'static str,
}

impl Wheels {
    /// The environment's interpreter.
    pub fn python(&self) -> Result<PathBuf> {
        Ok(self.prefix()?.join("bin/python"))
    }

    /// Where the packages are, for another interpreter.
    pub fn site_packages(&self) -> Result<PathBuf> {
        Ok(self.prefix()?.join("lib/python3.11/site-packages"))
    }

    /// A folder of the packages as they are for Python 3.11 on Windows.
    pub fn for_windows(&self) -> Result<PathBuf> {
        let packages = Vec::from_iter(self.packages.split_whitespace());
        set_up(&folder_name(self.name, &packages), |folder, lock| {
            let mut uv = uv(&["pip", "install", "--no-deps"], PYTHON.prefix()?, lock)?;
            uv.args(["--python-platform", "windows", "--target"]);
            uv.arg(folder).args(&packages).run()
        })
    }

    /// Installs the environment if it is missing.
    fn prefix(&self) -> Result<PathBuf> {
        let packages = Vec::from_iter(self.packages.split_whitespace());
        set_up(&folder_name(self.name, &packages), |prefix, lock| {
            uv(&["venv", "--quiet"], PYTHON.prefix()?, lock)?
                .arg(prefix)
                .run()?;
            uv(&["pip", "install", "--no-deps"], prefix.into(), lock)?
                .args(&packages)
                .run()
        })
    }
}

/// uv, working with the Python in `prefix`.
fn uv(verb: &[&str], prefix: PathBuf, lock: &File) -> Result<Command> {
    let mut uv = UV.command("uv")?;
    uv.args(verb).arg("--python").arg(prefix.join("bin/python"));
    uv.env("UV_SYSTEM_CERTS", "1").stdin(lock.try_clone()?);
    Ok(uv)
}
