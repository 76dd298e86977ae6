//! The loss of connectionist temporal classification. Both algorithms are the deterministic one.

use super::{alike, pick, pointer};
use crate::arguments::{Address, Cudnn, List, Out, numbers};
use crate::descriptor::{Shared, descriptors};
use crate::handle::Handle;
use crate::tensor::TensorDescriptor;
use crate::types::*;
use crate::{Result, require, support};
use library_kernels::element::Real;
use library_kernels::tensor::Tensor;
use library_operations::layers::Ctc;

#[derive(Clone, Copy, Default)]
pub struct CtcDescriptor {
    precision: u32,
    applies_softmax: bool,
    skips_the_rest: bool,
    most_labels: i32,
}

descriptors!(cudnnCTCLossDescriptor_t => CtcDescriptor);

/// Whether frames with no gradient are skipped. Two enumerations say so.
pub struct Skips(bool);

pub struct Algorithm;

c_edge::conversions! {
    for Cudnn;
    <> cudnnNanPropagation_t => Skips: |mode| Skips::named(mode.0);
    <> cudnnCTCGradMode_t => Skips: |mode| Skips::named(mode.0);
    <> cudnnCTCLossAlgo_t => Algorithm: |it| require(it.0 <= 1, "the algorithm is invalid").map(|()| Algorithm);
    <> *const i32 => Address: |pointer| Ok(Address(pointer as u64));
}

impl Skips {
    fn named(value: u32) -> Result<Self> {
        pick(value, [false, true], "the gradient's mode is invalid").map(Self)
    }
}

type Place = Shared<cudnnCTCLossDescriptor_t>;
type Normalisation = cudnnLossNormalizationMode_t;

pub fn set_precision(place: Place, precision: cudnnDataType_t) -> Result {
    set_modes(
        place,
        precision,
        Normalisation::CUDNN_LOSS_NORMALIZATION_NONE,
        Skips(false),
    )
}

pub fn set_modes(
    place: Place,
    precision: cudnnDataType_t,
    normalisation: Normalisation,
    skips: Skips,
) -> Result {
    set(place, precision, normalisation, skips, 0)
}

pub fn set(
    place: Place,
    precision: cudnnDataType_t,
    normalisation: Normalisation,
    skips: Skips,
    most_labels: i32,
) -> Result {
    precision.element()?;
    require(most_labels >= 0, "the greatest count of labels is negative")?;
    place.set(CtcDescriptor {
        precision: precision.0,
        applies_softmax: pick(
            normalisation.0,
            [false, true],
            "the normalisation is invalid",
        )?,
        skips_the_rest: skips.0,
        most_labels,
    })
}

pub fn get_precision(descriptor: CtcDescriptor, precision: Out<cudnnDataType_t>) -> Result {
    precision.set(cudnnDataType_t(descriptor.precision))
}

pub fn get_modes<Mode>(
    descriptor: CtcDescriptor,
    precision: Out<cudnnDataType_t>,
    normalisation: Out<Normalisation>,
    skips: Out<Mode>,
) -> Result {
    get_precision(descriptor, precision)?;
    normalisation.set(cudnnLossNormalizationMode_t(
        descriptor.applies_softmax.into(),
    ))?;
    skips.cast().set(u32::from(descriptor.skips_the_rest))
}

pub fn get<Mode>(
    descriptor: CtcDescriptor,
    precision: Out<cudnnDataType_t>,
    normalisation: Out<Normalisation>,
    skips: Out<Mode>,
    most_labels: Out<i32>,
) -> Result {
    get_modes(descriptor, precision, normalisation, skips)?;
    most_labels.set(descriptor.most_labels)
}

impl CtcDescriptor {
    fn on(self, scores: Tensor) -> Result<Ctc> {
        require(
            scores.sizes[3..].iter().all(|&it| it == 1),
            "the scores have more than three dimensions",
        )?;
        support(
            matches!(scores.element, Real::F32 | Real::F64),
            "a loss in this data type",
        )?;
        Ok(Ctc {
            scores: Tensor { rank: 3, ..scores },
            applies_softmax: self.applies_softmax,
            most_labels: self.most_labels.into(),
            zeroes_the_rest: !self.skips_the_rest,
        })
    }
}

/// Takes the greatest count of labels from the host's list, and gives their sum.
fn count_labels(ctc: &mut Ctc, counts: &List<i32>) -> Result<usize> {
    let counts = numbers(counts, ctc.scores.sizes[1] as usize)?;
    require(
        counts.iter().all(|&it| it >= 0),
        "a count of labels is negative",
    )?;
    ctc.most_labels = counts.iter().copied().max().unwrap_or(0);
    Ok(counts.iter().sum::<i64>() as usize)
}

/// The program need not want it.
fn gradient(
    ctc: &Ctc,
    descriptor: Option<TensorDescriptor>,
    address: Address,
) -> Result<Option<Tensor>> {
    let gradient = descriptor
        .filter(|_| address.0 != 0)
        .map(|it| it.at(address))
        .transpose()?;
    alike(&[ctc.scores, gradient.unwrap_or(ctc.scores)]).map(|()| gradient)
}

pub fn workspace_bytes(
    _: Handle,
    of_scores: TensorDescriptor,
    _of_gradient: Option<TensorDescriptor>,
    _labels: Address,
    label_counts: List<i32>,
    _frame_counts: Address,
    _: Algorithm,
    descriptor: CtcDescriptor,
    place: Out<usize>,
) -> Result {
    let mut ctc = descriptor.on(of_scores.layout()?)?;
    let words = count_labels(&mut ctc, &label_counts)? + 2 * ctc.scores.sizes[1] as usize;
    place.set(ctc.scratch_bytes().saturating_add(4 * words))
}

pub fn workspace_bytes_v8(
    _: Handle,
    _: Algorithm,
    descriptor: CtcDescriptor,
    of_scores: TensorDescriptor,
    _of_gradient: Option<TensorDescriptor>,
    place: Out<usize>,
) -> Result {
    place.set(descriptor.on(of_scores.layout()?)?.scratch_bytes())
}

/// The lists are in the host's memory.
pub fn loss(
    handle: Handle,
    of_scores: TensorDescriptor,
    scores: Address,
    labels: List<i32>,
    label_counts: List<i32>,
    frame_counts: List<i32>,
    costs: Address,
    of_gradient: Option<TensorDescriptor>,
    gradients: Address,
    _: Algorithm,
    descriptor: CtcDescriptor,
    workspace: Address,
    workspace_bytes: usize,
) -> Result {
    let mut ctc = descriptor.on(of_scores.at(scores)?)?;
    let (count, [frames, samples, classes, ..]) =
        (count_labels(&mut ctc, &label_counts)?, ctc.scores.sizes);
    let are_below = |list, count, end| {
        numbers(list, count).map(|all| all.iter().all(|it| (0..end).contains(it)))
    };
    require(are_below(&labels, count, classes)?, "a label is no class")?;
    require(
        are_below(&frame_counts, samples as usize, frames + 1)?,
        "a sample has too many frames",
    )?;
    let (costs, gradient) = (pointer(costs)?, gradient(&ctc, of_gradient, gradients)?);

    // A copy from pinned memory would read the program's lists after the call.
    let of_samples = size_of::<i32>() * samples as usize;
    let all = [
        label_counts.bytes(of_samples)?,
        frame_counts.bytes(of_samples)?,
        labels.bytes(size_of::<i32>() * count)?,
    ]
    .concat();
    let queue = handle.queue(workspace, workspace_bytes)?;
    let copy = queue.device_copy(all.as_ptr() as u64, all.len())?;
    let lists = [2, 0, 1].map(|at| copy.address + at * of_samples as u64);
    Ok(queue.ctc_loss(&ctc, lists, costs, gradient)?)
}

/// The lists are in the device's memory.
pub fn loss_v8(
    handle: Handle,
    _: Algorithm,
    descriptor: CtcDescriptor,
    of_scores: TensorDescriptor,
    scores: Address,
    labels: Address,
    label_counts: Address,
    frame_counts: Address,
    costs: Address,
    of_gradient: Option<TensorDescriptor>,
    gradients: Address,
    workspace_bytes: usize,
    workspace: Address,
) -> Result {
    let ctc = descriptor.on(of_scores.at(scores)?)?;
    let lists = [labels.0, pointer(label_counts)?, pointer(frame_counts)?];
    let (costs, gradient) = (pointer(costs)?, gradient(&ctc, of_gradient, gradients)?);
    Ok(handle
        .queue(workspace, workspace_bytes)?
        .ctc_loss(&ctc, lists, costs, gradient)?)
}
