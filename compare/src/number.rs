//! The formats of floats that kernels store.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Float {
    Double,
    Single,
    Half,
    Brain,
}

impl Float {
    pub const ALL: [Self; 4] = [Self::Double, Self::Single, Self::Half, Self::Brain];

    /// The bits of the exponent and of the fraction.
    fn fields(self) -> (i32, i32) {
        match self {
            Self::Double => (11, 52),
            Self::Single => (8, 23),
            Self::Half => (5, 10),
            Self::Brain => (8, 7),
        }
    }

    pub fn bytes(self) -> usize {
        let (exponent, fraction) = self.fields();
        (1 + exponent + fraction) as usize / 8
    }

    /// The most that two neighbouring values differ by, as a part of their size.
    pub fn step(self) -> f64 {
        2_f64.powi(-self.fields().1)
    }

    pub fn least_normal(self) -> f64 {
        2_f64.powi(2 - (1 << (self.fields().0 - 1)))
    }

    pub fn read(self, bytes: &[u8]) -> f64 {
        let bits = integer(bytes);
        match self {
            Self::Double => f64::from_bits(bits),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Brain => f32::from_bits((bits as u32) << 16).into(),
            Self::Half => {
                let fraction = (bits & 0x3ff) as f64 / 1024.0;
                let size = match bits >> 10 & 31 {
                    0 => fraction * self.least_normal(),
                    31 if fraction == 0.0 => f64::INFINITY,
                    31 => f64::NAN,
                    exponent => (1.0 + fraction) * 2_f64.powi(exponent as i32 - 15),
                };
                if bits >> 15 == 1 { -size } else { size }
            }
        }
    }
}

/// Of at most 8 bytes.
pub(crate) fn integer(bytes: &[u8]) -> u64 {
    (bytes.iter().rev()).fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

#[test]
fn short_floats_have_their_values() {
    let half = |bits: u16| Float::Half.read(&bits.to_le_bytes());
    let expected = [1.0, -65504.0, 2_f64.powi(-24), f64::INFINITY];
    assert_eq!([0x3c00, 0xfbff, 1, 0x7c00].map(half), expected);
    assert_eq!(Float::Brain.read(&[0x20, 0xc0]), -2.5);
    assert_eq!(Float::Single.least_normal(), f64::from(f32::MIN_POSITIVE));
}
