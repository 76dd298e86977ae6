//! Batches of copies. All are checked before any is queued.

use crate::prelude::*;
use CUmemcpySrcAccessOrder as Order;
use zluda_core::operation::{Copy, Endpoint, Storage};
use zluda_core::texture::Array;

/// Which of several settings holds for an item, given the first item of each.
pub(super) fn setting_for(starts: &[usize], item: usize) -> usize {
    starts.partition_point(|&start| start <= item) - 1
}

pub(super) fn read_starts(
    starts: &List<usize>,
    settings: usize,
    items: usize,
) -> Result<Vec<usize>> {
    valid((1..=items).contains(&settings))?;
    let starts = starts.map(settings, Ok)?;
    valid(starts[0] == 0 && starts.is_sorted_by(|a, b| a < b) && starts[settings - 1] < items)
        .map(|()| starts)
}

/// The only flag is a hint.
fn check_flags(flags: u32) -> Result {
    valid(flags <= CUmemcpyFlags::CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE.0)
}

fn submit(
    count: usize,
    failed: &Maybe<usize>,
    stream: &Stream,
    read: impl Fn(usize) -> Result<(Copy, Order)>,
) -> Result {
    failed.set(usize::MAX)?;
    valid(count > 0 && !stream.is_legacy())?;
    let checked = |index| {
        let (copy, order) = read(index)?;
        valid((1..=Order::CU_MEMCPY_SRC_ACCESS_ORDER_ANY.0).contains(&order.0))?;
        copy.check().map(|()| (copy, order))
    };
    let copies =
        (0..count).map(|index| checked(index).or_else(|error| failed.set(index).and(Err(error))));
    let copies: Vec<_> = copies.collect::<Result<_>>()?;
    copies
        .into_iter()
        .try_for_each(|(copy, order)| match order {
            Order::CU_MEMCPY_SRC_ACCESS_ORDER_STREAM => copy.submit_reading_in_order(stream),
            Order::CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL => copy.submit_reading_now(stream),
            _ => copy.submit(stream),
        })
}

pub fn copy_batch_async(
    to: List<u64>,
    from: List<u64>,
    sizes: List<usize>,
    count: usize,
    settings: List<CUmemcpyAttributes>,
    starts: List<usize>,
    setting_count: usize,
    failed: Maybe<usize>,
    stream: Arc<Stream>,
) -> Result {
    let starts = read_starts(&starts, setting_count, count)?;
    submit(count, &failed, &stream, |index| {
        let setting = settings.get(setting_for(&starts, index))?;
        linear(to.get(index)?, from.get(index)?, sizes.get(index)?, setting)
    })
}

fn linear(to: u64, from: u64, bytes: usize, setting: CUmemcpyAttributes) -> Result<(Copy, Order)> {
    check_flags(setting.flags)?;
    let [to, from] = [to, from].map(|address| Storage::Unified(address).at(0));
    Ok((Copy::linear(to, from, bytes as u64), setting.srcAccessOrder))
}

pub fn copy_with_attributes_async(
    to: u64,
    from: u64,
    bytes: usize,
    setting: List<CUmemcpyAttributes>,
    stream: Arc<Stream>,
) -> Result {
    submit(1, &Maybe::NONE, &stream, |_| {
        linear(to, from, bytes, setting.get(0)?)
    })
}

pub fn copy_3d_with_attributes_async(
    operation: List<CUDA_MEMCPY3D_BATCH_OP>,
    flags: u64,
    stream: Arc<Stream>,
) -> Result {
    copy_3d_batch_async_v2(1, operation, flags, stream)
}

pub fn copy_batch_async_v2(
    to: List<u64>,
    from: List<u64>,
    sizes: List<usize>,
    count: usize,
    settings: List<CUmemcpyAttributes>,
    starts: List<usize>,
    setting_count: usize,
    stream: Arc<Stream>,
) -> Result {
    copy_batch_async(
        to,
        from,
        sizes,
        count,
        settings,
        starts,
        setting_count,
        Maybe::NONE,
        stream,
    )
}

/// The endpoint in elements, and the size of one if it is an array.
fn operand(operand: CUmemcpy3DOperand, extent: CUextent3D) -> Result<(Endpoint, Option<u64>)> {
    // SAFETY: both members hold only numbers.
    let (pointer, place) = unsafe { (operand.op.ptr, operand.op.array) };
    match operand.type_ {
        CUmemcpy3DOperandType::CU_MEMCPY_OPERAND_TYPE_POINTER => {
            let or = |given: usize, tight: usize| if given == 0 { tight } else { given } as u64;
            let (row_pitch, rows) = (
                or(pointer.rowLength, extent.width),
                or(pointer.layerHeight, extent.height),
            );
            Ok((
                Endpoint {
                    row_pitch,
                    rows,
                    ..Storage::Unified(pointer.ptr).at(0)
                },
                None,
            ))
        }
        CUmemcpy3DOperandType::CU_MEMCPY_OPERAND_TYPE_ARRAY => {
            let array = Array::find(place.array.raw())?;
            let (element, origin) = (
                array.format.texel_bytes(),
                [place.offset.x, place.offset.y, place.offset.z],
            );
            Ok((
                Endpoint {
                    origin: origin.map(|at| at as u64),
                    ..Storage::Array(array).at(0)
                },
                Some(element),
            ))
        }
        _ => Err(Error::INVALID_VALUE),
    }
}

pub fn copy_3d_batch_async(
    count: usize,
    operations: List<CUDA_MEMCPY3D_BATCH_OP>,
    failed: Maybe<usize>,
    flags: u64,
    stream: Arc<Stream>,
) -> Result {
    valid(flags == 0)?;
    submit(count, &failed, &stream, |index| {
        let CUDA_MEMCPY3D_BATCH_OP {
            src,
            dst,
            extent,
            srcAccessOrder: order,
            flags,
        } = operations.get(index)?;
        check_flags(flags)?;
        let ((from, from_element), (to, to_element)) =
            (operand(src, extent)?, operand(dst, extent)?);
        let element = from_element.or(to_element).unwrap_or(1);
        valid(to_element.is_none_or(|bytes| bytes == element))?;
        let mut copy = Copy {
            from,
            to,
            extent: [extent.width, extent.height, extent.depth].map(|side| side as u64),
        };
        for count in [
            &mut copy.extent[0],
            &mut copy.from.origin[0],
            &mut copy.from.row_pitch,
            &mut copy.to.origin[0],
            &mut copy.to.row_pitch,
        ] {
            *count = count.saturating_mul(element);
        }
        Ok((copy, order))
    })
}

pub fn copy_3d_batch_async_v2(
    count: usize,
    operations: List<CUDA_MEMCPY3D_BATCH_OP>,
    flags: u64,
    stream: Arc<Stream>,
) -> Result {
    copy_3d_batch_async(count, operations, Maybe::NONE, flags, stream)
}
