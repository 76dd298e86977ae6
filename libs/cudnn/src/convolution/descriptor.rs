//! The descriptor of a convolution, and the size of its output.

use crate::arguments::{List, Out, numbers, write_numbers};
use crate::descriptor::{Shared, descriptors};
use crate::filter::FilterDescriptor;
use crate::tensor::{TensorDescriptor, write_each};
use crate::types::*;
use crate::{Error, Result, require, support};
use library_kernels::convolution::Window;
use library_kernels::tensor::{MOST_DIMENSIONS, Tensor};

#[derive(Clone)]
pub struct ConvolutionDescriptor {
    windows: Vec<Window>,
    pub mode: cudnnConvolutionMode_t,
    pub computed: cudnnDataType_t,
    pub math: cudnnMathType_t,
    groups: i32,
    /// It is only for vectors of bytes, and so is just stored.
    reorder: cudnnReorderType_t,
}

impl Default for ConvolutionDescriptor {
    fn default() -> Self {
        Self {
            windows: Vec::new(),
            mode: cudnnConvolutionMode_t::CUDNN_CONVOLUTION,
            computed: cudnnDataType_t::CUDNN_DATA_FLOAT,
            math: cudnnMathType_t::CUDNN_DEFAULT_MATH,
            groups: 1,
            reorder: cudnnReorderType_t::CUDNN_DEFAULT_REORDER,
        }
    }
}

descriptors!(cudnnConvolutionDescriptor_t => ConvolutionDescriptor);

/// One for each dimension, from the paddings before and after, the strides and the dilations.
pub fn windows([before, after, strides, dilations]: [&[i64]; 4]) -> Result<Vec<Window>> {
    let is_from = |least, lists: [&[i64]; 2]| lists.concat().iter().all(|&it| it >= least);
    require(is_from(0, [before, after]), "a padding is negative")?;
    require(
        is_from(1, [strides, dilations]),
        "a stride or a dilation is not positive",
    )?;
    let window = |at: usize| Window {
        stride: strides[at],
        dilation: dilations[at],
        padding: [before[at], after[at]],
    };
    Ok((0..before.len()).map(window).collect())
}

pub fn first_windows(windows: &[Window]) -> Result<[Window; 3]> {
    support(
        windows.len() <= 3,
        "a convolution in more than 3 dimensions",
    )?;
    Ok(std::array::from_fn(|at| {
        windows.get(at).copied().unwrap_or_default()
    }))
}

impl ConvolutionDescriptor {
    pub fn first_windows(&self) -> Result<[Window; 3]> {
        first_windows(&self.windows)
    }

    pub fn check(&self, x: &Tensor, w: &Tensor) -> Result {
        require(
            x.rank == self.windows.len() + 2 && w.rank == x.rank,
            "a convolution and its tensors differ in their number of dimensions",
        )?;
        require(
            w.sizes[1].checked_mul(self.groups.into()) == Some(x.sizes[1]),
            "the image's channels are not the filter's times the groups",
        )
    }

    fn output_sizes(&self, x: TensorDescriptor, w: FilterDescriptor) -> Result<Vec<i64>> {
        let (x, w) = (x.layout()?, w.tensor.layout()?);
        self.check(&x, &w)?;
        let image = (2..).zip(&self.windows);
        let image = image.map(|(axis, window)| window.output_size(x.sizes[axis], w.sizes[axis]));
        let sizes = [Some(x.sizes[0]), Some(w.sizes[0])]
            .into_iter()
            .chain(image);
        Option::from_iter(sizes).ok_or(Error::invalid("the filter is larger than the padded image"))
    }

    fn list(&self, part: fn(&Window) -> i64) -> Vec<i64> {
        self.windows.iter().map(part).collect()
    }

    /// The paddings, strides and dilations.
    fn lists(&self) -> [Vec<i64>; 3] {
        [
            |it: &Window| it.padding[0],
            |it: &Window| it.stride,
            |it: &Window| it.dilation,
        ]
        .map(|it| self.list(it))
    }
}

type Place = Shared<cudnnConvolutionDescriptor_t>;

fn set_lists(
    place: Place,
    [paddings, strides, dilations]: [&[i64]; 3],
    mode: cudnnConvolutionMode_t,
    computed: cudnnDataType_t,
) -> Result {
    require(mode.0 <= 1, "the convolution's mode is invalid")?;
    computed.element()?;
    let windows = windows([paddings, paddings, strides, dilations])?;
    let mut it = place.lock();
    (it.windows, it.mode, it.computed) = (windows, mode, computed);
    Ok(())
}

pub fn set_2d(
    place: Place,
    padding_h: i64,
    padding_w: i64,
    stride_h: i64,
    stride_w: i64,
    dilation_h: i64,
    dilation_w: i64,
    mode: cudnnConvolutionMode_t,
    computed: cudnnDataType_t,
) -> Result {
    let lists = [
        [padding_h, padding_w],
        [stride_h, stride_w],
        [dilation_h, dilation_w],
    ];
    set_lists(place, lists.each_ref().map(|it| &it[..]), mode, computed)
}

pub fn set(
    place: Place,
    count: i32,
    paddings: List<i32>,
    strides: List<i32>,
    dilations: List<i32>,
    mode: cudnnConvolutionMode_t,
    computed: cudnnDataType_t,
) -> Result {
    let count = dimensions(count)?;
    let [paddings, strides, dilations] =
        [paddings, strides, dilations].map(|it| numbers(&it, count));
    set_lists(place, [&paddings?, &strides?, &dilations?], mode, computed)
}

fn dimensions(count: i32) -> Result<usize> {
    require(count >= 0, "the number of dimensions is negative")?;
    support(
        count as usize <= MOST_DIMENSIONS - 2,
        "a convolution in more than 6 dimensions",
    )?;
    Ok(count as usize)
}

pub fn get_2d(
    it: ConvolutionDescriptor,
    padding_h: Out<i32>,
    padding_w: Out<i32>,
    stride_h: Out<i32>,
    stride_w: Out<i32>,
    dilation_h: Out<i32>,
    dilation_w: Out<i32>,
    mode: Out<cudnnConvolutionMode_t>,
    computed: Out<cudnnDataType_t>,
) -> Result {
    let places = [
        [padding_h, padding_w],
        [stride_h, stride_w],
        [dilation_h, dilation_w],
    ];
    (places.into_iter().zip(it.lists()))
        .try_for_each(|(places, list)| write_each(places, &list))?;
    mode.set(it.mode)?;
    computed.set(it.computed)
}

pub fn get(
    it: ConvolutionDescriptor,
    room: i32,
    count: Out<i32>,
    paddings: List<i32>,
    strides: List<i32>,
    dilations: List<i32>,
    mode: Out<cudnnConvolutionMode_t>,
    computed: Out<cudnnDataType_t>,
) -> Result {
    let room = dimensions(room)?;
    for (place, list) in [paddings, strides, dilations].iter().zip(it.lists()) {
        write_numbers(place, room, &list)?;
    }
    count.set(it.windows.len() as i32)?;
    mode.set(it.mode)?;
    computed.set(it.computed)
}

pub fn set_math(place: Place, math: cudnnMathType_t) -> Result {
    require(
        math.0 <= cudnnMathType_t::CUDNN_FMA_MATH.0,
        "the math type is invalid",
    )?;
    place.lock().math = math;
    Ok(())
}

pub fn math(it: ConvolutionDescriptor, place: Out<cudnnMathType_t>) -> Result {
    place.set(it.math)
}

pub fn set_groups(place: Place, groups: i32) -> Result {
    require(groups > 0, "the number of groups is not positive")?;
    place.lock().groups = groups;
    Ok(())
}

pub fn groups(it: ConvolutionDescriptor, place: Out<i32>) -> Result {
    place.set(it.groups)
}

pub fn set_reorder(place: Place, reorder: cudnnReorderType_t) -> Result {
    require(reorder.0 <= 1, "the reorder type is invalid")?;
    place.lock().reorder = reorder;
    Ok(())
}

pub fn reorder(it: ConvolutionDescriptor, place: Out<cudnnReorderType_t>) -> Result {
    place.set(it.reorder)
}

pub fn output_2d(
    it: ConvolutionDescriptor,
    x: TensorDescriptor,
    filter: FilterDescriptor,
    n: Out<i32>,
    c: Out<i32>,
    h: Out<i32>,
    w: Out<i32>,
) -> Result {
    require(x.0.rank == 4, "the image does not have 4 dimensions")?;
    write_each([n, c, h, w], &it.output_sizes(x, filter)?)
}

pub fn output(
    it: ConvolutionDescriptor,
    x: TensorDescriptor,
    filter: FilterDescriptor,
    count: i32,
    sizes: List<i32>,
) -> Result {
    write_numbers(&sizes, count.max(0) as usize, &it.output_sizes(x, filter)?)
}
