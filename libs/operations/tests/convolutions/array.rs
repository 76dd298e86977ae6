//! A tensor with a random layout, on the device and on the host.

use crate::common::{check, encode, free, upload};
use fastrand::Rng;
use library_kernels::element::Real;
use library_kernels::tensor::Tensor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    ChannelsFirst,
    ChannelsLast,
    /// Any order, with gaps, at any address.
    Odd,
}

pub struct Array {
    pub tensor: Tensor,
    /// All its memory, in which it starts at `first`.
    numbers: Vec<f64>,
    first: i64,
    allocation: u64,
}

/// All indices of a tensor with up to five dimensions.
pub fn indices(sizes: [i64; 5]) -> impl Iterator<Item = [i64; 5]> {
    (0..sizes.iter().product()).map(move |mut number: i64| {
        sizes.map(|size| {
            let index = number % size;
            number /= size;
            index
        })
    })
}

impl Array {
    /// Its elements are small integers, or NaNs if it must not be read. All else in its memory is NaNs.
    pub fn new(
        rng: &mut Rng,
        element: Real,
        sizes: &[i64],
        layout: Layout,
        is_readable: bool,
    ) -> Self {
        let mut order = Vec::from_iter((0..sizes.len()).rev());
        match layout {
            Layout::ChannelsFirst => {}
            Layout::ChannelsLast => order[..sizes.len() - 1].rotate_right(1),
            Layout::Odd => rng.shuffle(&mut order),
        }
        let mut gap = || i64::from(layout == Layout::Odd) * rng.i64(-2..3).max(0);
        let (mut strides, mut room, first) = (vec![0; sizes.len()], 1, 16 + gap());
        for axis in order {
            strides[axis] = room + gap();
            room = strides[axis] * sizes[axis];
        }
        let mut array = Self {
            tensor: Tensor::new(0, element, sizes, &strides).unwrap(),
            numbers: vec![f64::NAN; (2 * first + room) as usize],
            first,
            allocation: 0,
        };
        for at in indices(array.sizes()).filter(|_| is_readable) {
            array.set(at, rng.i32(-2..=2).into());
        }
        array.allocation = upload(&array.bytes());
        array.tensor.address = array.allocation + (first * element.bytes()) as u64;
        array
    }

    pub fn sizes(&self) -> [i64; 5] {
        *self.tensor.sizes.first_chunk().unwrap()
    }

    fn bytes(&self) -> Vec<u8> {
        self.numbers
            .iter()
            .flat_map(|&it| encode(self.tensor.element, it))
            .collect()
    }

    /// A dimension of size 1 takes any index.
    fn place(&self, at: [i64; 5]) -> usize {
        let Tensor { sizes, strides, .. } = &self.tensor;
        (0..5).fold(self.first, |sum, axis| {
            sum + at[axis].min(sizes[axis] - 1) * strides[axis]
        }) as usize
    }

    pub fn get(&self, at: [i64; 5]) -> f64 {
        self.numbers[self.place(at)]
    }

    pub fn set(&mut self, at: [i64; 5], number: f64) {
        let place = self.place(at);
        self.numbers[place] = number;
    }

    /// Compares the device's memory with the host's, between the elements too.
    pub fn check(&self, case: &str) {
        check(
            self.allocation,
            &self.bytes(),
            self.tensor.element,
            0.0,
            case,
        );
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        free(self.allocation);
    }
}
