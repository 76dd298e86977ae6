//! What has come of all launches so far.

use super::examiner::Finding;
use crate::output::indented;
use launch_compare::folder::Saved;
use launch_compare::{Description, Difference};
use ptx_names::demangled;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

const MOST_ROWS: usize = 10;

#[derive(Default)]
pub struct Tally {
    agreeing: u64,
    kernels: BTreeSet<String>,
    /// Launches by kernel and reason.
    gaps: BTreeMap<(String, String), u64>,
    /// Why each of these kernels is not tried again.
    pub hopeless: BTreeMap<String, String>,
    pub first: Option<Box<(Saved, Difference)>>,
}

impl Tally {
    pub fn add(&mut self, kernel: String, finding: Finding) {
        let gap = match finding {
            Finding::Differs(found) => {
                self.first.get_or_insert(found);
                return;
            }
            Finding::LeftOut(why) => why,
            Finding::Hopeless(why) => self.hopeless.entry(kernel.clone()).or_insert(why).clone(),
            Finding::Same | Finding::Partly => {
                self.agreeing += 1;
                self.kernels.insert(kernel.clone());
                if matches!(finding, Finding::Same) {
                    return;
                }
                "some results depend on the order of atomics, a clock or the device".into()
            }
        };
        *self.gaps.entry((kernel, gap)).or_default() += 1;
    }
}

pub fn heading(launch: &Description) -> String {
    let (name, Description { grid, block, .. }) = (demangled(&launch.kernel), launch);
    format!("{name:.1000}, with grid {grid:?} and block {block:?}")
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count =
            |number, one, many| format!("{number} {}", if number == 1 { one } else { many });
        let launches = count(self.agreeing, "launch", "launches");
        let kernels = count(self.kernels.len() as u64, "kernel", "kernels");
        match self.agreeing {
            0 if self.first.is_some() => write!(f, "the first launch that was compared differs")?,
            0 => write!(f, "no launch was compared")?,
            _ => write!(f, "{launches} of {kernels} agreed with the CPU")?,
        }
        if !self.gaps.is_empty() {
            write!(f, "\nNot compared, or only in part:")?;
        }
        for ((kernel, why), launches) in self.gaps.iter().take(MOST_ROWS) {
            write!(f, "\n{launches:9}  {:.160}: {why:.300}", demangled(kernel))?;
        }
        if self.gaps.len() > MOST_ROWS {
            write!(f, "\n           and {} more", self.gaps.len() - MOST_ROWS)?;
        }
        let Some((saved, difference)) = self.first.as_deref() else {
            return Ok(());
        };
        let (kernel, device) = (heading(&saved.launch.description), &saved.gpu.ending.device);
        write!(
            f,
            "\nThis kernel differs on {device}: {kernel}\n{}",
            indented(difference)
        )
    }
}
