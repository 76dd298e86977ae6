//! The findings of all processes of a run, each once.

use super::frames::Symbols;
use ptx_abi::checks::is_library_header;
use ptx_names::demangled;
use rustc_hash::FxHashMap;
use sanitizer::finding::{Finding, Frame, Kind, Line, Side};
use sanitizer::journal::Entry;
use serde::Serialize;
use serde_json::json;
use std::path::Path;
use std::{fs, io};

/// Of the JSON.
const VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Counted {
    pub tool: &'static str,
    /// With its names demangled.
    #[serde(flatten)]
    pub finding: Finding,
    /// The line to look at first.
    #[serde(flatten)]
    pub place: Option<Line>,
    pub count: u64,
}

#[derive(Default)]
pub struct Report {
    pub(super) tools: Vec<String>,
    pub(super) findings: Vec<Counted>,
    pub(super) notes: Vec<String>,
    /// A kernel counts once for each process and each shape of block.
    pub(super) kernels: usize,
}

/// What makes two findings the same.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    kind: Kind,
    kernel: Option<String>,
    sides: Vec<(Vec<Line>, u32, String)>,
    leaked_at: Vec<Frame>,
}

impl Identity {
    fn of(finding: &Finding) -> Self {
        let side = |it: &Side| {
            // Unrolled code would give a finding for each pair of copies.
            let ptx_line = it.ptx_line * u32::from(it.source.is_empty() && finding.sides.len() < 2);
            (it.source.clone(), ptx_line, it.action.clone())
        };
        let mut sides = Vec::from_iter(finding.sides.iter().map(side));
        sides.sort();
        let leak = finding.memory.as_ref().filter(|_| sides.is_empty());
        Self {
            kind: finding.kind,
            kernel: finding.kernel.clone(),
            leaked_at: leak.map_or_else(Vec::new, |it| it.allocated.clone()),
            sides,
        }
    }
}

/// The innermost of the lines that is the program's own.
pub fn own_line(lines: &[Line]) -> Option<&Line> {
    let own = lines.iter().find(|it| !is_library_header(&it.file));
    own.or(lines.first())
}

impl Report {
    pub(super) fn read(folder: &Path, tools: Vec<String>) -> io::Result<Self> {
        let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
        let mut journals = entries.collect::<io::Result<Vec<_>>>()?;
        journals.sort();
        let mut report = Self {
            tools,
            ..Self::default()
        };
        let (mut known, mut symbols) = (FxHashMap::default(), Symbols::default());
        for journal in journals {
            let mut places = Vec::new();
            // A process that was killed may have left half a line.
            let text = fs::read(journal)?;
            for entry in serde_json::Deserializer::from_slice(&text)
                .into_iter()
                .map_while(Result::ok)
            {
                match entry {
                    Entry::Checked => report.kernels += 1,
                    Entry::Note(note) if report.notes.contains(&note) => {}
                    Entry::Note(note) => report.notes.push(note),
                    Entry::Found(finding) => {
                        let place = *known.entry(Identity::of(&finding)).or_insert_with(|| {
                            report.findings.push(Counted::new(*finding, &mut symbols));
                            report.findings.len() - 1
                        });
                        report.findings[place].count += 1;
                        places.push(place);
                    }
                    Entry::Repeated { finding, times } => {
                        if let Some(&place) = places.get(finding) {
                            report.findings[place].count += times;
                        }
                    }
                }
            }
        }
        Ok(report)
    }

    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
    }

    pub(super) fn json(&self) -> serde_json::Value {
        json!({
            "version": VERSION,
            "tools": self.tools,
            "kernels_checked": self.kernels,
            "findings": self.findings,
            "notes": self.notes,
        })
    }
}

impl Counted {
    fn new(mut finding: Finding, symbols: &mut Symbols) -> Self {
        finding.kernel = finding.kernel.as_deref().map(demangled);
        if let Some(memory) = &mut finding.memory {
            memory.name = memory.name.as_deref().map(demangled);
            symbols.explain(&mut memory.allocated);
            symbols.explain(&mut memory.freed);
        }
        let lines = match (finding.sides.first(), &finding.memory) {
            (Some(side), _) => side.source.clone(),
            (None, memory) => {
                let frames = memory.iter().flat_map(|it| &it.allocated);
                frames.filter_map(|it| it.source.clone()).collect()
            }
        };
        Self {
            tool: finding.kind.tool(),
            place: own_line(&lines).cloned(),
            finding,
            count: 0,
        }
    }
}
