use crate::input::{self, Programs};
use crate::output::{complain, mebibytes, say, walk_error};
use crate::{Outcome, parallel, target};
use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use ptx_abi::{CompileOptions, Target};
use ptx_service::{Compiler, Settings};
use ptx_syntax::Program;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Kernels of several modules are compiled together, so that small modules use all cores too.
const BATCH_KERNELS: usize = 256;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  zluda precompile ./program lib/
  zluda precompile --block 256 --block 16,16 ./program")]
pub struct Args {
    /// Files with CUDA code, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[arg(long, help = format!("{} [default: the devices present]", target::HELP))]
    target: Option<String>,
    /// Also compile faster code for blocks of this shape
    #[arg(long = "block", value_name = "X[,Y[,Z]]", value_parser = block_shape)]
    blocks: Vec<[u32; 3]>,
}

fn block_shape(text: &str) -> Result<[u32; 3], String> {
    let mut shape = [1_u32; 3];
    let mut sizes = text.split(',');
    for (size, text) in shape.iter_mut().zip(&mut sizes) {
        *size = text.trim().parse().map_err(|error| format!("{error}"))?;
    }
    match (sizes.next(), shape.into_iter().fold(1, u32::saturating_mul)) {
        (None, 1..=1024) => Ok(shape),
        _ => Err("a block has up to three sizes, and 1 to 1024 threads".into()),
    }
}

struct Work {
    compiler: Compiler,
    variants: Vec<(Target, CompileOptions)>,
    batch: Vec<(Arc<Program>, usize)>,
    progress: ProgressBar,
    ready: usize,
    failed: usize,
}

pub fn run(args: Args) -> Outcome {
    let settings = Settings::from_env()?;
    let cache = settings.cache.clone().context(
        "the kernel cache is off: check CUDA_CACHE_DISABLE, CUDA_CACHE_MAXSIZE and ZLUDA_DUMP_DIR",
    )?;
    cache
        .check_writable()
        .with_context(|| format!("cannot write {}", cache.folder().display()))?;
    let mut variants = Vec::new();
    for target in target::named_or_present(args.target.as_deref())? {
        settings.generators.generator(&target)?;
        let specialised = args
            .blocks
            .iter()
            .map(|&block| CompileOptions::specialised(block, 1));
        variants.extend(
            specialised
                .chain([CompileOptions::default()])
                .map(|options| (target.clone(), options)),
        );
    }
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} kernels so far, {elapsed}")?;
    let mut work = Work {
        compiler: Compiler::with_settings(settings),
        variants,
        batch: Vec::new(),
        progress: ProgressBar::new(0).with_style(style),
        ready: 0,
        failed: 0,
    };
    let mut files_are_fine = true;
    for entry in args.paths.iter().flat_map(walkdir::WalkDir::new) {
        let added = entry.map_err(walk_error).and_then(|entry| {
            let (path, named) = (entry.path(), entry.depth() == 0);
            if path.is_dir() || !(named || entry.file_type().is_file()) {
                return Ok(());
            }
            work.add_file(path, named)
                .with_context(|| path.display().to_string())
        });
        if let Err(error) = added {
            work.progress
                .suspend(|| complain(format_args!("error: {error:#}")));
            files_are_fine = false;
        }
    }
    work.compile_batch()?;
    work.progress.finish_and_clear();

    let (used, limit) = (cache.usage()?.bytes, cache.limit());
    let (ready, all) = (work.ready, work.ready + work.failed);
    say(format_args!(
        "{ready} of {all} kernels are ready; the cache holds {}",
        mebibytes(used)
    ))?;
    if args.blocks.is_empty() && ready > 0 {
        say("This code suits any shape of block. Code for a shape that --block names is faster.")?;
    }
    if used > limit / 4 * 3 {
        complain("the cache is nearly full and drops old kernels: raise CUDA_CACHE_MAXSIZE");
    }
    Ok(files_are_fine && work.failed == 0)
}

impl Work {
    /// A file that was only found in a folder need not hold CUDA code.
    fn add_file(&mut self, path: &Path, named: bool) -> Result<()> {
        if !named && !input::may_hold_code(path) {
            return Ok(());
        }
        let file = input::read(path)?;
        let Some(mut programs) = Programs::of(&file) else {
            return if named {
                Err(anyhow::anyhow!(input::NO_CODE))
            } else {
                Ok(())
            };
        };
        let mut first_error = None;
        for program in &mut programs {
            match program.map(Arc::new) {
                Ok(program) => self.add_program(&program)?,
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        match (first_error, programs.kernels_without_ptx().count()) {
            (Some(error), _) => Err(error),
            (None, 0) => Ok(()),
            (None, count) => bail!("{count} kernels have no PTX; `zluda check` lists them"),
        }
    }

    fn add_program(&mut self, program: &Arc<Program>) -> Result<()> {
        let count = program.kernels().len();
        self.batch
            .extend((0..count).map(|kernel| (program.clone(), kernel)));
        self.progress.inc_length(count as u64);
        if self.batch.len() >= BATCH_KERNELS {
            self.compile_batch()?;
        }
        Ok(())
    }

    fn compile_batch(&mut self) -> Result<()> {
        let results = parallel::map(self.batch.len(), parallel::cores(), |index| {
            let (program, kernel) = &self.batch[index];
            let result = program.kernel_source(*kernel).and_then(|source| {
                self.variants.iter().try_for_each(|(target, options)| {
                    self.compiler.precompile(&source, target, options)
                })
            });
            if let Err(error) = &result {
                self.progress
                    .suspend(|| complain(format_args!("error: {error}")));
            }
            self.progress.inc(1);
            result.is_ok()
        })?;
        let ready = results.iter().filter(|&&ok| ok).count();
        self.ready += ready;
        self.failed += results.len() - ready;
        self.batch.clear();
        Ok(())
    }
}
