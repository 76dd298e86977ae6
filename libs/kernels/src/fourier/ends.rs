//! How a pass reads and writes a sequence, which it sees as complex numbers whatever memory holds.
//!
//! A real sequence of even length is transformed as half as many complex numbers. Their spectrum is the real
//! sequence's own, *tangled*: each of its numbers mixes those at `k` and at `length - k`.

use super::butterfly::minus;
use super::roots::{Bounded, complex, parts, turned};
use super::walk::Line;
use crate::builder::{Address, Kind, Number, Value};
use crate::element::{Element, Real};

/// What memory holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Complex,
    /// Only real parts.
    Real,
    /// Real numbers, two for each complex one, that can't be read as one.
    Pairs,
    /// The first half of a real sequence's spectrum, of odd length.
    Half,
    /// The first half of the spectrum of the real sequence that is twice as long.
    Untangled,
    /// Nothing. The numbers are those of Bluestein's filter, of this length.
    Filter(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct End {
    pub real: Real,
    pub form: Form,
    /// Of the complex sequence. A pass may be longer, and then reads zeros.
    pub length: i64,
    /// Whether the elements are adjacent.
    pub is_packed: bool,
    /// Whether Bluestein's convolution starts or ends here.
    pub chirps: bool,
}

/// Evenly spaced places in a sequence.
#[derive(Clone, Copy)]
pub struct Places<'c> {
    pub first: Bounded<'c>,
    pub stride: i64,
}

impl End {
    pub fn element(self) -> Element {
        Element {
            real: self.real,
            complex: !matches!(self.form, Form::Real | Form::Pairs),
        }
    }

    fn kind(self) -> Kind {
        Kind::of(self.real)
    }

    /// Of the element at `index + offset`.
    fn address<'c>(self, line: Line<'c>, index: Value<'c>, offset: i64) -> Address<'c> {
        let (index, bytes) = (index.to(Kind::S64), self.element().bytes());
        // An instruction's own offset has only 32 bits.
        match self.is_packed {
            true if (offset * bytes).abs() >> 30 == 0 => {
                index.mul_add(bytes, line.sequence).global() + offset * bytes
            }
            true => (index + offset).mul_add(bytes, line.sequence).global(),
            false => line
                .step
                .mul_add(offset, index.mul_add(line.step, line.sequence))
                .global(),
        }
    }

    pub fn get<'c>(self, line: Line<'c>, index: Value<'c>, offset: i64) -> Number<'c> {
        Number::load_run(self.address(line, index, offset), self.element(), 1)[0]
    }

    fn put<'c>(self, line: Line<'c>, index: Value<'c>, offset: i64, number: Number<'c>) {
        Number::store_run(&[number], self.address(line, index, offset), self.element());
    }

    /// e^(-pi i place^2 / length).
    fn chirp(self, place: Bounded<'_>) -> Number<'_> {
        let place = place.at_most(self.length - 1);
        place.product(place).root(2 * self.length, self.kind())
    }

    pub fn read<'c>(self, line: Line<'c>, places: Places<'c>, count: i64) -> Vec<Number<'c>> {
        let (first, length) = (places.first, self.length);
        let zero = || Number::zero(line.sign.code, self.real.paired());
        let root = (self.form == Form::Untangled).then(|| first.root(2 * length, self.kind()));
        let number = |offset: i64| {
            if let Form::Filter(padded) = self.form {
                return self.filter(first.plus(offset), padded);
            } else if offset >= length {
                return zero();
            }
            // What is read beyond the end is dropped below.
            let within = first.at_most(length - 1 - offset);
            let [real, imaginary] = parts(self.stored(line, within, offset, root));
            let mut number = complex(real, imaginary * line.sign);
            if self.chirps {
                number = number * self.chirp(first.plus(offset));
            }
            if within.most < first.most {
                let is_inside = first.value.below(length - offset);
                number = number.map(|part| is_inside.select(part, 0.0));
            }
            number
        };
        (0..count).map(|at| number(at * places.stride)).collect()
    }

    fn filter(self, place: Bounded<'_>, padded: i64) -> Number<'_> {
        let mirrored = place.taken_from(padded);
        let distance = Bounded {
            value: mirrored.value.min(place.value),
            most: padded / 2,
        };
        // The convolution's scale is taken here, once.
        let scale = distance
            .value
            .code
            .constant(self.kind(), 1.0 / padded as f64);
        let scale = distance.value.below(self.length).select(scale, 0.0);
        self.chirp(distance).conjugate().map(|part| part * scale)
    }

    /// The number at `index + offset`. `root` is that of `index`, in the longer sequence.
    fn stored<'c>(
        self,
        line: Line<'c>,
        index: Bounded<'c>,
        offset: i64,
        root: Option<Number<'c>>,
    ) -> Number<'c> {
        let place = || index.plus(offset);
        // A real sequence's mean and highest frequency are real, whatever memory says.
        let without_phase = |number: Number<'c>| match offset {
            0 => number.real_if(index.value.equals(0)),
            _ => number,
        };
        match (self.form, root) {
            (Form::Pairs, _) => {
                let [real, imaginary] = [0, 1].map(|part| {
                    self.get(line, index.scaled(2).value, 2 * offset + part)
                        .real
                });
                complex(real, imaginary)
            }
            (Form::Half, _) => {
                let (place, mirrored) = (place().value, place().taken_from(self.length).value);
                without_phase(self.get(line, mirrored.min(place), 0))
                    .conjugate_if(mirrored.below(place))
            }
            (Form::Untangled, Some(root)) => {
                let near = without_phase(self.get(line, index.value, offset));
                let far =
                    without_phase(self.get(line, -index.value, self.length - offset)).conjugate();
                let root = turned(root, offset, 2 * self.length).conjugate();
                near + far + turned(minus(near, far) * root, 3, 4)
            }
            _ => self.get(line, index.value, offset),
        }
    }

    /// Turns what the butterflies gave into the sequence's numbers, and drops those that are surely beyond it.
    pub fn finish<'c>(self, line: Line<'c>, places: Places<'c>, numbers: &mut Vec<Number<'c>>) {
        numbers.truncate(crate::parts(self.length, places.stride) as usize);
        for (at, number) in (0..).zip(numbers) {
            if self.chirps {
                *number = number.conjugate() * self.chirp(places.first.plus(at * places.stride));
            }
            let [real, imaginary] = parts(*number);
            *number = complex(real, imaginary * line.sign);
        }
    }

    pub fn write<'c>(self, line: Line<'c>, places: Places<'c>, numbers: &[Number<'c>]) {
        let first = places.first;
        let end = if self.form == Form::Half {
            self.length / 2 + 1
        } else {
            self.length
        };
        for (offset, &number) in (0..end).step_by(places.stride as usize).zip(numbers) {
            let put = || match self.form {
                Form::Real => self.put(line, first.value, offset, number.real.into()),
                Form::Pairs => {
                    for (at, part) in (2 * offset..).zip(parts(number)) {
                        self.put(line, first.scaled(2).value, at, part.into());
                    }
                }
                _ => self.put(line, first.value, offset, number),
            };
            if first.most + offset < end {
                put();
            } else {
                line.sign.code.when(first.value.below(end - offset), put);
            }
        }
    }

    /// The place whose number is tangled with the one here.
    pub fn partner(self, place: Bounded<'_>) -> Value<'_> {
        place
            .value
            .above(0)
            .select(place.taken_from(self.length).value, 0)
    }

    /// Writes two numbers of a real sequence's spectrum, from the tangled ones at a place and at its partner.
    pub fn untangle<'c>(self, line: Line<'c>, place: Bounded<'c>, [near, far]: [Number<'c>; 2]) {
        let [near, far] = [near, far.conjugate()].map(|number| number.map(|part| part * 0.5));
        let even = near + far;
        let odd = turned(
            minus(near, far) * place.root(2 * self.length, self.kind()),
            1,
            4,
        );
        self.put(line, place.value, 0, even + odd);
        self.put(
            line,
            -place.value,
            self.length,
            minus(even, odd).conjugate(),
        );
    }
}
