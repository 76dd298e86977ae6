use ptx_abi::Location;

/// Where an instruction came from. A line of 0 is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    pub ptx_line: u32,
    /// From the last `.loc`: an index into [`Kernel::files`](crate::Kernel::files), and a line there.
    pub file: u32,
    pub line: u32,
}

impl Position {
    /// As `FILE:LINE`.
    pub fn in_source(self, files: &[String]) -> Option<String> {
        let file = files.get(self.file as usize).filter(|_| self.line > 0)?;
        Some(format!("{file}:{}", self.line))
    }

    /// For an error.
    pub fn location(self, files: &[String]) -> Option<Box<Location>> {
        let location = Location {
            line: self.ptx_line,
            text: String::new(),
            source: self.in_source(files),
        };
        (self.ptx_line > 0).then(|| location.into())
    }
}
