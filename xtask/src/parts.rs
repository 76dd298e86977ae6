//! NVIDIA splits cuDNN into files that programs may also link or open. Each of ours only jumps to the whole library,
//! which so keeps all the state.

use crate::machine::Machine;
use anyhow::Result;
use std::fs;
use std::path::Path;
use xtask_tools::{CommandExt, LLVM};

/// Links the parts that are missing or older than the library, beside it.
pub fn link(library: &Path, soname: &str, parts: &[&str], machine: Machine) -> Result<()> {
    let modified = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
    let is_stale = |part: &&&str| modified(&library.with_file_name(part)) < modified(library);
    let stale = Vec::from_iter(parts.iter().filter(is_stale));
    if stale.is_empty() {
        return Ok(());
    }
    let jump = if machine.is_arm() { "b" } else { "jmp" };
    let mut nm = machine.tool("nm")?;
    let symbols = nm
        .args(["--dynamic", "--defined-only"])
        .arg(library)
        .read()?;
    let functions = symbols
        .lines()
        .filter_map(|line| line.split_once(" T ")?.1.split('@').next());
    let functions = Vec::from_iter(functions);
    let folder = tempfile::tempdir()?;
    let [source, object, script] =
        ["part.s", "part.o", "part.map"].map(|it| folder.path().join(it));
    for part in stale {
        // Each name has two versions, by which the loader tells the part's function from the library's.
        let jumps = functions.iter().map(|name| {
            format!(
                ".symver part_{name}, {name}@@{part}\n.symver whole_{name}, {name}@{soname}\n\
                 .globl part_{name}\n.type part_{name}, @function\npart_{name}: {jump} whole_{name}\n"
            )
        });
        fs::write(&source, String::from_iter(jumps))?;
        fs::write(&script, format!("{part} {{ local: part_*; }};"))?;
        machine
            .tool("cc")?
            .arg("-c")
            .arg(&source)
            .arg("-o")
            .arg(&object)
            .run()?;
        // GNU's linker can't both define and import one name. This one also replaces the file in one step.
        (LLVM.command("ld.lld")?)
            .args([
                "--shared",
                "--strip-all",
                "-rpath=$ORIGIN",
                "--soname",
                part,
                "--version-script",
            ])
            .args([
                &script,
                &object,
                library,
                "-o".as_ref(),
                &library.with_file_name(part),
            ])
            .run()?;
    }
    Ok(())
}
