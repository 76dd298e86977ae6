//! Findings for people.

use super::report::{Counted, Report, own_line};
use sanitizer::finding::{Frame, Line, Memory, Side};
use std::fmt::{self, Display, Formatter};

/// The JSON has the rest.
const SHOWN_FINDINGS: usize = 100;
const SHOWN_NAME_LENGTH: usize = 400;

fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

fn place(line: &Line) -> String {
    format!("{}:{}", line.file, line.line)
}

fn shortened(name: &str) -> String {
    let is_long = name.chars().count() > SHOWN_NAME_LENGTH;
    format!(
        "{name:.SHOWN_NAME_LENGTH$}{}",
        if is_long { "..." } else { "" }
    )
}

pub fn actor(side: &Side) -> String {
    let [thread, block] = [side.thread, side.block].map(|[x, y, z]| format!("({x},{y},{z})"));
    format!("{} by thread {thread} in block {block}", side.action)
}

fn write_side(f: &mut Formatter<'_>, side: &Side) -> fmt::Result {
    let Some(own) = own_line(&side.source) else {
        return writeln!(f, "  {} at PTX line {}", actor(side), side.ptx_line);
    };
    writeln!(f, "  {} at {}", actor(side), place(own))?;
    let mut callers = side.source.iter().skip_while(|&it| it != own).skip(1);
    callers.try_for_each(|it| writeln!(f, "    called from {}", place(it)))
}

fn write_frames(f: &mut Formatter<'_>, event: &str, frames: &[Frame]) -> fmt::Result {
    for (index, frame) in frames.iter().enumerate() {
        let lead = if index == 0 {
            format!("  {event} by")
        } else {
            "    called from".into()
        };
        let function = frame
            .function
            .as_deref()
            .map_or("a function".into(), shortened);
        match (&frame.source, &frame.object) {
            (Some(line), _) => writeln!(f, "{lead} {function} at {}", place(line))?,
            (None, Some(object)) if index > 0 || frame.function.is_none() => {
                writeln!(f, "{lead} {function} in {object}+{:#x}", frame.address)?
            }
            (None, _) => writeln!(f, "{lead} {function}")?,
        }
    }
    Ok(())
}

fn write_memory(f: &mut Formatter<'_>, memory: &Memory) -> fmt::Result {
    let bytes = i64::try_from(memory.bytes).unwrap_or(i64::MAX);
    let relation = match memory.offset {
        None => "it is".into(),
        Some(offset @ ..0) => format!(
            "the address is {} before",
            counted(offset.unsigned_abs(), "byte")
        ),
        Some(offset) if offset >= bytes => format!(
            "the address is {} past the end of",
            counted(offset - bytes, "byte")
        ),
        Some(offset) => format!("the address is at offset {offset} of"),
    };
    write!(f, "  {relation} the {}", memory.kind)?;
    if let Some(name) = &memory.name {
        write!(f, " {}", shortened(name))?;
    }
    write!(f, " of {}", counted(memory.bytes, "byte"))?;
    if let Some(address) = memory.address {
        write!(f, " at {address:#x}")?;
    }
    writeln!(f)?;
    write_frames(f, "allocated", &memory.allocated)?;
    write_frames(f, "freed", &memory.freed)
}

impl Counted {
    /// One line.
    pub fn headline(&self) -> String {
        let kernel = self.finding.kernel.as_deref().map(shortened);
        let kernel = kernel.map_or_else(String::new, |it| format!(", in kernel {it}"));
        let place =
            (self.place.as_ref()).map_or_else(String::new, |it| format!(" at {}", place(it)));
        format!("{}: {}{kernel}{place}", self.tool, self.finding.message)
    }
}

impl Display for Counted {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.headline())?;
        (self.finding.sides.iter()).try_for_each(|side| write_side(f, side))?;
        (self.finding.memory.iter()).try_for_each(|memory| write_memory(f, memory))?;
        if self.count > 1 {
            writeln!(f, "  it happened {} times", self.count)?;
        }
        Ok(())
    }
}

impl Report {
    /// The first finding in one line, and the number of the others.
    pub fn headline(&self) -> Option<String> {
        let (first, others) = self.findings.split_first()?;
        Some(match others.len() {
            0 => first.headline(),
            more => format!(
                "{} (and {})",
                first.headline(),
                counted(more, "more finding")
            ),
        })
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for finding in self.findings.iter().take(SHOWN_FINDINGS) {
            writeln!(f, "zluda: {finding}")?;
        }
        (self.notes.iter()).try_for_each(|note| writeln!(f, "zluda: {note}"))?;
        let mut sides = self.findings.iter().flat_map(|it| &it.finding.sides);
        if sides.any(|it| it.source.is_empty()) {
            writeln!(f, "zluda: build with `nvcc -lineinfo` to see source lines")?;
        }
        let total = counted(self.findings.len(), "finding");
        match (self.findings.len(), self.kernels) {
            (0, 0) => writeln!(
                f,
                "zluda: the command launched no kernel, so none was checked"
            ),
            (0, kernels) => writeln!(f, "zluda: no findings in {}", counted(kernels, "kernel")),
            (..=SHOWN_FINDINGS, _) => writeln!(f, "zluda: {total}"),
            _ => writeln!(f, "zluda: {total}, of which --json shows all"),
        }
    }
}
