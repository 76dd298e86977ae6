//! The syntax of one function. Modifiers and directives are held without their dot.

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bits,
    Unsigned,
    Signed,
    Float,
    BrainFloat,
    TensorFloat,
    E4m3,
    E5m2,
    Predicate,
}

/// A type such as `.u32` or `.f16x2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataType {
    pub class: Class,
    /// The width of one element.
    pub bits: u32,
    /// 2 for a packed pair.
    pub count: u32,
}

impl DataType {
    pub const PRED: Self = Self::of(Class::Predicate, 1);
    pub const B16: Self = Self::of(Class::Bits, 16);
    pub const B32: Self = Self::of(Class::Bits, 32);
    pub const B64: Self = Self::of(Class::Bits, 64);
    pub const U32: Self = Self::of(Class::Unsigned, 32);
    pub const S32: Self = Self::of(Class::Signed, 32);
    pub const F16: Self = Self::of(Class::Float, 16);
    pub const BF16: Self = Self::of(Class::BrainFloat, 16);
    pub const F32: Self = Self::of(Class::Float, 32);
    pub const F64: Self = Self::of(Class::Float, 64);

    pub const fn of(class: Class, bits: u32) -> Self {
        Self {
            class,
            bits,
            count: 1,
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let (element, count) = name
            .strip_suffix("x2")
            .map_or((name, 1), |element| (element, 2));
        let (class, bits) = match (element, count) {
            ("pred", 1) => (Class::Predicate, 1),
            ("b8", 1) => (Class::Bits, 8),
            ("b16", 1) => (Class::Bits, 16),
            ("b32", 1) => (Class::Bits, 32),
            ("b64", 1) => (Class::Bits, 64),
            ("b128", 1) => (Class::Bits, 128),
            ("u8", 1) => (Class::Unsigned, 8),
            ("u16", _) => (Class::Unsigned, 16),
            ("u32", 1) => (Class::Unsigned, 32),
            ("u64", 1) => (Class::Unsigned, 64),
            ("s8", 1) => (Class::Signed, 8),
            ("s16", _) => (Class::Signed, 16),
            ("s32", 1) => (Class::Signed, 32),
            ("s64", 1) => (Class::Signed, 64),
            ("f16", _) => (Class::Float, 16),
            ("f32", _) => (Class::Float, 32),
            ("f64", 1) => (Class::Float, 64),
            ("bf16", _) => (Class::BrainFloat, 16),
            ("tf32", 1) => (Class::TensorFloat, 32),
            ("e4m3", _) => (Class::E4m3, 8),
            ("e5m2", _) => (Class::E5m2, 8),
            _ => return None,
        };
        Some(Self { class, bits, count })
    }

    pub fn width(self) -> u32 {
        self.bits * self.count
    }

    pub fn bytes(self) -> u32 {
        self.width().div_ceil(8)
    }

    pub fn element(self) -> Self {
        Self { count: 1, ..self }
    }

    pub fn is_integer(self) -> bool {
        matches!(self.class, Class::Bits | Class::Unsigned | Class::Signed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Reg,
    Param,
    Local,
    Shared,
    Global,
    Const,
    Texture,
    Surface,
}

#[derive(Clone, Debug)]
pub struct Declaration<'a> {
    pub name: &'a str,
    pub at: usize,
    pub storage: Storage,
    pub ty: DataType,
    /// 1, or the length of `.v2`, `.v4` or `.v8`.
    pub vector: u32,
    pub align: u32,
    /// The `N` of `name<N>`.
    pub range: Option<u32>,
    /// An array's dimensions. The first is 0 if it was left out.
    pub dimensions: SmallVec<[u64; 2]>,
    pub managed: bool,
}

impl Declaration<'_> {
    pub fn element_bytes(&self) -> u64 {
        u64::from(self.ty.bytes() * self.vector)
    }

    pub fn is_unsized(&self) -> bool {
        self.dimensions.first() == Some(&0)
    }

    pub fn bytes(&self) -> u64 {
        self.dimensions
            .iter()
            .fold(self.element_bytes(), |size, &count| {
                size.saturating_mul(count)
            })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Signature<'a> {
    pub results: Vec<Declaration<'a>>,
    pub parameters: Vec<Declaration<'a>>,
}

/// A kernel's tuning directives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    /// The product of `.maxntid`.
    pub max_threads: Option<u32>,
    /// `.reqntid`.
    pub block: Option<[u32; 3]>,
    /// `.minnctapersm`.
    pub least_blocks: Option<u32>,
    /// `.reqnctapercluster`.
    pub cluster: Option<[u32; 3]>,
}

#[derive(Clone, Debug)]
pub struct Header<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub signature: Signature<'a>,
    pub bounds: Bounds,
}

#[derive(Clone, Debug)]
pub struct Function<'a> {
    pub header: Header<'a>,
    /// The outermost braces are its first and last statements.
    pub body: Vec<Statement<'a>>,
}

#[derive(Clone, Debug)]
pub enum Statement<'a> {
    Open,
    Close,
    Declare(Declaration<'a>),
    Label(&'a str, usize),
    /// A `.loc`.
    SourceLine {
        place: SourcePlace,
        inlined_at: Option<SourcePlace>,
    },
    /// `name: .branchtargets ...`.
    BranchTargets(&'a str, Vec<&'a str>),
    Instruction(Instruction<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourcePlace {
    /// The number of a `.file`.
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug)]
pub struct Instruction<'a> {
    pub at: usize,
    pub guard: Option<Name<'a>>,
    pub opcode: &'a str,
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Name<'a> {
    pub text: &'a str,
    /// The `x` of `%tid.x`, or the `b2` of `a.b2`. Empty if there is none.
    pub selector: &'a str,
    /// Whether `!` or `-` stands before it.
    pub negated: bool,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Signed(i64),
    Unsigned(u64),
    /// `0f` and its bits.
    Single(u32),
    Double(f64),
}

impl Constant {
    pub fn integer(self) -> Option<u64> {
        match self {
            Self::Signed(number) => Some(number as u64),
            Self::Unsigned(number) => Some(number),
            _ => None,
        }
    }

    pub fn real(self) -> f64 {
        match self {
            Self::Signed(number) => number as f64,
            Self::Unsigned(number) => number as f64,
            Self::Single(bits) => f32::from_bits(bits).into(),
            Self::Double(number) => number,
        }
    }

    /// Its bits as an operand or initialiser of the given type, if it can be one.
    pub fn bits(self, ty: DataType) -> Option<u64> {
        match (self, ty.class, ty.width()) {
            (Self::Signed(_) | Self::Unsigned(_), Class::Predicate, _) => {
                Some((self.integer()? != 0).into())
            }
            (Self::Signed(_) | Self::Unsigned(_), ..)
                if ty != DataType::F32 && ty != DataType::F64 =>
            {
                self.integer()
            }
            (_, Class::Signed | Class::Unsigned, _) => None,
            (Self::Single(bits), _, 32) => Some(bits.into()),
            (_, _, 32) => Some((self.real() as f32).to_bits().into()),
            (_, _, 64) => Some(self.real().to_bits()),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Operand<'a> {
    Name(Name<'a>),
    Constant(Constant),
    /// `_`.
    Sink,
    /// `{a, b}`, or the `(a, b)` of a call.
    List(Vec<Operand<'a>>),
    /// `[a]`, or a texture's `[a, b]`.
    Address(Vec<Operand<'a>>),
    /// `array[index]`.
    Element(&'a str, Box<Operand<'a>>),
    /// `a|b`.
    Pair(Box<[Operand<'a>; 2]>),
}
