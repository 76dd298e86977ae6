use crate::{Result, failure, missing};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// Links through pipes, so it needs no folder to write in and a kill leaves nothing behind.
pub fn link(linker: &Path, object: &[u8]) -> Result<Vec<u8>> {
    let mut child = Command::new(linker)
        .args(["-shared", "--no-undefined", "-Bsymbolic", "--eh-frame-hdr"])
        .args(["--threads=1", "/dev/stdin", "-o", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| missing(format!("cannot start {}: {error}", linker.display())))?;
    // lld reads all of its input before it writes. If it ends early, its own message says why.
    let sent = child.stdin.take().map(|mut input| input.write_all(object));
    let output = child.wait_with_output().map_err(|e| failure("lld", e))?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        return Err(failure("lld", format!("{}: {message}", output.status)));
    }
    sent.transpose().map_err(|error| failure("lld", error))?;
    Ok(output.stdout)
}
