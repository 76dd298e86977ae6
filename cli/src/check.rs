use crate::input::{self, Programs};
use crate::output::{indented, say, say_json};
use crate::survey::{self, Package, Verdict};
use crate::{Outcome, parallel, pipeline, target};
use anyhow::{Context, Result};
use ptx_abi::{CompileOptions, Target};
use ptx_syntax::Program;
use serde::Serialize;
use std::collections::HashSet;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(
    after_help = "It exits with 0 only if every kernel of each file would compile, and no package in a folder is sure to fail.

Examples:
  zluda check --target gfx1100 ./program libkernels.so
  zluda check .venv"
)]
pub struct Args {
    #[arg(required = true, value_name = "PATH", help = format!("{}; a trace; or a folder of packages, such as a Python environment", input::HELP))]
    files: Vec<PathBuf>,
    #[arg(long, help = format!("{} [default: the device present]", target::HELP))]
    target: Option<String>,
    /// List the kernels that would compile too
    #[arg(short, long)]
    verbose: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    format: u32,
    target: String,
    ok: bool,
    files: Vec<FileReport>,
    /// Those in the folders.
    packages: Vec<Package>,
}

#[derive(Default, Serialize)]
struct FileReport {
    path: String,
    /// What is wrong with the file, or with a whole module of it.
    errors: Vec<String>,
    kernels: Vec<KernelReport>,
}

#[derive(Serialize)]
pub struct KernelReport {
    name: String,
    pub error: Option<String>,
}

pub fn run(args: Args) -> Outcome {
    let target = target::named_or_present(args.target.as_deref())?.remove(0);
    let mut report = Report {
        format: 1,
        target: target.to_string(),
        ok: true,
        files: Vec::new(),
        packages: Vec::new(),
    };
    for units in inputs(&args.files) {
        let path = &units[0];
        if path.is_dir() {
            let packages = survey::packages(path, &target)?;
            report.ok &= packages.iter().all(|it| it.verdict != Verdict::WillNotRun);
            if !args.json {
                survey::show(path, &packages)?;
            }
            report.packages.extend(packages);
            continue;
        }
        let mut file = FileReport {
            path: path.display().to_string(),
            ..FileReport::default()
        };
        if let Err(error) = check_module(&units, &target, &mut file) {
            file.errors.push(format!("{error:#}"));
        }
        report.ok &= file.errors.is_empty() && file.kernels.iter().all(|k| k.error.is_none());
        if !args.json {
            show(&file, &report.target, args.verbose)?;
        }
        report.files.push(file);
    }
    if args.json {
        say_json(&report)?;
    }
    Ok(report.ok)
}

/// Each path alone, but the units of a trace's module together, and only once.
fn inputs(paths: &[PathBuf]) -> Vec<Vec<PathBuf>> {
    let (mut inputs, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        let files = trace_folder::modules_in(path).unwrap_or_else(|| vec![path.clone()]);
        let modules = files.iter().map(|file| trace_folder::units_with(file));
        inputs.extend(modules.filter(|units| units.len() == 1 || seen.insert(units[0].clone())));
    }
    inputs
}

fn check_module(units: &[PathBuf], target: &Target, report: &mut FileReport) -> Result<()> {
    let (path, files) = (&units[0], units.iter().map(|path| input::read(path)));
    let files = files.collect::<Result<Vec<_>>>()?;
    let mut programs = match &files[..] {
        [file] => Programs::of(file).context(input::NO_CODE)?,
        _ => Programs::of_images(vec![files.iter().map(Vec::as_slice).collect()]),
    };
    for program in &mut programs {
        match program {
            Ok(program) => {
                let check = |kernel| check_kernel(&program, kernel, target);
                let kernels = parallel::map(program.kernels().len(), parallel::cores(), check)?;
                report.kernels.extend(kernels);
            }
            Err(error) => report.errors.push(format!("{error:#}")),
        }
    }
    let before = report.kernels.len();
    report
        .kernels
        .extend(programs.kernels_without_ptx().map(|name| KernelReport {
            name: name.clone(),
            error: Some("it has no PTX".into()),
        }));
    if report.kernels.len() > before {
        report.errors.push(format!(
            "some kernels have no PTX. {}",
            ptx_image::advice::remedy(path)
        ));
    }
    Ok(())
}

pub fn check_kernel(program: &Program, kernel: usize, target: &Target) -> KernelReport {
    let emitted = pipeline::guarded(|| {
        ptx_compiler::emit(
            &[program.kernel_source(kernel)?],
            target,
            &CompileOptions::default(),
        )
    });
    let error = match emitted {
        Ok(mut emitted) => (emitted.kernels.remove(0).newer.into_iter().next())
            .map(|(_, error)| ("it runs unless it reaches ", error)),
        Err(error) => Some(("", error)),
    };
    KernelReport {
        name: program.kernels()[kernel].name.clone(),
        error: error.map(|(lead, mut error)| {
            error.kernel = None;
            format!("{lead}{error}")
        }),
    }
}

fn show(file: &FileReport, target: &str, verbose: bool) -> Result<()> {
    let mut good = 0;
    for KernelReport { name, error } in &file.kernels {
        match error {
            Some(error) => say(format_args!("FAIL {name:.300}\n{}", indented(error)))?,
            None if verbose => say(format_args!("ok   {name:.300}"))?,
            None => {}
        }
        good += usize::from(error.is_none());
    }
    for error in &file.errors {
        crate::output::complain(format_args!("error: {}: {error}", file.path));
    }
    let (path, all) = (&file.path, file.kernels.len());
    if all > 0 || file.errors.is_empty() {
        say(format_args!(
            "{path}: {good} of {all} kernels would compile for {target}"
        ))?;
    }
    Ok(())
}
