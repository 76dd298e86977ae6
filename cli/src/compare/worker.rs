//! A process that runs saved launches. A kernel may crash it or never end, and each process has one back end.

use crate::{Outcome, launch, os};
use anyhow::{Context, Result, anyhow};
use launch_compare::{Channel, Launch, Request};
use std::process::{self, Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, io, thread};
use zluda_core::device::Device;
use zluda_core::driver::{self, Process};
use zluda_core::run::Replayer;

pub const SUBCOMMAND: &str = "replay-worker";
const OUT_OF_PATIENCE: i32 = 124;

#[derive(clap::Args)]
pub struct Args {
    device: i32,
}

/// It ends after the first launch that fails, since a fault sticks.
pub fn serve(args: Args) -> Outcome {
    let process = Process {
        // The program has printed it already, and a stranger's kernel has nothing to say to a terminal.
        print: |_| (),
        is_mapped: |_, _| true,
        watch: || (),
    };
    let replayer = driver::init(process).and_then(|()| Replayer::new(Device::get(args.device)?));
    let mut replayer = replayer.map_err(|_| anyhow!("cannot open device {}", args.device))?;
    let mut channel = Channel::new(io::stdin(), io::stdout());
    while let Ok(request) = channel.receive::<Request>() {
        let launch = channel.receive_launch()?;
        let (running, ended) = mpsc::channel::<()>();
        let watch = move || {
            if ended.recv_timeout(request.patience) == Err(RecvTimeoutError::Timeout) {
                give_up();
            }
        };
        let outcome = replayer.run(&launch, request.follows_pointers, || {
            drop(thread::spawn(watch))
        });
        drop(running);
        channel.send_outcome(&outcome)?;
        if outcome.ending.error.is_some() {
            break;
        }
    }
    driver::exiting();
    process::exit(0)
}

/// It runs no exit handlers, since those of a device's runtime may wait for the kernel.
fn give_up() -> ! {
    #[cfg(unix)]
    // SAFETY: it may be called at any time.
    unsafe {
        libc::_exit(OUT_OF_PATIENCE)
    }
    #[cfg(not(unix))]
    process::exit(OUT_OF_PATIENCE)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Cpu,
    CpuUnderMemcheck,
    /// Of the back end that a program would get.
    Device(i32),
}

pub struct Worker {
    process: Child,
    channel: Option<Channel<ChildStdout, ChildStdin>>,
}

impl Worker {
    pub fn start(place: Place, messages: Stdio) -> Result<Self> {
        let this = env::current_exe()?;
        let mut command = Command::new(&this);
        if place == Place::CpuUnderMemcheck {
            command
                .args(["sanitize", "--tool", "memcheck", "--"])
                .arg(this);
        }
        command.arg(SUBCOMMAND).env_remove(launch_compare::SETTING);
        match place {
            Place::Device(ordinal) => command.arg(ordinal.to_string()),
            _ => (command.arg("0").env("ZLUDA_BACKEND", "cpu")).env_remove("CUDA_VISIBLE_DEVICES"),
        };
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let process = os::spawn_tree(command.stderr(messages), &launch::library_folder()?);
        let mut process = process.context("cannot start a process to run the launch")?;
        let pipes = process.stdout.take().zip(process.stdin.take());
        let channel = pipes.map(|(input, output)| Channel::new(input, output));
        Ok(Self { process, channel })
    }

    /// After an outcome with an error, it runs no more.
    pub fn run(&mut self, launch: &Launch, request: Request) -> launch_compare::Outcome {
        let answer = self.channel.as_mut().and_then(|channel| {
            channel.send(&request).ok()?;
            channel.send_launch(launch).ok()?;
            channel.receive_outcome(launch).ok()
        });
        answer.unwrap_or_else(|| {
            let why = match self.finish() {
                Ok(status) if status.code() == Some(OUT_OF_PATIENCE) => {
                    let seconds = request.patience.as_secs();
                    format!("it did not end within {seconds} s")
                }
                Ok(status) => format!("the process that ran it failed ({status})"),
                Err(error) => error.to_string(),
            };
            launch_compare::Outcome::new("", launch, Err(why))
        })
    }

    pub fn finish(&mut self) -> io::Result<ExitStatus> {
        self.channel = None;
        self.process.wait()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

pub fn request(patience: Duration) -> Request {
    Request {
        patience,
        follows_pointers: true,
    }
}
