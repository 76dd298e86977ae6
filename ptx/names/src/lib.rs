//! Kernels' and variables' names as their source spells them, for reports.
#![forbid(unsafe_code)]

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use std::fmt::{self, Write};

/// A short symbol can stand for a name of any length, since its parts refer to each other.
const LONGEST: usize = 16 << 10;
/// Thrust's and PyTorch's kernels nest deeper than the library allows by default.
const DEPTH: u32 = 256;

/// The C++ name with its parameters, such as `add(int*, int)`. Any other symbol stays as it is.
pub fn demangled(symbol: &str) -> String {
    let options = ParseOptions::default().recursion_limit(DEPTH);
    // Without the prefix, a C name such as `f` would be read as a type.
    let parsed = (symbol.starts_with("_Z")).then(|| Symbol::new_with_options(symbol, &options));
    let Some(Ok(parsed)) = parsed else {
        return symbol.to_owned();
    };
    let options = DemangleOptions::new()
        .no_return_type()
        .recursion_limit(DEPTH);
    let mut name = Bounded(String::new());
    match parsed.structured_demangle(&mut name, &options) {
        Ok(()) => name.0,
        Err(_) => symbol.to_owned(),
    }
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > LONGEST {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

#[test]
fn only_cpp_symbols_change() {
    assert_eq!(demangled("_Z3addPii"), "add(int*, int)");
    assert_eq!(demangled("_Z4fillILi4EEvPf"), "fill<4>(float*)");
    for symbol in ["f", "i", "vector_add", "_Z", "_Z9short", ""] {
        assert_eq!(demangled(symbol), symbol);
    }
}
