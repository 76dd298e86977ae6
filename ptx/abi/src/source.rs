use serde::{Deserialize, Serialize};

/// One kernel and all that it can reach, cut out of a program. The compiler needs nothing else.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KernelSource {
    /// The kernel comes first.
    pub functions: Vec<FunctionSource>,
    pub variables: Vec<VariableSource>,
    pub units: Vec<UnitSource>,
}

impl KernelSource {
    pub fn name(&self) -> &str {
        self.functions.first().map_or("", |kernel| &kernel.name)
    }
}

/// On Windows, it ends the PTX of an image that was built for Linux, where a `long` has 64 bits.
pub const BUILT_FOR_LINUX: &str = "\n// Built for Linux\n";

/// A separately compiled PTX text, reduced to its header and the names that the kernel uses.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct UnitSource {
    /// The major and minor of `.version`.
    pub version: (u32, u32),
    /// The number in `.target`, such as 80.
    pub target: u32,
    /// Whether its `long` has 32 bits, as on Windows. `printf` must know.
    pub has_short_long: bool,
    pub symbols: Vec<(String, Symbol)>,
    /// The number and path of each `.file`, free of control characters.
    pub files: Vec<(u32, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Symbol {
    /// An index into [`KernelSource::functions`].
    Function(u32),
    /// An index into [`KernelSource::variables`].
    Variable(u32),
    /// A function that is never called from this kernel: only its address is taken.
    FunctionAddress(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FunctionSource {
    pub name: String,
    /// An index into [`KernelSource::units`].
    pub unit: u32,
    /// From the first directive of the definition to its closing brace.
    pub text: String,
    /// The line of the unit on which `text` starts, counted from 1.
    pub line: u32,
    /// The value of a pointer to this function, the same in every kernel of the program.
    pub address: u64,
    /// Whether an indirect call may reach it.
    pub address_taken: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VariableSource {
    /// The variable's index in the program. [`crate::Hidden::Variable`] gives it back.
    pub id: u32,
    pub space: StateSpace,
    /// `None` for an array without a size, such as dynamic shared memory.
    pub size: Option<u64>,
    pub align: u32,
    /// The size of one element of an array.
    pub element_bytes: u32,
}

/// Where a module-level variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum StateSpace {
    Global,
    Const,
    Shared,
    Local,
    /// A `.texref`: 8 bytes of global memory, in which the driver keeps a texture object.
    TextureReference,
    /// A `.surfref`: 8 bytes of global memory, in which the driver keeps a surface object.
    SurfaceReference,
}
