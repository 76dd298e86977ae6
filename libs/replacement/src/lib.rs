//! Which of our libraries stands in for a file that a program is about to load. `zluda run` asks this of
//! the program itself, and its preloaded library of all that the program opens.
#![cfg(unix)]
#![forbid(unsafe_code)]

mod dynamic;

use dynamic::Dynamic;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The launcher lists our files in this variable, for the preloaded library.
pub const VARIABLE: &str = "ZLUDA_REPLACEMENTS";

/// The paths of our libraries. Each file's name is the soname of the library that it replaces.
pub struct Replacements(pub Vec<PathBuf>);

/// What to do so that a load ends up with our libraries.
#[derive(Debug, PartialEq, Eq)]
pub enum Advice<'a> {
    /// Load this in its place.
    Instead(&'a Path),
    /// Load these before it, since its `RPATH` would find others of their names.
    First(Vec<&'a Path>),
}

impl Replacements {
    pub fn from_environment() -> Self {
        let list = std::env::var_os(VARIABLE);
        Self(list.iter().flat_map(std::env::split_paths).collect())
    }

    /// `name` is as for `dlopen`: a path, or with no slash a name to search for.
    pub fn advise(&self, name: &Path) -> Advice<'_> {
        let is_path = name.as_os_str().as_bytes().contains(&b'/');
        let dynamic = is_path.then(|| Dynamic::read(name)).flatten();
        let Dynamic { soname, rpath } = dynamic.unwrap_or_default();
        // The soname tells the version behind a name such as `libcublas.so`.
        let wanted = soname.as_deref().or(name.file_name());
        if let Some(ours) = wanted.and_then(|wanted| self.named(wanted)) {
            return Advice::Instead(ours);
        }
        let is_hidden = |ours: &&Path| {
            let name = ours.file_name().unwrap_or_default();
            rpath.iter().any(|folder| folder.join(name).is_file())
        };
        Advice::First(self.paths().filter(is_hidden).collect())
    }

    fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(PathBuf::as_path)
    }

    /// A name with no version means the first that we list.
    fn named(&self, wanted: &OsStr) -> Option<&Path> {
        self.paths()
            .find(|ours| [ours.file_name(), ours.file_stem()].contains(&Some(wanted)))
    }
}

#[test]
fn a_name_stands_for_its_own_version_alone() {
    let ours = ["/z/libcublas.so.13", "/z/libcublas.so.12"].map(Path::new);
    let replacements = Replacements(ours.map(PathBuf::from).into());
    let advice = |name| replacements.advise(Path::new(name));
    assert_eq!(advice("/absent/libcublas.so.12"), Advice::Instead(ours[1]));
    assert_eq!(advice("libcublas.so"), Advice::Instead(ours[0]));
    for other in ["libcublas.so.11", "libcublas", "libcublasLt.so.12", "/", ""] {
        assert_eq!(advice(other), Advice::First(Vec::new()), "{other}");
    }
}
