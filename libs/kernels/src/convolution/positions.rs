//! Tells padding in four instructions, in any number of dimensions.
//!
//! A position in the image is one word, with a field for each dimension. The top bit of a field is set from 0 up,
//! and after the bounds are subtracted, from the bound up.

use super::Correlation;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Positions {
    /// Where all indices are 0.
    pub origin: u32,
    pub(super) bounds: u32,
    pub(super) top_bits: u32,
    widths: [u32; 3],
}

impl Positions {
    /// Unless they need more than a word.
    pub fn of(it: &Correlation) -> Option<Self> {
        let widths = std::array::from_fn(|dimension| {
            let ([first, last], bound) = (it.span(dimension), it.bounds[dimension]);
            let room = (bound - first).max(last + 1).max(bound) as u64;
            if [first, last, bound] == [0, 0, 1] {
                0
            } else {
                room.next_power_of_two().ilog2() + 1
            }
        });
        (widths.iter().sum::<u32>() <= u32::BITS).then(|| {
            let blank = Self {
                origin: 0,
                bounds: 0,
                top_bits: 0,
                widths,
            };
            let top_bits = blank.step(widths.map(|width| (1 << width) / 2));
            Self {
                origin: blank.step(it.origin).wrapping_add(top_bits),
                bounds: blank.step(it.bounds),
                top_bits,
                widths,
            }
        })
    }

    /// What these moves add to a position.
    pub fn step(&self, moves: [i64; 3]) -> u32 {
        let fields = self.widths.into_iter().zip(moves).filter(|it| it.0 > 0);
        fields.fold(0, |word, (width, moved)| (word << width) + moved) as u32
    }

    #[inline(always)]
    pub fn is_inside(&self, position: u32) -> bool {
        !(position ^ position.wrapping_sub(self.bounds)) & self.top_bits == 0
    }
}
