use crate::Outcome;
use crate::output::{mebibytes, say};
use anyhow::Context;
use ptx_service::Cache;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  zluda cache\n  zluda cache clear")]
pub struct Args {
    #[arg(value_enum, default_value_t = Action::Show)]
    action: Action,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// Print its folder and size
    Show,
    /// Remove every kernel
    Clear,
}

pub fn run(args: Args) -> Outcome {
    let cache = Cache::from_env().context("there is no home folder: set ZLUDA_CACHE_DIR")?;
    let folder = || cache.folder().display().to_string();
    let usage = cache.usage().with_context(folder)?;
    let contents = format!("{} kernels, {}", usage.kernels, mebibytes(usage.bytes));
    if args.action == Action::Clear {
        cache.clear().with_context(folder)?;
        say(format_args!("removed {contents}, from {}", folder()))?;
    } else if cache.is_enabled() {
        say(format_args!(
            "{}: {contents} of {}",
            folder(),
            mebibytes(cache.limit())
        ))?;
    } else {
        say(format_args!(
            "{}: {contents}; the cache is turned off",
            folder()
        ))?;
    }
    Ok(true)
}
