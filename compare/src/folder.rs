//! The folder of a saved launch. It may come from a stranger, so no path is taken from it, only plain files
//! are read, and each size is checked before anything is allocated.

use crate::launch::Outline;
use crate::{Description, Launch, Outcome, Ptx, damaged, read_bytes, require};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64;

const MANIFEST: &str = "launch.json";
const FORMAT: &str = "zluda-launch";
const VERSION: u32 = 1;
const MOST_MANIFEST_BYTES: u64 = 64 << 20;

#[derive(Debug, PartialEq)]
pub struct Saved {
    pub launch: Launch,
    pub gpu: Outcome,
    pub cpu: Outcome,
}

#[derive(Deserialize)]
struct Label {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    format: String,
    version: u32,
    units: usize,
    launch: Description,
    gpu: Outline,
    cpu: Outline,
    /// By a file's name. The manifest's own is that of its compact form without that entry.
    checksums: BTreeMap<String, String>,
}

fn unit_file(index: usize) -> String {
    format!("module-{index}.ptx")
}

fn memory_file(index: usize, state: &str) -> String {
    format!("memory-{index}.{state}")
}

fn is_ours(name: &str) -> bool {
    let number = name.split(['-', '.']).nth(1);
    let Some(index) = number.and_then(|it| it.parse().ok()) else {
        return name == MANIFEST;
    };
    let states = ["before", "gpu", "cpu"];
    name == unit_file(index) || states.iter().any(|it| name == memory_file(index, it))
}

fn checksum(bytes: &[u8]) -> String {
    format!("{:016x}", xxh3_64(bytes))
}

/// Text as it was before a trip through Windows.
fn plain(text: &[u8]) -> Vec<u8> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    text.iter().copied().filter(|&byte| byte != b'\r').collect()
}

/// Makes sure that a launch can be saved there. Only an earlier launch is removed.
pub fn prepare(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let files = folder.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    let all_ours = (files.iter()).all(|it| it.file_name().to_str().is_some_and(is_ours));
    let is_launch = || parse_label(&manifest_text(&mut files_in(folder))?).map(drop);
    if !files.is_empty() && (!all_ours || is_launch().is_err()) {
        let why = "it holds other files: name a new or empty folder";
        return Err(io::Error::other(why));
    }
    files.iter().try_for_each(|it| fs::remove_file(it.path()))
}

pub fn save(folder: &Path, saved: &Saved) -> io::Result<()> {
    let Saved { launch, gpu, cpu } = saved;
    let mut checksums = BTreeMap::new();
    let mut write = |name: String, bytes: &[u8]| {
        fs::write(folder.join(&name), bytes).map(|()| checksums.insert(name, checksum(bytes)))
    };
    for (index, unit) in launch.ptx.0.iter().enumerate() {
        write(unit_file(index), &plain(unit.as_bytes()))?;
    }
    for (index, before) in launch.contents.iter().enumerate() {
        write(memory_file(index, "before"), before)?;
        for (state, outcome) in [("gpu", gpu), ("cpu", cpu)] {
            if let Some(Some(after)) = outcome.changes.get(index) {
                write(memory_file(index, state), after)?;
            }
        }
    }
    let mut manifest = Manifest {
        format: FORMAT.into(),
        version: VERSION,
        units: launch.ptx.0.len(),
        launch: launch.description.clone(),
        gpu: gpu.outline(),
        cpu: cpu.outline(),
        checksums,
    };
    let own = checksum(&serde_json::to_vec(&manifest)?);
    manifest.checksums.insert(MANIFEST.into(), own);
    let text = serde_json::to_string_pretty(&manifest)? + "\n";
    fs::write(folder.join(MANIFEST), text)
}

/// Gives the file of a name, unless it has more than so many bytes.
pub trait Files: FnMut(&str, u64) -> io::Result<Vec<u8>> {}
impl<F: FnMut(&str, u64) -> io::Result<Vec<u8>>> Files for F {}

fn files_in(folder: &Path) -> impl Files {
    move |name: &str, most_bytes: u64| {
        let read = || {
            let path = folder.join(name);
            // A link could lead to the user's own files, and a pipe would never end.
            let facts = path.symlink_metadata()?;
            require(facts.is_file(), "it is not a plain file")?;
            require(facts.len() <= most_bytes, "it is too large")?;
            read_bytes(File::open(path)?, facts.len())
        };
        read().map_err(|error| io::Error::new(error.kind(), format!("{name}: {error}")))
    }
}

fn manifest_text(files: &mut impl Files) -> io::Result<Vec<u8>> {
    files(MANIFEST, MOST_MANIFEST_BYTES).map(|text| plain(&text))
}

fn parse<'a, T: Deserialize<'a>>(text: &'a [u8]) -> io::Result<T> {
    let describe =
        |error: serde_json::Error| format!("{MANIFEST} is damaged: {:.300}", error.to_string());
    serde_json::from_slice(text).map_err(|error| damaged(describe(error)))
}

fn parse_label(text: &[u8]) -> io::Result<Label> {
    let label: Label = parse(text)?;
    require(label.format == FORMAT, "it is not a saved launch").map(|()| label)
}

/// It refuses a launch with more than `most_bytes` of memory, or of PTX.
pub fn open(folder: &Path, most_bytes: u64) -> io::Result<Saved> {
    read(files_in(folder), most_bytes)
}

pub fn read(mut files: impl Files, most_bytes: u64) -> io::Result<Saved> {
    let text = manifest_text(&mut files)?;
    let version = parse_label(&text)?.version;
    let unknown = format!("its format has version {version}, and this command reads {VERSION}");
    require(version == VERSION, &unknown)?;
    let mut manifest: Manifest = parse(&text)?;
    let description = manifest.launch.clone();
    description.check()?;
    let is_small = description.memory_bytes() <= most_bytes;
    require(is_small, "it needs more memory than this machine can spare")?;
    let own = manifest.checksums.remove(MANIFEST);
    let is_whole = own == Some(checksum(&serde_json::to_vec(&manifest)?));
    let wrong = |name: &str| format!("{name} is damaged: its size or checksum is wrong");
    require(is_whole, &wrong(MANIFEST))?;
    let matches = |name: &str, bytes: &[u8]| manifest.checksums.get(name) == Some(&checksum(bytes));

    let (mut units, mut room) = (Vec::new(), most_bytes);
    for name in (0..manifest.units).map(unit_file) {
        let text = files(&name, room)?;
        room = room.saturating_sub(text.len() as u64);
        let text = plain(&text);
        require(matches(&name, &text), &wrong(&name))?;
        units.push(String::from_utf8(text).map_err(|_| damaged(wrong(&name)))?);
    }
    let mut memory = |state: &str, index, size| {
        let name = memory_file(index, state);
        let bytes = files(&name, size)?;
        let is_whole = bytes.len() as u64 == size && matches(&name, &bytes);
        require(is_whole, &wrong(&name)).map(|()| bytes)
    };
    let regions = &description.regions;
    let contents = (regions.iter().enumerate()).map(|(at, it)| memory("before", at, it.bytes));
    let contents = contents.collect::<io::Result<_>>()?;
    let gpu = (manifest.gpu).fill(regions, |at, size| memory("gpu", at, size))?;
    let cpu = (manifest.cpu).fill(regions, |at, size| memory("cpu", at, size))?;
    let launch = Launch {
        ptx: Arc::new(Ptx(units)),
        description,
        contents,
    };
    Ok(Saved { launch, gpu, cpu })
}
