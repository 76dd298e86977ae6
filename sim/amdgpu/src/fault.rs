use crate::Access;

/// Why a dispatch stopped early.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{access:?} of {address:#x}, which the GPU may not reach")]
    Page { address: u64, access: Access },
    /// An address that no page could have, a misaligned atomic, or one past a wave's scratch.
    #[error("memory violation at {0:#x}")]
    Violation(u64),
    #[error("s_trap {0}")]
    Trap(u8),
    #[error("illegal instruction")]
    Illegal,
    /// Something that hardware would run. This is the emulator's shortcoming, not the program's.
    #[error("not emulated: {0}")]
    Unsupported(String),
}

/// A fault and the instruction that raised it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{fault}, in `{instruction}` at offset {offset:#x}")]
pub struct FaultAt {
    pub fault: Fault,
    /// The instruction's address in the code object, as `llvm-objdump -d` shows it.
    pub offset: u64,
    pub instruction: String,
}

/// Why a wave gives way.
pub(crate) enum Stop {
    Sleep,
    Barrier,
    End,
    Fault(Box<Fault>),
}

impl From<Fault> for Stop {
    #[cold]
    fn from(fault: Fault) -> Self {
        Self::Fault(Box::new(fault))
    }
}
