use crate::setup::folder_name;
use crate::{CommandExt, PYTHON, UV, set_up};
use anyhow::Result;
use std::path::PathBuf;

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

    /// Installs the environment if it is missing.
    fn prefix(&self) -> Result<PathBuf> {
        let packages = Vec::from_iter(self.packages.split_whitespace());
        set_up(&folder_name(self.name, &packages), |prefix, lock| {
            let uv = |verb: &[&str], python: PathBuf| {
                let mut uv = UV.command("uv")?;
                uv.args(verb).arg("--python").arg(python);
                uv.env("UV_SYSTEM_CERTS", "1").stdin(lock.try_clone()?);
                anyhow::Ok(uv)
            };
            uv(&["venv", "--quiet"], PYTHON.prefix()?.join("bin/python"))?
                .arg(prefix)
                .run()?;
            uv(&["pip", "install", "--no-deps"], prefix.join("bin/python"))?
                .args(&packages)
                .run()
        })
    }
}
