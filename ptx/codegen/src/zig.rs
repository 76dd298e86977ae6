//! LLVM as Zig's program has it. Its clang turns the text into bitcode, and its lld runs our passes and the code
//! generator as link-time optimisation. So the code is that of [`crate::llvm`], which has no library on Windows.

use crate::linker::{SHARED_OBJECT, filter};
use crate::{Module, Result, failure};
use ptx_abi::{CompileError, ErrorKind};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

/// The parser needs it for default alignments.
const X86_64_LAYOUT: &str =
    "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128";

pub fn compile(program: &Path, module: &Module) -> Result<Vec<u8>> {
    if !module.triple.starts_with("x86_64") {
        let message = format!(
            "the Windows package has no code generator for {}",
            module.triple
        );
        return Err(CompileError::new(ErrorKind::Unsupported, message));
    }
    let text = format!("target datalayout = \"{X86_64_LAYOUT}\" {}", module.text);
    let mut clang = Command::new(program);
    clang.args([
        "clang",
        "-cc1",
        "-triple",
        module.triple,
        "-disable-llvm-passes",
    ]);
    clang.args(["-emit-llvm-bc", "-x", "ir", "-", "-o", "-"]);
    let bytes = filter("LLVM", &mut clang, text.as_bytes())?;
    // lld reads only files.
    let bitcode =
        temporary(&bytes).map_err(|error| failure("cannot write a temporary file", error))?;

    let pipeline = Some(module.pipeline).filter(|it| !it.is_empty());
    let machine = [
        format!("-mcpu={}", module.cpu),
        format!("-mattr={}", module.features),
    ];
    let mut lld = Command::new(program);
    lld.arg("ld.lld")
        .args(SHARED_OBJECT)
        .arg(bitcode.path())
        .args(["-o", "-"]);
    lld.arg(format!(
        "--lto-newpm-passes={}",
        pipeline.unwrap_or("no-op-module")
    ));
    lld.arg(format!("--lto-CGO{}", module.effort));
    lld.args(
        machine
            .iter()
            .chain(module.options)
            .flat_map(|option| ["-mllvm", option]),
    );
    filter("lld", &mut lld, &[])
}

/// A file that Windows deletes even if this process is killed.
fn temporary(bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let mut options = File::options();
    #[cfg(windows)]
    {
        const DELETE_ON_CLOSE: u32 = 0x0400_0000;
        std::os::windows::fs::OpenOptionsExt::custom_flags(&mut options, DELETE_ON_CLOSE);
    }
    let create = |path: &Path| options.write(true).create_new(true).open(path);
    let mut file = tempfile::Builder::new().prefix("zluda-").make(create)?;
    file.write_all(bytes).map(|()| file)
}
