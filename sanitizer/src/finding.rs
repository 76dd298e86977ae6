//! A finding, as data. `zluda sanitize --json` shows these types.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    OutOfBounds,
    UseAfterFree,
    Misaligned,
    InvalidAddress,
    ReadOnly,
    InvalidFree,
    Leak,
    SharedRace,
    GlobalRace,
    UninitializedShared,
    UninitializedGlobal,
    DivergentBarrier,
    InvalidBarrier,
    InvalidMask,
    DivergentWarp,
}

impl Kind {
    pub fn tool(self) -> &'static str {
        use Kind::*;
        match self {
            OutOfBounds | UseAfterFree | Misaligned | InvalidAddress | ReadOnly | InvalidFree
            | Leak => "memcheck",
            SharedRace | GlobalRace => "racecheck",
            UninitializedShared | UninitializedGlobal => "initcheck",
            DivergentBarrier | InvalidBarrier | InvalidMask | DivergentWarp => "synccheck",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub message: String,
    /// Its symbol. A leak has none.
    pub kernel: Option<String>,
    /// The thread at fault, and then the other one of a race or a meeting.
    pub sides: Vec<Side>,
    pub memory: Option<Memory>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Side {
    /// Such as `write of 4 bytes`.
    pub action: String,
    pub thread: [u32; 3],
    pub block: [u32; 3],
    /// The line, then the calls that it was inlined at. Empty if the PTX has no line information.
    pub source: Vec<Line>,
    pub ptx_line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Line {
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// Such as `device allocation` or `shared array`.
    pub kind: String,
    /// The symbol of a variable.
    pub name: Option<String>,
    /// Only for global memory.
    pub address: Option<u64>,
    pub bytes: u64,
    /// From its start to the access.
    pub offset: Option<i64>,
    /// The calls that led there, from the inside out.
    pub allocated: Vec<Frame>,
    pub freed: Vec<Frame>,
}

/// The driver knows a host call's file and address, and the command looks up the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub object: Option<String>,
    /// As the object's symbols count.
    pub address: u64,
    pub function: Option<String>,
    pub source: Option<Line>,
}
