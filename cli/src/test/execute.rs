//! Runs one program, with limits on its time and on the output that is kept.

use crate::os;
use crate::sanitize::{Choice, Session};
use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// The exit status by which NVIDIA's samples say that they do not apply to the device.
const WAIVED: i32 = 2;
const KEPT_BYTES: usize = 64 << 10;
const PULSE: Duration = Duration::from_millis(5);
/// How long to go on reading after the program's end. A child may have escaped with the pipe.
const DRAIN_TIME: Duration = Duration::from_secs(1);

pub enum Ending {
    Success,
    Waived,
    Failure(String),
}

pub struct Run {
    pub ending: Ending,
    pub time: Duration,
    /// The end of its standard output and error.
    pub output: String,
    /// What the checker found, if anything.
    pub findings: String,
}

pub fn run_checked(program: &Path, libraries: &Path, timeout: Duration, choice: &Choice) -> Run {
    let attempt = || -> anyhow::Result<Run> {
        let session = Session::new(choice)?;
        let mut run = run(program, libraries, timeout, Some(&session));
        let report = session.finish()?;
        if let Some(headline) = report.headline() {
            (run.ending, run.findings) = (Ending::Failure(headline), report.to_string());
        }
        Ok(run)
    };
    attempt().unwrap_or_else(|error| Run {
        ending: Ending::Failure(format!("{error:#}")),
        time: Duration::ZERO,
        output: String::new(),
        findings: String::new(),
    })
}

pub fn run(program: &Path, libraries: &Path, timeout: Duration, session: Option<&Session>) -> Run {
    let start = Instant::now();
    let mut tail = VecDeque::new();
    let ending = supervise(program, libraries, timeout, session, &mut tail);
    Run {
        ending: ending.unwrap_or_else(|error| Ending::Failure(format!("cannot run it: {error}"))),
        time: start.elapsed(),
        output: String::from_utf8_lossy(tail.make_contiguous()).replace("\r\n", "\n"),
        findings: String::new(),
    }
}

fn supervise(
    program: &Path,
    libraries: &Path,
    timeout: Duration,
    session: Option<&Session>,
    tail: &mut VecDeque<u8>,
) -> io::Result<Ending> {
    let start = Instant::now();
    let (reader, writer) = io::pipe()?;
    let output = read_in_background(reader)?;
    let mut command = crate::launch::command(program);
    session.inspect(|it| it.watch(&mut command));
    command.current_dir(program.parent().unwrap_or(program));
    command
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer);
    let mut child = os::spawn_tree(&mut command, libraries)?;
    drop(command);

    let mut keep_some = || match output.recv_timeout(PULSE) {
        Ok(bytes) => {
            tail.extend(bytes);
            tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
            true
        }
        Err(error) => error == RecvTimeoutError::Timeout,
    };
    let ending = loop {
        match child.try_wait()? {
            Some(status) if status.success() => break Ending::Success,
            Some(status) if status.code() == Some(WAIVED) => break Ending::Waived,
            Some(status) => break Ending::Failure(status.to_string()),
            None if start.elapsed() > timeout => {
                break Ending::Failure(format!("timed out after {timeout:?}"));
            }
            None if keep_some() => {}
            None => std::thread::sleep(PULSE),
        }
    };
    os::kill_tree(&mut child);
    child.wait()?;
    let end = Instant::now();
    while keep_some() && end.elapsed() < DRAIN_TIME {}
    Ok(ending)
}

fn read_in_background(mut pipe: io::PipeReader) -> io::Result<Receiver<Vec<u8>>> {
    let (sender, receiver) = mpsc::sync_channel(4);
    std::thread::Builder::new().spawn(move || {
        let mut buffer = vec![0; KEPT_BYTES];
        while let Ok(length @ 1..) = pipe.read(&mut buffer)
            && sender.send(buffer[..length].to_vec()).is_ok()
        {}
    })?;
    Ok(receiver)
}
