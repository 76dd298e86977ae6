use crate::{Result, failure, missing};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

pub const SHARED_OBJECT: [&str; 5] = [
    "-shared",
    "--no-undefined",
    "-Bsymbolic",
    "--eh-frame-hdr",
    "--threads=1",
];

/// Links through pipes, so it needs no folder to write in and a kill leaves nothing behind.
pub fn link(linker: &Path, object: &[u8]) -> Result<Vec<u8>> {
    let mut lld = Command::new(linker);
    filter(
        "lld",
        lld.args(SHARED_OBJECT).args(["/dev/stdin", "-o", "-"]),
        object,
    )
}

/// The output of a program that reads all of its input before it writes.
pub fn filter(who: &str, command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| {
        missing(format!(
            "cannot start {}: {error}",
            command.get_program().display()
        ))
    })?;
    // If it ends early, its own message says why.
    let sent = child.stdin.take().map(|mut pipe| pipe.write_all(input));
    let output = child.wait_with_output().map_err(|e| failure(who, e))?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        return Err(failure(who, format!("{}: {message}", output.status)));
    }
    sent.transpose().map_err(|error| failure(who, error))?;
    Ok(output.stdout)
}
