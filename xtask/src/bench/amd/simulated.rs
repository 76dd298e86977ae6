//! Counts instructions on the simulator.

use super::{Builds, Comparison, Meter, execute};
use anyhow::{Context, Result, ensure};
use sim_launch::Simulator;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

pub struct Counter {
    simulator: Simulator,
    target: String,
}

/// What some dispatches took: sums of instructions, and the worst of each resource.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Usage {
    /// Instructions times the wave's width.
    work: u64,
    flat: u64,
    vgprs: u64,
    sgprs: u64,
    scratch: u64,
    occupancy: u64,
}

impl Usage {
    fn with(self, other: Self) -> Self {
        Self {
            work: self.work + other.work,
            flat: self.flat + other.flat,
            vgprs: self.vgprs.max(other.vgprs),
            sgprs: self.sgprs.max(other.sgprs),
            scratch: self.scratch.max(other.scratch),
            occupancy: self.occupancy.min(other.occupancy),
        }
    }
}

/// Reads the simulator's statistics. HIP's own copy kernels are left out.
fn by_kernel(statistics: &str) -> Result<BTreeMap<String, Usage>> {
    let mut kernels = BTreeMap::new();
    for line in statistics.lines() {
        let fields: HashMap<_, _> = line
            .split(' ')
            .filter_map(|field| field.split_once('='))
            .collect();
        let text = |key| {
            fields
                .get(key)
                .with_context(|| format!("the statistics lack `{key}`"))
        };
        let number = |key| anyhow::Ok(text(key)?.parse::<u64>()?);
        ensure!(
            number("format")? == 1,
            "the statistics have an unknown format"
        );
        let usage = Usage {
            work: number("instructions")? * number("lanes")?,
            flat: number("flat")?,
            vgprs: number("vgprs")?,
            sgprs: number("sgprs")?,
            scratch: number("scratch")?,
            occupancy: number("occupancy")?,
        };
        let name = text("kernel")?;
        if !name.starts_with("__amd_rocclr_") {
            let entry = kernels.entry(name.to_string());
            entry
                .and_modify(|sum: &mut Usage| *sum = sum.with(usage))
                .or_insert(usage);
        }
    }
    Ok(kernels)
}

impl Counter {
    pub fn new(target: &str, driver: &Path) -> Result<Self> {
        Ok(Self {
            simulator: Simulator::new(target)?.with_libraries(driver),
            target: target.into(),
        })
    }

    fn count(&self, build: &[PathBuf]) -> Result<BTreeMap<String, Usage>> {
        let statistics = tempfile::NamedTempFile::new()?;
        let mut timeout = self.simulator.command("timeout");
        timeout.env("ZLUDA_SIM_STATISTICS", statistics.path());
        execute(timeout, build, &["--small"])?;
        by_kernel(&std::fs::read_to_string(statistics.path())?)
    }
}

impl Meter for Counter {
    fn columns(&self) -> &'static [&'static str] {
        &[
            "native work",
            "   our work",
            "  VGPRs",
            "  SGPRs",
            "scratch",
            "occupancy",
            "   flat",
        ]
    }

    fn quantity(&self) -> String {
        format!(
            "instructions issued times wave width on the simulated {}",
            self.target
        )
    }

    fn compare(&self, builds: &Builds) -> Result<Comparison> {
        let (native, ours) = (self.count(&builds.native)?, self.count(&builds.ours)?);
        ensure!(
            native.len() == ours.len(),
            "the builds ran different kernels: {:?} and {:?}",
            native.keys(),
            ours.keys()
        );
        let total = |kernels: BTreeMap<_, _>| {
            kernels
                .into_values()
                .reduce(Usage::with)
                .context("no kernel ran")
        };
        let (native, ours) = (total(native)?, total(ours)?);
        let both = |field: fn(Usage) -> u64| format!("{}/{}", field(native), field(ours));
        Ok(Comparison {
            cells: vec![
                native.work.to_string(),
                ours.work.to_string(),
                both(|usage| usage.vgprs),
                both(|usage| usage.sgprs),
                both(|usage| usage.scratch),
                both(|usage| usage.occupancy),
                both(|usage| usage.flat),
            ],
            ratio: native.work as f64 / ours.work as f64,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dispatches_add_up_without_the_copy_kernels() {
        let line = |kernel, occupancy| {
            format!(
                "format=1 kernel={kernel} instructions=10 flat=1 lanes=64 vgprs=8 sgprs=9 scratch=0 lds=0 occupancy={occupancy}\n"
            )
        };
        let kernels =
            by_kernel(&(line("a", 8) + &line("__amd_rocclr_copyBuffer", 1) + &line("a", 4)))
                .unwrap();
        let usages = Vec::from_iter(
            kernels
                .values()
                .map(|usage| (usage.work, usage.flat, usage.occupancy)),
        );
        assert_eq!(usages, [(1280, 2, 4)]);
    }
}
