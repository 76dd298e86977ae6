use crate::span::SpanEvent;
use crate::work::WorkEvent;
use crate::{Event, LOG, Manifest, Outcome, SpanKind, TIMELINE, log};
use serde_json::json;
use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

const MOST_ROWS: usize = 20;
const BUSIEST: usize = 8;
const LONGEST_NAME: usize = 160;
const LONGEST_SUBJECT: usize = 80;
const LONGEST_REASON: usize = 1000;

#[derive(Default)]
pub struct Summary {
    /// By kind and description.
    trouble: BTreeMap<(Outcome, String), Trouble>,
    functions: BTreeMap<String, Total>,
    /// The device's, by a kernel's name or the kind of copy.
    work: BTreeMap<String, Total>,
    spans: BTreeMap<SpanKind, BTreeMap<String, Total>>,
}

struct Trouble {
    calls: u64,
    first_seconds: f64,
    reason: Option<String>,
}

#[derive(Default)]
struct Total {
    calls: u64,
    microseconds: f64,
}

impl Total {
    fn add(&mut self, microseconds: f64) {
        self.calls += 1;
        self.microseconds += microseconds;
    }
}

/// Sums up a trace whose program has ended. It drops the log's first line of each call that has a second,
/// and closes the timeline's list, which makes it strict JSON. Doing it again changes nothing.
pub fn finish(folder: &Path) -> io::Result<Summary> {
    Manifest::read(folder)?;
    let unfinished = log::unfinished(BufReader::new(File::open(folder.join(LOG))?))?;
    rewrite(&folder.join(LOG), |lines, output| {
        log::copy_without_beginnings(lines, &unfinished, output)
    })?;
    let mut summary = Summary::default();
    rewrite(&folder.join(TIMELINE), |lines, output| {
        let mut separator = &b"\n"[..];
        let mut write = |output: &mut dyn Write, event: &[u8]| {
            output.write_all(std::mem::replace(&mut separator, b",\n"))?;
            output.write_all(event)
        };
        output.write_all(b"[")?;
        for line in lines.split(b'\n') {
            let line = line?;
            let line = line.trim_ascii_end();
            let line = line.strip_suffix(b",").unwrap_or(line);
            if summary.add_event(line) {
                write(output, line)?;
            }
        }
        for call in unfinished.values() {
            summary.add_trouble(
                Outcome::Unfinished,
                call.function.clone(),
                call.seconds,
                None,
            );
            write(output, call.event().to_string().as_bytes())?;
        }
        output.write_all(b"\n]\n")
    })?;
    Ok(summary)
}

fn rewrite(
    path: &Path,
    copy: impl FnOnce(BufReader<File>, &mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let (input, new) = (File::open(path)?, path.with_extension("partial"));
    // What lies there may be a link.
    let _ = fs::remove_file(&new);
    let mut output = BufWriter::new(File::create_new(&new)?);
    copy(BufReader::new(input), &mut output)?;
    output.flush()?;
    fs::rename(new, path)
}

impl Summary {
    pub fn calls(&self) -> u64 {
        self.functions.values().map(|total| total.calls).sum()
    }

    /// Says whether the line belongs in the finished timeline.
    fn add_event(&mut self, line: &[u8]) -> bool {
        if let Ok(event) = serde_json::from_slice(line) {
            self.add(event);
        } else if let Ok(WorkEvent { name, dur, .. }) = serde_json::from_slice(line) {
            self.work.entry(name).or_default().add(dur);
        } else if let Ok(SpanEvent { name, cat, dur }) = serde_json::from_slice(line) {
            (self.spans.entry(cat).or_default().entry(name).or_default()).add(dur);
        } else {
            // A line that does not parse is a bracket, or was cut short by a full disk.
            let other = serde_json::from_slice::<serde_json::Map<_, _>>(line);
            return other.is_ok_and(|it| it.get("cat") != Some(&json!(Outcome::Unfinished)));
        }
        true
    }

    fn add_trouble(
        &mut self,
        outcome: Outcome,
        what: String,
        first_seconds: f64,
        reason: Option<String>,
    ) {
        let first = Trouble {
            calls: 0,
            first_seconds,
            reason,
        };
        self.trouble.entry((outcome, what)).or_insert(first).calls += 1;
    }

    fn add(&mut self, event: Event<String>) {
        if event.cat != Outcome::Normal {
            let subject = event
                .args
                .subject
                .map(|subject| format!(" {subject:.LONGEST_SUBJECT$}"));
            let mut what = format!("{}{}", event.name, subject.unwrap_or_default());
            if event.cat == Outcome::Failed {
                what = format!("{what}: {}", event.args.result);
            }
            self.add_trouble(event.cat, what, event.ts / 1e6, event.args.reason);
        }
        self.functions.entry(event.name).or_default().add(event.dur);
    }

    /// In the order in which things went wrong, since the first is usually the cause of the rest.
    fn section(&self, f: &mut fmt::Formatter<'_>, outcome: Outcome, title: &str) -> fmt::Result {
        let mut rows: Vec<_> = self
            .trouble
            .iter()
            .filter(|((kind, _), _)| *kind == outcome)
            .collect();
        rows.sort_by(|a, b| a.1.first_seconds.total_cmp(&b.1.first_seconds));
        if !rows.is_empty() {
            writeln!(f, "{title}:")?;
        }
        for (
            (_, what),
            Trouble {
                calls,
                first_seconds,
                reason,
            },
        ) in rows.iter().take(MOST_ROWS)
        {
            writeln!(f, "{calls:9}  {what} (first at {first_seconds:.6})")?;
            if let Some(reason) = reason {
                writeln!(f, "           {reason:.LONGEST_REASON$}")?;
            }
        }
        if rows.len() > MOST_ROWS {
            writeln!(f, "           and {} more", rows.len() - MOST_ROWS)?;
        }
        Ok(())
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.functions.is_empty() && self.trouble.is_empty() {
            return writeln!(f, "The command made no CUDA call.");
        }
        if self
            .trouble
            .keys()
            .all(|(outcome, _)| *outcome == Outcome::Missing)
        {
            writeln!(f, "No call failed.")?;
        }
        self.section(f, Outcome::Unfinished, "Calls that never returned")?;
        self.section(f, Outcome::Failed, "Failed calls")?;
        self.section(f, Outcome::Unsupported, "Unsupported calls")?;
        self.section(
            f,
            Outcome::Missing,
            "Looked up and not found (harmless unless needed)",
        )?;

        writeln!(f, "Most time, of {} calls in all:", self.calls())?;
        busiest(f, &self.functions)?;
        let spans = self.spans.iter().map(|(kind, totals)| match kind {
            SpanKind::Library => ("in libraries", totals),
            SpanKind::Compile => ("waiting for the compiler", totals),
            SpanKind::Nvtx => ("in NVTX ranges", totals),
        });
        for (place, totals) in spans.chain([("on the device", &self.work)]) {
            if !totals.is_empty() {
                let all = duration(totals.values().map(|it| it.microseconds).sum());
                writeln!(f, "Most time {place}, of {all:.1?} in all:")?;
            }
            busiest(f, totals)?;
        }
        Ok(())
    }
}

fn duration(microseconds: f64) -> Duration {
    Duration::try_from_secs_f64(microseconds / 1e6).unwrap_or_default()
}

fn busiest(f: &mut fmt::Formatter<'_>, totals: &BTreeMap<String, Total>) -> fmt::Result {
    let mut rows = Vec::from_iter(totals);
    rows.sort_by(|a, b| b.1.microseconds.total_cmp(&a.1.microseconds));
    rows.iter().take(BUSIEST).try_for_each(|(name, total)| {
        let time = duration(total.microseconds);
        writeln!(f, "{:9}  {name:.LONGEST_NAME$} ({time:.1?})", total.calls)
    })
}
