//! Lists what the HSA runtime sees.

use anyhow::{Context, Result};
use clap::Parser;
use hsa::{Agent, DeviceKind, Region, Segment, System};
use std::io::Write;
use std::process::ExitCode;

/// Lists the HSA system, and each agent with its instruction sets and memory regions.
#[derive(Parser)]
#[command(name = "hsainfo", version)]
struct Args {}

fn main() -> ExitCode {
    Args::parse();
    let Err(error) = list(&mut std::io::stdout()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("hsainfo: error: {error:#}");
    ExitCode::FAILURE
}

fn list(out: &mut impl Write) -> Result<()> {
    let system = System::open().context("HSA does not start (`zluda info` looks for the cause)")?;
    let order = if system.is_little_endian()? {
        "little"
    } else {
        "big"
    };
    writeln!(out, "System")?;
    writeln!(
        out,
        "  Runtime version: {}.{}",
        system.version_major()?,
        system.version_minor()?
    )?;
    writeln!(
        out,
        "  Machine model: {}-bit, {order}-endian",
        system.address_bits()?
    )?;
    writeln!(
        out,
        "  Timestamp frequency: {} Hz",
        system.timestamp_frequency()?
    )?;
    for (index, agent) in system.agents()?.into_iter().enumerate() {
        writeln!(out, "\nAgent {index}: {}", agent.name()?)?;
        describe_agent(out, agent)?;
    }
    Ok(())
}

fn describe_agent(out: &mut impl Write, agent: Agent) -> Result<()> {
    writeln!(out, "  Vendor: {}", agent.vendor()?)?;
    writeln!(
        out,
        "  Kind: {}",
        format!("{:?}", agent.kind()?).to_uppercase()
    )?;
    writeln!(out, "  Node: {}", agent.node()?)?;
    for (level, size) in (1..)
        .zip(agent.cache_sizes()?)
        .filter(|&(_, size)| size != 0)
    {
        writeln!(out, "  L{level} cache: {} KiB", size >> 10)?;
    }
    if agent.kind()? == DeviceKind::Gpu {
        let (least, most) = (agent.min_queue_size()?, agent.max_queue_size()?);
        writeln!(out, "  Wavefront size: {}", agent.wavefront_size()?)?;
        writeln!(
            out,
            "  Queues: up to {}, of {least} to {most} packets",
            agent.max_queues()?
        )?;
    }
    for isa in agent.isas()? {
        let (threads, shape) = (isa.max_workgroup_size()?, isa.max_workgroup_dimensions()?);
        writeln!(out, "  ISA {}", isa.name()?)?;
        writeln!(
            out,
            "    Work-group: up to {threads} threads, within {shape:?}"
        )?;
        writeln!(out, "    Grid: within {:?}", isa.max_grid_dimensions()?)?;
        writeln!(out, "    Fast f16: {}", isa.has_fast_f16()?)?;
    }
    for (index, region) in agent.regions()?.into_iter().enumerate() {
        writeln!(out, "  Region {index}: {}", describe_region(region)?)?;
    }
    Ok(())
}

fn describe_region(region: Region) -> Result<String> {
    let segment = match region.segment()? {
        Segment::Global {
            kernel_arguments: true,
            ..
        } => "global, for kernel arguments",
        Segment::Global {
            fine_grained: true, ..
        } => "global, fine-grained",
        Segment::Global { .. } => "global, coarse-grained",
        Segment::ReadOnly => "read-only",
        Segment::Private => "private",
        Segment::Group => "group",
        Segment::Other => "other",
    };
    let mut text = format!("{segment}, {} KiB", region.size()? >> 10);
    if region.can_allocate()? {
        text += &format!(", allocated in steps of {} bytes", region.granule()?);
    }
    Ok(text)
}
