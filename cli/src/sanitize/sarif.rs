//! Findings as SARIF 2.1.0, which code hosts show beside the source.

use super::report::{Counted, Report, own_line};
use super::text::actor;
use sanitizer::finding::Line;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::Path;

/// A path below the working folder is relative, which is how hosts find it in a repository.
fn uri(file: &str) -> String {
    let working = std::env::current_dir().unwrap_or_default();
    let path = Path::new(file)
        .strip_prefix(working)
        .map_or(file.into(), Path::to_string_lossy);
    let escaped = path.bytes().map(|byte| match byte {
        b'/' | b'\\' => "/".into(),
        b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    });
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    scheme.to_owned() + &String::from_iter(escaped)
}

fn location(line: &Line) -> Value {
    json!({"artifactLocation": {"uri": uri(&line.file)}, "region": {"startLine": line.line}})
}

fn rule(counted: &Counted) -> String {
    let kind = json!(counted.finding.kind);
    format!("{}/{}", counted.tool, kind.as_str().unwrap_or_default())
}

fn result(counted: &Counted) -> Value {
    let mut place = json!({});
    if let Some(line) = &counted.place {
        place["physicalLocation"] = location(line);
    }
    if let Some(kernel) = &counted.finding.kernel {
        place["logicalLocations"] = json!([{"fullyQualifiedName": kernel, "kind": "function"}]);
    }
    let others = counted.finding.sides.iter().skip(1);
    let related = others.filter_map(|side| {
        let place = location(own_line(&side.source)?);
        Some(json!({"physicalLocation": place, "message": {"text": actor(side)}}))
    });
    json!({
        "ruleId": rule(counted),
        "level": "error",
        "message": {"text": counted.to_string().trim_end()},
        "locations": [place],
        "relatedLocations": Vec::from_iter(related),
        "occurrenceCount": counted.count,
    })
}

pub fn of(report: &Report) -> Value {
    let rules = BTreeSet::from_iter(report.findings.iter().map(rule));
    let driver = json!({
        "name": "zluda sanitize",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": Vec::from_iter(rules.iter().map(|id| json!({"id": id}))),
    });
    json!({
        "version": "2.1.0",
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "runs": [{
            "tool": {"driver": driver},
            "results": Vec::from_iter(report.findings.iter().map(result)),
        }],
    })
}

#[test]
fn a_path_stays_a_path() {
    assert_eq!(uri("/no such/a#b.cu"), "file:///no%20such/a%23b.cu");
    assert_eq!(uri("javascript:é"), "javascript%3A%C3%A9");
    let inside = std::env::current_dir().unwrap().join("src/k.cu");
    assert_eq!(uri(inside.to_str().unwrap()), "src/k.cu");
}
