//! An operation is written as a closure for one lane. Its parameter types say how operands are read,
//! and it is compiled into a loop over a whole row.

use crate::float::{Exact, Float, Half};
use crate::wave::{File, ROW_LANES, Row, join, sgpr};
use rustc_apfloat::Round;

pub const MAX_SOURCES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Unsigned,
    Signed,
    Float,
    /// Two 16-bit floats in a word.
    Halves,
    Bfloats,
    /// A lane's bit of a mask.
    Flag,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Kind {
    pub class: Class,
    pub bits: u32,
}

impl Kind {
    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    pub fn rows(self) -> usize {
        self.bits.div_ceil(32) as usize
    }

    /// The number that the bits stand for.
    pub fn real(self, bits: u64) -> f64 {
        let unused = 64 - self.bits;
        match (self.class, self.bits) {
            (Class::Float, 16) => Half::from_raw(bits).wide(),
            (Class::Float, 32) => f32::from_raw(bits).wide(),
            (Class::Float, _) => f64::from_raw(bits),
            (Class::Signed, _) => ((bits << unused) as i64 >> unused) as f64,
            _ => (bits << unused >> unused) as f64,
        }
    }
}

pub trait Value: Copy + 'static {
    const KIND: Kind;
    fn unpack(bits: u64) -> Self;
    fn pack(self) -> u64;
}

#[derive(Clone, Copy)]
pub struct Halves(pub u32);
#[derive(Clone, Copy)]
pub struct Bfloats(pub u32);

macro_rules! values {
    ($($type:ty: $class:ident $bits:literal, $unpack:expr, $pack:expr;)*) => {$(
        impl Value for $type {
            const KIND: Kind = Kind { class: Class::$class, bits: $bits };

            #[inline]
            fn unpack(bits: u64) -> Self {
                let unpack: fn(u64) -> Self = $unpack;
                unpack(bits)
            }

            #[inline]
            fn pack(self) -> u64 {
                let pack: fn(Self) -> u64 = $pack;
                pack(self)
            }
        }
    )*};
}

values! {
    u16: Unsigned 16, |bits| bits as u16, u64::from;
    u32: Unsigned 32, |bits| bits as u32, u64::from;
    u64: Unsigned 64, |bits| bits, |value| value;
    i16: Signed 16, |bits| bits as i16, |value| (value as u16).into();
    i32: Signed 32, |bits| bits as i32, |value| (value as u32).into();
    i64: Signed 64, |bits| bits as i64, |value| value as u64;
    Half: Float 16, Half::from_raw, Half::raw;
    f32: Float 32, f32::from_raw, f32::raw;
    f64: Float 64, f64::from_raw, f64::raw;
    Halves: Halves 32, |bits| Halves(bits as u32), |value| value.0.into();
    Bfloats: Bfloats 32, |bits| Bfloats(bits as u32), |value| value.0.into();
    bool: Flag 1, |bits| bits as u32 != 0, u64::from;
}

/// What a lane produces: a value, a flag, or both.
pub trait Outcome {
    const VALUE: Option<Kind>;
    const FLAG: bool;
    fn split(self) -> (u64, bool);
}

impl<T: Value> Outcome for T {
    const VALUE: Option<Kind> = if Self::FLAG { None } else { Some(T::KIND) };
    const FLAG: bool = matches!(T::KIND.class, Class::Flag);

    #[inline]
    fn split(self) -> (u64, bool) {
        (self.pack(), self.pack() != 0)
    }
}

impl<T: Value> Outcome for (T, bool) {
    const VALUE: Option<Kind> = Some(T::KIND);
    const FLAG: bool = true;

    #[inline]
    fn split(self) -> (u64, bool) {
        (self.0.pack(), self.1)
    }
}

/// Takes the first row of each source and of the result, writes every lane, and returns the flags.
type Kernel = Box<dyn Fn(&mut File, &[usize; MAX_SOURCES], usize) -> u32 + Send + Sync>;
/// The unrounded result, for the modes other than to nearest.
pub type Directed = fn([f64; MAX_SOURCES], Round) -> Exact;

pub struct Operation {
    pub kernel: Kernel,
    pub sources: Vec<Kind>,
    pub value: Option<Kind>,
    pub flag: bool,
    pub directed: Option<Directed>,
    /// The mask that the last source reads when the instruction names none.
    pub implicit: u8,
    /// Whether the last source is the old value of the result.
    pub accumulates: bool,
    /// Whether subnormal sources are kept in every mode.
    pub keeps_subnormals: bool,
}

impl Operation {
    pub fn directed(self, directed: Directed) -> Self {
        let directed = Some(directed);
        Self { directed, ..self }
    }

    pub fn accumulating(self) -> Self {
        let accumulates = true;
        Self {
            accumulates,
            ..self
        }
    }

    pub fn keeping_subnormals(self) -> Self {
        let keeps_subnormals = true;
        Self {
            keeps_subnormals,
            ..self
        }
    }

    /// The last source is the mode's IEEE bit.
    pub fn reading_ieee_mode(self) -> Self {
        let implicit = sgpr::IEEE;
        Self { implicit, ..self }
    }
}

pub trait Lanewise<Sources> {
    fn compile(self) -> Operation;
}

pub fn op<Sources>(lane: impl Lanewise<Sources>) -> Operation {
    lane.compile()
}

macro_rules! lanewise {
    ($($source:ident $index:literal),*) => {
        impl<F, R: Outcome, $($source: Value),*> Lanewise<($($source,)*)> for F
        where
            F: Fn($($source),*) -> R + Send + Sync + 'static,
        {
            fn compile(self) -> Operation {
                let kernel = move |file: &mut File, rows: &[usize; MAX_SOURCES], result: usize| {
                    let sources = [$(&file[rows[$index]..][..$source::KIND.rows()]),*];
                    let (mut low, mut high, mut flags) = ([0; ROW_LANES], [0; ROW_LANES], 0);
                    for lane in 0..ROW_LANES {
                        let (value, flag) = self($(read::<$source>(sources[$index], lane)),*).split();
                        (low[lane], high[lane]) = (value as u32, (value >> 32) as u32);
                        flags |= u32::from(R::FLAG && flag) << lane;
                    }
                    if let Some(kind) = R::VALUE {
                        file[result] = low;
                        if kind.bits == 64 {
                            file[result + 1] = high;
                        }
                    }
                    flags
                };
                Operation {
                    kernel: Box::new(kernel),
                    sources: vec![$($source::KIND),*],
                    value: R::VALUE,
                    flag: R::FLAG,
                    directed: None,
                    implicit: sgpr::VCC,
                    accumulates: false,
                    keeps_subnormals: false,
                }
            }
        }
    };
}
lanewise!(A 0);
lanewise!(A 0, B 1);
lanewise!(A 0, B 1, C 2);
lanewise!(A 0, B 1, C 2, D 3);

#[inline(always)]
fn read<T: Value>(rows: &[Row], lane: usize) -> T {
    T::unpack(join(
        rows[0][lane],
        if T::KIND.bits == 64 { rows[1][lane] } else { 0 },
    ))
}
