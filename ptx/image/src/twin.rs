//! Finds the PTX file that a program ships beside a cubin: `kernel_compute_75.ptx` for `kernel_sm_86.cubin`.

use crate::{Kind, MAX_UNPACKED_BYTES, has_ptx, machine_code_kernels};
use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

const ZSTD_SUFFIX: &str = ".zst";

/// The path and the text of the twin, if `image` is a cubin without PTX that is in one of `files`. A twin
/// has the same name but for the target and the extension, and all of the cubin's kernels.
pub fn find(
    image: &[u8],
    files: impl FnOnce() -> Vec<PathBuf>,
    capability: u32,
) -> Option<(PathBuf, Vec<u8>)> {
    let files = (Kind::of(image) == Kind::Elf).then(files)?;
    // Looking for a cubin's PTX unpacks it, which the caller does again.
    (!files.is_empty() && !has_ptx(image)).then_some(())?;
    let is_origin = |file: &PathBuf| read(file).is_some_and(|bytes| bytes.starts_with(image));
    let origin = std::path::absolute(files.into_iter().find(is_origin)?).ok()?;
    let (name, _) = name_and_target(&origin, ".cubin")?;
    let entries = origin.parent()?.read_dir().ok()?.flatten();
    let mut twins = Vec::from_iter(entries.filter_map(|entry| {
        let (other, target) = name_and_target(&entry.path(), ".ptx")?;
        let distance = (target > capability, target.abs_diff(capability));
        (other == name).then(|| (distance, entry.path()))
    }));
    twins.sort();
    let kernels = machine_code_kernels(image).ok()?;
    let mut texts = twins
        .into_iter()
        .filter_map(|(_, path)| Some((read(&path)?, path)));
    let (text, path) = texts.find(|(text, _)| defines_all(text, &kernels))?;
    Some((path, text))
}

fn read(path: &Path) -> Option<Vec<u8>> {
    // A pipe may never end.
    let file = path.is_file().then(|| std::fs::File::open(path).ok())??;
    let reader: Box<dyn Read> = match path.to_str()?.ends_with(ZSTD_SUFFIX) {
        true => Box::new(ruzstd::decoding::StreamingDecoder::new(file).ok()?),
        false => Box::new(file),
    };
    let mut bytes = Vec::new();
    let mut reader = reader.take(MAX_UNPACKED_BYTES as u64 + 1);
    (reader.read_to_end(&mut bytes).ok()? <= MAX_UNPACKED_BYTES).then_some(bytes)
}

/// The words of a file's name without those such as `sm_86` or `compute75`, and that number or 0.
fn name_and_target(path: &Path, extension: &str) -> Option<(Vec<String>, u32)> {
    let name = path.file_name()?.to_str()?;
    let name = name.strip_suffix(ZSTD_SUFFIX).unwrap_or(name);
    let name = name
        .strip_suffix(extension)?
        .replace("sm_", "sm")
        .replace("compute_", "compute");
    let target_in = |word: &str| {
        let number = word.strip_prefix("sm").or(word.strip_prefix("compute"))?;
        number.trim_end_matches(['a', 'f']).parse().ok()
    };
    let words = name.split(['_', '-', '.']);
    let others = words.clone().filter(|word| target_in(word).is_none());
    Some((
        others.map(Into::into).collect(),
        words.filter_map(target_in).next().unwrap_or(0),
    ))
}

fn defines_all(ptx: &[u8], kernels: &[String]) -> bool {
    let name_after = |at: usize| {
        let rest = ptx[at + ".entry".len()..].trim_ascii_start();
        rest.split(|byte| b"( \t\r\n".contains(byte)).next()
    };
    let names: HashSet<_> = memchr::memmem::find_iter(ptx, ".entry")
        .filter_map(name_after)
        .collect();
    !kernels.is_empty() && kernels.iter().all(|it| names.contains(it.as_bytes()))
}

#[test]
fn only_the_target_and_the_extension_may_differ() {
    let of = |name, extension| name_and_target(Path::new(name), extension);
    let kernel = |target| Some((vec!["kernel".to_owned()], target));
    assert_eq!(of("lib/kernel_sm_86.cubin.zst", ".cubin"), kernel(86));
    assert_eq!(of("kernel.compute75.ptx", ".ptx"), kernel(75));
    assert_eq!(of("sm_90a-kernel.ptx", ".ptx"), kernel(90));
    assert_eq!(of("kernel.ptx", ".ptx"), kernel(0));
    assert_ne!(of("kernel_optix.ptx", ".ptx"), kernel(0));
    assert_eq!(of("kernel.ptx.old", ".ptx"), None);
}
