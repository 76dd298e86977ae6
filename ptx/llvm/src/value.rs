use ptx_ir::Type;
use std::fmt::{self, Display, Formatter};
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Void,
    Int(u32),
    Half,
    Bfloat,
    Float,
    Double,
    /// With its address space.
    Pointer(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub scalar: Scalar,
    /// 1 for a type that is not a vector.
    pub lanes: u32,
}

impl Ty {
    pub const VOID: Self = Self::of(Scalar::Void);
    pub const I1: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const HALF: Self = Self::of(Scalar::Half);
    pub const BFLOAT: Self = Self::of(Scalar::Bfloat);
    pub const FLOAT: Self = Self::of(Scalar::Float);
    pub const DOUBLE: Self = Self::of(Scalar::Double);

    pub const fn of(scalar: Scalar) -> Self {
        Self { scalar, lanes: 1 }
    }

    pub const fn int(bits: u32) -> Self {
        Self::of(Scalar::Int(bits))
    }

    pub const fn pointer(space: u32) -> Self {
        Self::of(Scalar::Pointer(space))
    }

    pub const fn with_lanes(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    /// The type with this one's lane count and the given element type.
    pub const fn each(self, element: Self) -> Self {
        element.with_lanes(self.lanes)
    }

    /// The type's spelling in the name of an intrinsic, such as `v8f32`.
    pub fn suffix(self) -> String {
        let element = match self.scalar {
            Scalar::Void => "isVoid".to_owned(),
            Scalar::Int(bits) => format!("i{bits}"),
            Scalar::Half => "f16".to_owned(),
            Scalar::Bfloat => "bf16".to_owned(),
            Scalar::Float => "f32".to_owned(),
            Scalar::Double => "f64".to_owned(),
            Scalar::Pointer(space) => format!("p{space}"),
        };
        if self.lanes == 1 {
            element
        } else {
            format!("v{}{element}", self.lanes)
        }
    }
}

impl From<Type> for Ty {
    fn from(ty: Type) -> Self {
        match ty {
            Type::Void => Self::VOID,
            Type::F32 => Self::FLOAT,
            Type::F64 => Self::DOUBLE,
            _ => Self::int(ty.bits()),
        }
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.scalar {
            _ if self.lanes > 1 => write!(f, "<{} x {}>", self.lanes, Self::of(self.scalar)),
            Scalar::Void => f.write_str("void"),
            Scalar::Int(bits) => write!(f, "i{bits}"),
            Scalar::Half => f.write_str("half"),
            Scalar::Bfloat => f.write_str("bfloat"),
            Scalar::Float => f.write_str("float"),
            Scalar::Double => f.write_str("double"),
            Scalar::Pointer(0) => f.write_str("ptr"),
            Scalar::Pointer(space) => write!(f, "ptr addrspace({space})"),
        }
    }
}

/// An operand. It is displayed with its type, as in `i32 %v7`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Val {
    pub ty: Ty,
    pub name: Rc<str>,
}

impl Val {
    pub fn new(ty: Ty, name: impl Into<Rc<str>>) -> Self {
        Self {
            ty,
            name: name.into(),
        }
    }

    /// The number with these bits, in every lane.
    pub fn constant(ty: Ty, bits: u64) -> Self {
        let element = Ty::of(ty.scalar);
        let text = match ty.scalar {
            Scalar::Half => format!("0xH{bits:04X}"),
            Scalar::Bfloat => format!("0xR{bits:04X}"),
            Scalar::Float => format!("0x{:016X}", widen(bits as u32)),
            Scalar::Double => format!("0x{bits:016X}"),
            Scalar::Int(1) => (bits & 1 == 1).to_string(),
            Scalar::Int(width @ ..64) => {
                ((bits << (64 - width)) as i64 >> (64 - width)).to_string()
            }
            Scalar::Int(64) => (bits as i64).to_string(),
            Scalar::Pointer(_) => format!("inttoptr (i64 {} to {element})", bits as i64),
            Scalar::Int(_) | Scalar::Void => bits.to_string(),
        };
        Self::new(
            ty,
            if ty.lanes == 1 {
                text
            } else {
                format!("splat ({element} {text})")
            },
        )
    }

    pub fn i32(number: u32) -> Self {
        Self::constant(Ty::I32, number.into())
    }

    pub fn i64(number: u64) -> Self {
        Self::constant(Ty::I64, number)
    }

    pub fn bool(holds: bool) -> Self {
        Self::constant(Ty::I1, holds.into())
    }

    pub fn undefined(ty: Ty) -> Self {
        Self::new(ty, "undef")
    }

    /// A constant vector of two or more elements.
    pub fn vector(element: Ty, bits: impl IntoIterator<Item = u64>) -> Self {
        let items: Vec<_> = bits
            .into_iter()
            .map(|bits| Self::constant(element, bits).to_string())
            .collect();
        Self::new(
            element.with_lanes(items.len() as u32),
            format!("<{}>", items.join(", ")),
        )
    }
}

/// LLVM spells a float as the double of the same value. A cast would quieten a signalling NaN.
fn widen(bits: u32) -> u64 {
    let number = f32::from_bits(bits);
    if number.is_nan() {
        return u64::from(bits >> 31) << 63 | 0x7ff << 52 | u64::from(bits & 0x7f_ffff) << 29;
    }
    f64::from(number).to_bits()
}

impl Display for Val {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}
