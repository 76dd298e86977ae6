//! Compiles kernels for the driver: from the disk cache, or else in `zluda` worker processes.
//!
//! Programs bring their own LLVM and libstdc++, and a compiler can crash, so none runs in the
//! program. A warm start reads files and starts no process.

mod ahead;
mod cache;
mod command;
#[cfg_attr(unix, path = "os/unix.rs")]
#[cfg_attr(windows, path = "os/windows.rs")]
mod os;
mod pool;
mod process;
mod protocol;
pub mod worker;

pub use ahead::Guess;
pub use cache::{Cache, Mark, Usage};
pub use command::find_command;
pub use os::file_at;

use ahead::Ahead;
use command::Identity;
use pool::Pool;
use ptx_abi::{CompileError, CompileOptions, CompiledKernel, KernelSource, Target, Toolchain};
use ptx_codegen::{Generator, Search};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, OnceLock};

type Result<T> = std::result::Result<T, CompileError>;

pub struct Settings {
    /// The `zluda` command.
    pub command: PathBuf,
    /// The file with the compiler's code: `command`, unless that is a wrapper.
    pub compiler: PathBuf,
    pub generators: Search,
    pub cache: Option<Cache>,
    /// The most workers at a time.
    pub workers: usize,
}

impl Settings {
    pub fn from_env() -> Result<Self> {
        let command = find_command()?;
        let compiler = command::compiler_behind(&command);
        Ok(Self {
            generators: Search::from_env(&compiler),
            compiler,
            command,
            // A dump folder turns the cache off, since a cache hit would dump nothing.
            cache: Cache::from_env().filter(|cache| cache.is_enabled() && dump_folder().is_none()),
            workers: std::thread::available_parallelism().map_or(1, usize::from),
        })
    }
}

/// Where the LLVM text and the object of each compile are kept, if anywhere.
pub fn dump_folder() -> Option<PathBuf> {
    setting("ZLUDA_DUMP_DIR")
}

fn setting(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

type MakeService = Box<dyn FnOnce() -> Result<Arc<Service>> + Send>;

/// May be used from many threads at once, which then compile in parallel.
pub struct Compiler(LazyLock<Result<Arc<Service>>, MakeService>);

impl Compiler {
    /// Follows the environment. It reads and starts nothing until the first compile.
    pub fn new() -> Self {
        Self(LazyLock::new(Box::new(|| {
            Service::new(Settings::from_env()?)
        })))
    }

    pub fn with_settings(settings: Settings) -> Self {
        Self(LazyLock::new(Box::new(|| Service::new(settings))))
    }

    pub fn compile(
        &self,
        source: &KernelSource,
        target: &Target,
        options: &CompileOptions,
    ) -> Result<CompiledKernel> {
        self.compile_with_others(source, target, options, Vec::new)
    }

    /// On a cache miss, idle workers speculatively compile `others` while this kernel compiles.
    pub fn compile_with_others(
        &self,
        source: &KernelSource,
        target: &Target,
        options: &CompileOptions,
        others: impl FnOnce() -> Vec<Guess>,
    ) -> Result<CompiledKernel> {
        let service = self.0.as_ref().map_err(Clone::clone)?;
        service.compile(source, target, options, Purpose::Need, |needs_core| {
            service
                .cache
                .is_some()
                .then(|| service.start_guessing(target, others(), needs_core))
        })
    }

    /// Puts a kernel in the cache when a core is free, and then calls `done`, also after a failure. It
    /// gives `false` and does neither if there is no cache.
    pub fn compile_aside(
        &self,
        source: KernelSource,
        target: &Target,
        options: CompileOptions,
        done: impl FnOnce() + Send + 'static,
    ) -> bool {
        let service = self.0.as_ref().ok().filter(|it| it.cache.is_some());
        service.is_some_and(|it| {
            it.clone()
                .compile_aside(source, target.clone(), options, done)
        })
    }

    pub fn has_cache(&self) -> bool {
        self.0.as_ref().is_ok_and(|it| it.cache.is_some())
    }

    /// Whether the cache has this kernel.
    pub fn has(&self, source: &KernelSource, target: &Target, options: &CompileOptions) -> bool {
        self.0.as_ref().is_ok_and(|service| {
            let job = service.job(source, target, options, Purpose::Need);
            job.is_ok_and(|job| service.cached(&job).is_some())
        })
    }

    /// The kernel's mark, which is the same for every target and every version of the compiler.
    pub fn mark(&self, source: &KernelSource) -> Mark {
        let cache = self.0.as_ref().ok().and_then(|it| it.cache.clone());
        Mark(cache.map(|cache| (cache, cache::key(&[b"mark", &protocol::encode(source)]))))
    }

    /// Fills the cache before any launch is known. Code for the default options then stands in for
    /// every variant that the cache lacks, so that the program compiles nothing.
    pub fn precompile(
        &self,
        source: &KernelSource,
        target: &Target,
        options: &CompileOptions,
    ) -> Result<()> {
        let service = self.0.as_ref().map_err(Clone::clone)?;
        service
            .compile(source, target, options, Purpose::Precompile, |_| ())
            .map(drop)
    }
}

impl Default for Compiler {
    fn default() -> Self {
        Self::new()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Need,
    Guess,
    Precompile,
}

struct Job {
    generator: Option<Generator>,
    /// The rest of the request.
    encoded: [Vec<u8>; 2],
    /// Where its result belongs, and where else one may be found.
    key: cache::Key,
    stand_in: Option<cache::Key>,
}

fn name_of(generator: Option<&Generator>) -> &'static str {
    generator.map_or("our own emitter", Generator::name)
}

struct Service {
    command: PathBuf,
    identity: Identity,
    generators: Search,
    cache: Option<Cache>,
    pool: Pool,
    ahead: Ahead,
    cache_trouble: OnceLock<()>,
}

impl Service {
    fn new(settings: Settings) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            ahead: Ahead::new(settings.workers),
            identity: Identity::of(settings.compiler)?,
            command: settings.command,
            generators: settings.generators,
            cache: settings.cache,
            pool: Pool::new(settings.workers),
            cache_trouble: OnceLock::new(),
        }))
    }

    fn job(
        &self,
        source: &KernelSource,
        target: &Target,
        options: &CompileOptions,
        purpose: Purpose,
    ) -> Result<Job> {
        let generator = self.generators.generator(target)?;
        let (kernel, variant) = (
            protocol::encode(&(source, target)),
            protocol::encode(options),
        );
        // The library's size tells its builds apart, and stays the same when a package is moved.
        let library = generator
            .as_ref()
            .and_then(|generator| generator.library().metadata().ok());
        let build = library.map_or(0, |file| file.len());
        let with = name_of(generator.as_ref());
        let compiler = protocol::encode(&(protocol::GREETING, self.identity.digest, with, build));
        let exact = cache::key(&[&compiler, &kernel, &variant]);
        let stand_in = cache::key(&[&compiler, &kernel]);
        let is_ahead_of_time = purpose == Purpose::Precompile;
        let is_stand_in = is_ahead_of_time && *options == CompileOptions::default();
        Ok(Job {
            generator,
            encoded: [kernel, variant],
            key: if is_stand_in { stand_in } else { exact },
            stand_in: (!is_ahead_of_time).then_some(stand_in),
        })
    }

    fn cached(&self, job: &Job) -> Option<protocol::Reply> {
        let cache = self.cache.as_ref()?;
        // What refuses the general code need not refuse a variant.
        let stand_in = || cache.get(job.stand_in?).filter(protocol::Reply::is_ok);
        cache.get(job.key).or_else(stand_in)
    }

    /// `on_miss` runs on a cache miss, and its result is dropped once the kernel is compiled. It is told
    /// whether this thread will do that.
    fn compile<T>(
        &self,
        source: &KernelSource,
        target: &Target,
        options: &CompileOptions,
        purpose: Purpose,
        on_miss: impl FnOnce(bool) -> T,
    ) -> Result<CompiledKernel> {
        let name = source.name();
        let job = self.job(source, target, options, purpose)?;
        let cached = || {
            self.cached(&job)
                .inspect(|_| log::debug!("found `{name:.300}` in the cache"))
        };
        if let Some(reply) = cached() {
            return reply;
        }
        let claim = self.ahead.try_claim(job.key);
        if claim.is_none() && purpose == Purpose::Guess {
            return Err(pool::displaced());
        }
        let _kept = on_miss(claim.is_some());
        let _claim = claim.unwrap_or_else(|| self.ahead.claim(job.key));
        if let Some(reply) = cached() {
            return reply;
        }

        let start = std::time::Instant::now();
        let [kernel, variant] = &job.encoded;
        let request = [&protocol::encode(&job.generator)[..], kernel, variant].concat();
        let is_last = target.toolchain() == Toolchain::LlvmOnce;
        let reply = (self.pool)
            .compile(&self.command, &request, is_last, purpose == Purpose::Guess)
            .map_err(|mut error| {
                error.kernel.get_or_insert_with(|| name.to_owned());
                error
            });
        if reply.is_ok() {
            let (with, time) = (name_of(job.generator.as_ref()), start.elapsed());
            let kind = if options.draft { " as a draft" } else { "" };
            log::info!("compiled `{name:.300}`{kind} with {with} in {time:.0?}");
        }
        if reply.as_ref().err().is_none_or(|it| it.kind.is_final()) {
            self.store(job.key, &reply);
        }
        reply
    }

    fn store(&self, key: cache::Key, reply: &protocol::Reply) {
        // If the compiler was upgraded while the program ran, the key no longer identifies what made this
        // code.
        if let Some(cache) = self.cache.as_ref().filter(|_| self.identity.is_unchanged())
            && let Err(error) = cache.put(key, reply)
            && self.cache_trouble.set(()).is_ok()
        {
            log::warn!(
                "cannot keep kernels in {}, so each run compiles them again: {error}. \
                 ZLUDA_CACHE_DIR names another folder",
                cache.folder().display()
            );
        }
    }
}
