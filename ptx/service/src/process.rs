//! One worker, as the driver sees it.

use crate::command::unusable;
use crate::protocol::{self, GREETING, Reply};
use crate::{Result, os, worker};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Only a program that is not our worker stays silent for so long.
const GREETING_TIME: Duration = Duration::from_secs(60);
/// How long a worker that has closed its channel gets to finish dying.
const EXIT_TIME: Duration = Duration::from_secs(1);

pub struct Process {
    worker: os::Worker,
    channel: os::Channel,
    /// Its standard error. A file never fills up, so nobody has to drain it.
    log: File,
    /// When the greeting is due, until it has come.
    greeting_due: Option<Instant>,
    /// Another thread sets it to end the wait for a reply.
    pub is_displaced: Arc<AtomicBool>,
}

impl Process {
    pub fn start(path: &Path) -> Result<Self> {
        let start = || {
            let log = os::anonymous_file()?;
            let mut command = Command::new(path);
            command.arg(worker::SUBCOMMAND).stderr(log.try_clone()?);
            // The program's preloaded libraries are not meant for the worker, and our cache replaces
            // comgr's.
            command.env_remove("LD_PRELOAD").env("AMD_COMGR_CACHE", "0");
            // The loader would go on writing to a descriptor that the worker has closed and reused.
            command.env_remove("LD_DEBUG_OUTPUT");
            let (worker, channel) = os::spawn(command)?;
            let greeting_due = Some(Instant::now() + GREETING_TIME);
            io::Result::Ok(Self {
                worker,
                channel,
                log,
                greeting_due,
                is_displaced: Arc::default(),
            })
        };
        let process = start().map_err(|error| unusable(path, error))?;
        log::debug!("started the compiler as process {}", process.worker.id());
        Ok(process)
    }

    pub fn has_greeted(&self) -> bool {
        self.greeting_due.is_none()
    }

    /// Fails with [`ErrorKind::InvalidData`] if the process is not a worker of our version.
    pub fn ask(&mut self, request: &[u8]) -> io::Result<Reply> {
        if self.greeting_due.is_some() {
            self.expect_greeting()?;
        }
        protocol::send(self, request)?;
        let reply = protocol::decode(&protocol::receive(self)?)?;
        let said = self.take_log();
        if !said.is_empty() {
            log::debug!("the compiler said: {said}");
        }
        Ok(reply)
    }

    /// The file that a new worker says it runs from.
    pub fn own_file(mut self) -> io::Result<Option<PathBuf>> {
        self.expect_greeting()
    }

    /// What the process last wrote.
    pub fn last_words(&mut self) -> String {
        let due = Instant::now() + EXIT_TIME;
        while self.worker.is_running() && Instant::now() < due {
            std::thread::sleep(Duration::from_millis(2));
        }
        format!("{:.2000}", self.take_log())
    }

    fn expect_greeting(&mut self) -> io::Result<Option<PathBuf>> {
        let mut greeting = [0; GREETING.len()];
        if let Err(error) = self.read_exact(&mut greeting) {
            return Err(match self.last_words() {
                // It may have been killed, so another may do better.
                words if words.is_empty() && !self.worker.is_running() => error,
                words => {
                    let message = format!("it did not start as a worker\n{words}");
                    io::Error::new(ErrorKind::InvalidData, message.trim_end())
                }
            });
        }
        if greeting != GREETING.as_bytes() {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                "it is of another version",
            ));
        }
        let file = protocol::decode(&protocol::receive(self)?).ok();
        self.greeting_due = None;
        Ok(file)
    }

    fn take_log(&mut self) -> String {
        let mut bytes = Vec::new();
        let log = &mut self.log;
        // On an error, report whatever could be read.
        let _ = log.rewind().and_then(|()| log.read_to_end(&mut bytes));
        let _ = log.set_len(0).and_then(|()| log.rewind());
        String::from_utf8_lossy(&bytes).trim().into()
    }

    /// Retries a transfer while the worker is alive. End-of-file is not a reliable sign of its death: a
    /// `fork` on another thread may have copied the worker's end of the channel.
    fn patiently(
        &mut self,
        mut transfer: impl FnMut(&mut os::Channel) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match transfer(&mut self.channel) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    let overdue = self.greeting_due.is_some_and(|due| due < Instant::now());
                    if overdue || self.is_displaced.load(Relaxed) || !self.worker.is_running() {
                        return Err(ErrorKind::BrokenPipe.into());
                    }
                }
                other => return other,
            }
        }
    }
}

impl Read for Process {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.patiently(|channel| channel.read(buffer))
    }
}

impl Write for Process {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.patiently(|channel| channel.write(buffer))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.channel.flush()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.worker.end();
    }
}
