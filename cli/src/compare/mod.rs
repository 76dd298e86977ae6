//! Runs a command whose drivers send each launch here, to be run again on the CPU.
#![cfg_attr(not(unix), allow(dead_code))]

pub mod examiner;
pub mod tally;
pub mod worker;

use crate::launch::{self, CannotStart};
use crate::{Outcome, output, supervise};
use anyhow::{Context, Result};
use examiner::{Examiner, Finding, Observed};
use launch_compare::{Channel, Next, Ran, Session, folder};
use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use tally::Tally;

/// A launch's memory is held this many times over, at most.
const COPIES: u64 = 10;

#[derive(clap::Args)]
#[command(
    after_help = "A summary goes to stderr. The exit status is 99 if a kernel differed, else the command's own.
The folder then holds that kernel's PTX and all memory that it could reach: your program's data.

Example:
  zluda compare -o difference -- ./program --its-option"
)]
pub struct Args {
    /// A new or empty folder, or an earlier launch to replace
    #[arg(short, long, value_name = "DIR", default_value = "zluda-compare")]
    output: PathBuf,
    /// Compare only the kernels whose symbols contain this
    #[arg(long, value_name = "TEXT")]
    kernel: Option<String>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// The most memory of one launch that this machine can work with.
pub fn most_bytes() -> u64 {
    system::memory_bytes() / COPIES
}

pub fn run(args: Args) -> Outcome {
    anyhow::ensure!(cfg!(target_os = "linux"), "this needs Linux");
    let (libraries, shown) = (launch::library_folder()?, args.output.display());
    folder::prepare(&args.output).with_context(|| format!("cannot save a launch in {shown}"))?;
    let private = system::private_folder().context("cannot make a temporary folder")?;
    let session = Session {
        socket: private.path().join("socket"),
        most_bytes: most_bytes(),
        kernel: args.kernel.unwrap_or_default(),
    };
    let tally = Arc::<Mutex<Tally>>::default();
    let server = system::Server::start(&session.socket, tally.clone());
    let server =
        server.with_context(|| format!("cannot listen at {}", session.socket.display()))?;

    let mut command = launch::command(&args.command[0]);
    crate::os::pass_arguments(&mut command, &args.command[1..]);
    command.env(launch_compare::SETTING, session.encode()?);
    let status = supervise::run(&mut command, &libraries).map_err(|error| CannotStart {
        program: args.command[0].clone(),
        error,
    })?;
    drop(private);
    if !status.success() {
        output::complain(format_args!("the command failed ({status})"));
    }
    server.finish()?;

    let tally = lock(&tally);
    output::complain(&tally);
    let Some((saved, _)) = tally.first.as_deref() else {
        process::exit(supervise::exit_code(status));
    };
    match folder::save(&args.output, saved) {
        Ok(()) => output::complain(format_args!(
            "the launch is saved in {shown}, and `zluda replay {shown}` runs it again.\n\
             That folder holds your program's data and its kernels' code: share it only if you may share those."
        )),
        Err(error) => output::complain(format_args!("cannot save the launch in {shown}: {error}")),
    }
    process::exit(supervise::FOUND)
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Serves one connection of a driver, until that ends or a kernel has differed.
fn serve(mut driver: Channel<impl Read, impl Write>, tally: &Mutex<Tally>) -> Result<()> {
    let mut examiner = Examiner::default();
    while let Ok(next) = driver.receive() {
        let (kernel, finding) = match next {
            Next::LeftOut { kernel, why } => (kernel, Finding::LeftOut(why)),
            Next::Launch {
                device,
                ordinal,
                may_poll,
            } => {
                let Ok(launch) = driver.receive_launch() else {
                    break;
                };
                let ending = (driver.receive::<Ran>())
                    .and_then(|ran| Ok((Some(ran), driver.receive_outcome(&launch)?)));
                let (ran, outcome) = ending.unwrap_or_else(|_| {
                    let error = Err("the program ended before the kernel did".into());
                    (None, launch_compare::Outcome::new(&device, &launch, error))
                });
                let kernel = launch.description.kernel.clone();
                let hopeless = lock(tally).hopeless.get(&kernel).cloned();
                let observed = Observed {
                    launch,
                    outcome,
                    ordinal,
                    may_poll,
                    ran,
                };
                match hopeless {
                    Some(why) => (kernel, Finding::Hopeless(why)),
                    None => (kernel, examiner.examine(observed)?),
                }
            }
        };
        let mut tally = lock(tally);
        tally.add(kernel, finding);
        let _ = driver.send(&tally.first.is_none());
    }
    Ok(())
}

#[cfg(unix)]
mod system {
    use super::*;
    use std::fs::Permissions;
    use std::net::Shutdown;
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::net::{UnixListener, UnixStream};
    use std::sync::Weak;
    use std::{io, thread};

    pub fn memory_bytes() -> u64 {
        // SAFETY: it only reads a setting.
        let read = |name| unsafe { libc::sysconf(name) }.max(0) as u64;
        read(libc::_SC_PHYS_PAGES) * read(libc::_SC_PAGESIZE)
    }

    pub fn private_folder() -> io::Result<tempfile::TempDir> {
        let mut builder = tempfile::Builder::new();
        builder.permissions(Permissions::from_mode(0o700)).tempdir()
    }

    type Connections = Vec<(Weak<UnixStream>, JoinHandle<Result<()>>)>;

    pub struct Server(Arc<Mutex<Connections>>);

    impl Server {
        pub fn start(path: &Path, tally: Arc<Mutex<Tally>>) -> io::Result<Self> {
            let (listener, all) = (
                UnixListener::bind(path)?,
                Arc::<Mutex<Connections>>::default(),
            );
            let connections = all.clone();
            thread::spawn(move || {
                for socket in listener.incoming().map_while(Result::ok) {
                    let (socket, tally) = (Arc::new(socket), tally.clone());
                    let mut connections = lock(&connections);
                    let link = Arc::downgrade(&socket);
                    let work = move || {
                        crate::parallel::deep(|| serve(Channel::new(&*socket, &*socket), &tally))?
                    };
                    connections.push((link, thread::spawn(work)));
                }
            });
            Ok(Self(all))
        }

        /// Waits for what has been sent already. Processes that the command has left behind are not waited for.
        pub fn finish(self) -> Result<()> {
            let connections = std::mem::take(&mut *lock(&self.0));
            for (socket, thread) in connections {
                let _ = socket.upgrade().map(|it| it.shutdown(Shutdown::Read));
                thread.join().ok().context("the comparison failed")??;
            }
            Ok(())
        }
    }
}

#[cfg(not(unix))]
mod system {
    use super::*;
    use std::io;

    pub use tempfile::tempdir as private_folder;

    /// Only `replay` asks, and it takes memory as the files give it.
    pub fn memory_bytes() -> u64 {
        u64::MAX
    }

    pub struct Server(JoinHandle<()>);

    impl Server {
        pub fn start(_: &Path, _: Arc<Mutex<Tally>>) -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn finish(self) -> Result<()> {
            Ok(())
        }
    }
}
