//! Runs a kernel from our compiler with nothing but the HSA runtime.

use anyhow::{Context, Result, ensure};
use clap::Parser;
use hsa::{Agent, Buffer, DeviceKind, Executable, Grid, Queue, System};
use std::process::{Command, ExitCode};
use std::time::Duration;

const PTX: &str = include_str!("vector_copy.ptx");
/// Not a multiple of the work-group's size, so that the last one must stop short.
const WORDS: u32 = 1_000_003;
const GROUP_SIZE: u16 = 256;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Compiles a copy kernel from PTX, runs it on each AMD GPU through an HSA queue, and checks the copy.
#[derive(Parser)]
#[command(name = "vector_copy", version)]
struct Args {}

fn main() -> ExitCode {
    Args::parse();
    run().map_or_else(
        |error| {
            eprintln!("vector_copy: error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<()> {
    let system = System::open().context("HSA does not start (`zluda info` looks for the cause)")?;
    let mut gpus = system.agents()?;
    gpus.retain(|agent| agent.kind().is_ok_and(|kind| kind == DeviceKind::Gpu));
    ensure!(!gpus.is_empty(), "the HSA runtime sees no GPU");
    for gpu in gpus {
        let name = gpu.name()?;
        copy(&system, gpu).with_context(|| format!("on {name}"))?;
        println!("{name}: copied {WORDS} words, all correct");
    }
    Ok(())
}

fn compile(gpu: Agent) -> Result<Vec<u8>> {
    let isa = gpu
        .isas()?
        .first()
        .context("the GPU has no instruction set")?
        .name()?;
    let target = isa.split_once("--").map_or(&*isa, |(_, target)| target);
    let folder = tempfile::tempdir()?;
    let (source, object) = (
        folder.path().join("vector_copy.ptx"),
        folder.path().join("vector_copy.co"),
    );
    std::fs::write(&source, PTX)?;
    let mut zluda = Command::new(ptx_service::find_command()?);
    zluda
        .args(["compile", "--target", target])
        .arg(source)
        .arg("-o")
        .arg(&object);
    ensure!(
        zluda.status().context("cannot start zluda")?.success(),
        "the kernel did not compile"
    );
    Ok(std::fs::read(object)?)
}

fn copy(system: &System, gpu: Agent) -> Result<()> {
    let executable = Executable::load(gpu, compile(gpu)?)?;
    let groups = WORDS.div_ceil(GROUP_SIZE.into());
    let (copied, padded) = (
        4 * WORDS as usize,
        4 * groups as usize * usize::from(GROUP_SIZE),
    );
    let (target, mut source) = (Buffer::new(gpu, padded)?, Buffer::new(gpu, padded)?);
    for (number, word) in (1u32..).zip(source.as_chunks_mut().0) {
        *word = number.wrapping_mul(0x9e37_79b9).to_le_bytes();
    }
    let arguments = [
        &target.address().to_le_bytes()[..],
        &source.address().to_le_bytes(),
        &WORDS.to_le_bytes(),
    ];
    let grid = Grid {
        groups: [groups, 1, 1],
        group_size: [GROUP_SIZE, 1, 1],
    };
    let mut queue = Queue::new(system, gpu)?;
    // SAFETY: the kernel stays within the buffers, which outlive the queue.
    unsafe {
        queue.run(
            executable.kernel("vector_copy")?,
            grid,
            &arguments.concat(),
            TIMEOUT,
        )?
    };
    let wrong =
        (0..padded).find(|&byte| target[byte] != if byte < copied { source[byte] } else { 0 });
    wrong.map_or(Ok(()), |byte| {
        anyhow::bail!("the copy is wrong from word {} on", byte / 4)
    })
}
