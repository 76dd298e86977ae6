use crate::input::{self, Programs};
use crate::{Outcome, output, parallel, pipeline, target};
use anyhow::{Context, Result, bail, ensure};
use ptx_abi::{CompileOptions, KernelSource};
use ptx_codegen::Search;
use ptx_image::ImageError;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  zluda compile --target gfx1100 kernels.ptx -o kernels.hsaco")]
pub struct Args {
    #[arg(help = input::HELP)]
    file: PathBuf,
    #[arg(long, help = target::HELP)]
    target: String,
    /// Where to write the code object, the SPIR-V module, or the shared object for `cpu`
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn run(args: Args) -> Outcome {
    let (file, output) = (
        args.file.canonicalize().ok(),
        args.output.canonicalize().ok(),
    );
    ensure!(
        file.is_none() || file != output,
        "the output would replace the input"
    );
    let target = target::named(&args.target)?;
    let in_file = || args.file.display().to_string();
    let sources = sources(&args.file).with_context(in_file)?;
    let generator = Search::from_env(&std::env::current_exe()?).generator(&target)?;
    let compile = || {
        pipeline::compile(
            &sources,
            &target,
            &CompileOptions::default(),
            generator.as_ref(),
        )
    };
    let (_, code) = parallel::deep(compile)?.with_context(in_file)?;
    std::fs::write(&args.output, code)
        .with_context(|| format!("cannot write {}", args.output.display()))?;
    Ok(true)
}

fn sources(path: &Path) -> Result<Vec<KernelSource>> {
    let file = input::read(path)?;
    let mut programs = Programs::of(&file).context(input::NO_CODE)?;
    let (mut sources, mut names, mut repeats) = (Vec::new(), HashSet::new(), 0);
    for program in &mut programs {
        let program = program?;
        for (index, kernel) in program.kernels().iter().enumerate() {
            if names.insert(kernel.name.clone()) {
                sources.push(program.kernel_source(index)?);
            } else {
                repeats += 1;
            }
        }
    }
    if let Some(name) = programs.kernels_without_ptx().next() {
        bail!("kernel `{name:.300}`: {}", ImageError::NoPtx);
    }
    if repeats > 0 {
        output::complain(format_args!(
            "{repeats} kernels are left out, since an earlier module has one of the same name"
        ));
    }
    Ok(sources)
}
