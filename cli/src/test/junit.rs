use super::{Case, Verdict, count};
use crate::output::printable;
use std::fs::File;
use std::io::{self, BufWriter, Write};

pub fn write(file: File, cases: &[Case]) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    let (tests, failures) = (cases.len(), count(cases, Verdict::Failed));
    let skipped = tests - failures - count(cases, Verdict::Passed);
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<testsuite name="zluda" tests="{tests}" failures="{failures}" errors="0" skipped="{skipped}">"#
    )?;
    for case in cases {
        let (name, reason) = (escaped(&case.name), escaped(&case.reason));
        let seconds = case.run.time.as_secs_f64();
        writeln!(
            out,
            r#"  <testcase classname="zluda" name="{name}" time="{seconds:.3}">"#
        )?;
        match case.verdict {
            Verdict::Passed => {}
            Verdict::Failed if !case.run.findings.is_empty() => {
                let findings = escaped(&case.run.findings);
                writeln!(
                    out,
                    r#"    <failure message="{reason}">{findings}</failure>"#
                )?
            }
            Verdict::Failed => writeln!(out, r#"    <failure message="{reason}"/>"#)?,
            Verdict::Waived | Verdict::FailedAsExpected => {
                writeln!(out, r#"    <skipped message="{reason}"/>"#)?
            }
        }
        writeln!(
            out,
            "    <system-out>{}</system-out>",
            escaped(&case.run.output)
        )?;
        writeln!(out, "  </testcase>")?;
    }
    writeln!(out, "</testsuite>")?;
    out.flush()
}

fn escaped(text: &str) -> String {
    let entities = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
    ];
    entities.iter().fold(printable(text), |text, (c, entity)| {
        text.replace(*c, entity)
    })
}
