//! Factors such as alpha, which the host knows or the device reads.

use crate::builder::{Builder, Kind, Number, Value};
use crate::element::{Element, Real};
use crate::matrix::Pointer;
use std::mem::offset_of;

#[derive(Clone, Copy)]
pub struct Scalar {
    pub element: Element,
    /// Where the device reads it when the work runs, or 0 if `value` has it.
    pub address: u64,
    pub value: [f64; 2],
    /// Whether what is read is still to be conjugated.
    pub conjugate: bool,
}

impl Scalar {
    /// A constant for arithmetic on such elements.
    pub fn constant(value: f64, like: Element) -> Self {
        Self {
            element: like.working(),
            address: 0,
            value: [value, 0.0],
            conjugate: false,
        }
    }

    pub fn on_device(pointer: Pointer) -> Self {
        Self {
            element: pointer.element,
            address: pointer.address,
            value: [0.0; 2],
            conjugate: false,
        }
    }

    /// Whether it is known now to have this value.
    pub fn is(self, value: f64) -> bool {
        self.address == 0 && self.value == [value, 0.0]
    }

    pub fn conjugated(self) -> Self {
        let [real, imaginary] = self.value;
        Self {
            value: [real, -imaginary],
            conjugate: !self.conjugate,
            ..self
        }
    }

    /// # Safety
    /// The device's memory is the host's, and the work that writes the scalar has ended.
    pub unsafe fn read(self) -> [f64; 2] {
        if self.address == 0 {
            return self.value;
        }
        // SAFETY: the caller's promise.
        let [real, imaginary] = unsafe { self.element.read(self.address) };
        [
            real,
            if self.conjugate {
                -imaginary
            } else {
                imaginary
            },
        ]
    }
}

/// A [`Scalar`] among a kernel's arguments.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ScalarArgument {
    address: u64,
    /// In the working type.
    parts: [u64; 2],
    conjugate: bool,
}

impl ScalarArgument {
    pub fn new(scalar: Scalar, working: Real) -> Self {
        Self {
            address: scalar.address,
            parts: scalar.value.map(|part| working.bits(part)),
            conjugate: scalar.conjugate,
        }
    }

    /// The address in the one at this offset of the arguments.
    pub fn address(code: &Builder, start: usize) -> Value<'_> {
        code.argument(Kind::S64, start + offset_of!(Self, address))
    }

    /// The value of the one at this offset of the arguments.
    pub fn load(code: &Builder, start: usize, element: Element, working: Kind) -> Number<'_> {
        let part =
            |part| code.argument(working, start + offset_of!(Self, parts) + 8 * part as usize);
        let value = Number::of_parts(element.complex, part);
        let address = Self::address(code, start);
        code.when(!address.equals(0), || {
            value.set(Number::load(address.global(), element, working));
            if element.complex {
                value.set(value.conjugate_if(code.flag(start + offset_of!(Self, conjugate))));
            }
        });
        value
    }
}
