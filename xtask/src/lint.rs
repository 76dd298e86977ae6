use crate::steps::Steps;
use anyhow::Result;
use std::process::Command;
use xtask_tools::{CommandExt, PYTHON, cargo, root, target_dir};

const WORKSPACES: [&str; 3] = [
    "Cargo.toml",
    "fuzz/Cargo.toml",
    "xtask/installer/Cargo.toml",
];

pub fn run() -> Result<()> {
    let mut steps = Steps::default();
    for manifest in WORKSPACES {
        steps.run(&format!("rustfmt {manifest}"), || {
            cargo()
                .args(["fmt", "--all", "--check", "--manifest-path", manifest])
                .run()
        });
        steps.run(&format!("clippy {manifest}"), || {
            let mut clippy = cargo();
            clippy.args([
                "clippy",
                "--workspace",
                "--all-targets",
                "--manifest-path",
                manifest,
            ]);
            clippy.args(["--", "--deny", "warnings"]).run()
        });
    }
    steps.run("generated bindings", crate::bindgen::check_pinned);
    steps.run("generated shaders", crate::shaders::check);
    steps.run("ruff and mypy", check_python);
    steps.finish()
}

fn check_python() -> Result<()> {
    let tool = |name| {
        let mut command = PYTHON.command(name)?;
        command.current_dir(root());
        command.env("RUFF_CACHE_DIR", target_dir().join("ruff"));
        command.env("MYPY_CACHE_DIR", target_dir().join("mypy"));
        anyhow::Ok(command)
    };
    let files = python_files()?;
    tool("ruff")?
        .args(["format", "--check"])
        .args(&files)
        .run()?;
    tool("ruff")?.arg("check").args(&files).run()?;
    // The clients' packages are not installed here.
    let prefixes = ["tests/clients/", "tests/vulkan/small_", "bench/work"];
    let (clients, others): (Vec<_>, _) = files
        .iter()
        .partition(|it| prefixes.iter().any(|prefix| it.starts_with(prefix)));
    let options = ["--strict", "--ignore-missing-imports"];
    tool("mypy")?.args(options).args(clients).run()?;
    // One at a time, since mypy takes every script without an extension for the same module.
    others
        .iter()
        .try_for_each(|file| tool("mypy")?.args(["--strict", file]).run())
}

fn python_files() -> Result<Vec<String>> {
    let git = |arguments: &[&str]| {
        Command::new("git")
            .current_dir(root())
            .args(arguments)
            .read()
    };
    let scripts = git(&[
        "grep",
        "--files-with-matches",
        "^#!.*python",
        "--",
        ":!*.py",
        ":!*.rs",
    ])?;
    let modules = git(&["ls-files", "*.py"])?;
    Ok(scripts
        .lines()
        .chain(modules.lines())
        .map(Into::into)
        .collect())
}
