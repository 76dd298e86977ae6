//! The runtime's many kinds of copy, as the driver's one description of a box.

use crate::entry::{self, PER_THREAD};
use crate::formats::{describe, texel_bytes};
use crate::prelude::*;
use crate::registry;

const HOST: CUmemorytype = CUmemorytype::CU_MEMORYTYPE_HOST;
const DEVICE: CUmemorytype = CUmemorytype::CU_MEMORYTYPE_DEVICE;
const ARRAY: CUmemorytype = CUmemorytype::CU_MEMORYTYPE_ARRAY;
const UNIFIED: CUmemorytype = CUmemorytype::CU_MEMORYTYPE_UNIFIED;

/// Where a copy starts or ends. Along x, its position counts bytes.
#[derive(Clone, Copy, Default)]
pub struct End {
    array: CUarray,
    memory: cudaPitchedPtr,
    at: [usize; 3],
}

impl End {
    pub fn rows(start: *const c_void, pitch: usize) -> Self {
        let memory = cudaPitchedPtr {
            ptr: start.cast_mut(),
            pitch,
            ..Default::default()
        };
        Self {
            memory,
            ..Self::default()
        }
    }

    pub fn array(array: CUarray, x: usize, y: usize) -> Result<Self> {
        let end = Self {
            array,
            at: [x, y, 0],
            ..Self::default()
        };
        end.is_array().then_some(end).ok_or(CUerror::INVALID_HANDLE)
    }

    fn is_array(&self) -> bool {
        !self.array.0.is_null()
    }

    /// Its kind for the driver, given the one that the copy's direction says.
    fn kind(&self, said: CUmemorytype, width: usize) -> Result<CUmemorytype> {
        match self.is_array() {
            true if said == HOST => Err(wrong_direction()),
            true => Ok(ARRAY),
            false if width > self.memory.pitch => Err(code(cudaError::cudaErrorInvalidPitchValue)),
            false => Ok(said),
        }
    }
}

fn wrong_direction() -> CUerror {
    code(cudaError::cudaErrorInvalidMemcpyDirection)
}

/// The kinds of the source and the target.
fn direction(kind: cudaMemcpyKind) -> Result<[CUmemorytype; 2]> {
    match kind {
        cudaMemcpyKind::cudaMemcpyHostToHost => Ok([HOST, HOST]),
        cudaMemcpyKind::cudaMemcpyHostToDevice => Ok([HOST, DEVICE]),
        cudaMemcpyKind::cudaMemcpyDeviceToHost => Ok([DEVICE, HOST]),
        cudaMemcpyKind::cudaMemcpyDeviceToDevice => Ok([DEVICE, DEVICE]),
        cudaMemcpyKind::cudaMemcpyDefault => Ok([UNIFIED, UNIFIED]),
        _ => Err(wrong_direction()),
    }
}

/// The size is in bytes, rows and slices.
pub fn of_box(
    to: End,
    from: End,
    [width, height, depth]: [usize; 3],
    kind: cudaMemcpyKind,
) -> Result<CUDA_MEMCPY3D> {
    let [source, target] = direction(kind)?;
    let rows = |end: &End| {
        if depth > 1 || end.at[2] > 0 {
            end.memory.ysize
        } else {
            end.memory.ysize.max(end.at[1].saturating_add(height))
        }
    };
    Ok(CUDA_MEMCPY3D {
        srcXInBytes: from.at[0],
        srcY: from.at[1],
        srcZ: from.at[2],
        srcMemoryType: from.kind(source, width)?,
        srcHost: from.memory.ptr,
        srcDevice: from.memory.ptr as _,
        srcArray: from.array,
        srcPitch: from.memory.pitch,
        srcHeight: rows(&from),
        dstXInBytes: to.at[0],
        dstY: to.at[1],
        dstZ: to.at[2],
        dstMemoryType: to.kind(target, width)?,
        dstHost: to.memory.ptr,
        dstDevice: to.memory.ptr as _,
        dstArray: to.array,
        dstPitch: to.memory.pitch,
        dstHeight: rows(&to),
        WidthInBytes: width,
        Height: height,
        Depth: depth,
        ..Default::default()
    })
}

pub fn of_line(
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
    kind: cudaMemcpyKind,
) -> Result<CUDA_MEMCPY3D> {
    of_box(
        End::rows(to, bytes),
        End::rows(from, bytes),
        [bytes, 1, 1],
        kind,
    )
}

/// The bytes that the runtime counts as one along x: an array's texel, or else a byte.
fn unit(array: CUarray) -> Result<Option<usize>> {
    (!array.0.is_null()).then(|| texel_bytes(array)).transpose()
}

pub fn of_parameters(given: &cudaMemcpy3DParms) -> Result<CUDA_MEMCPY3D> {
    let end = |array: CUarray, memory: cudaPitchedPtr, at: cudaPos| {
        valid(array.0.is_null() != memory.ptr.is_null())?;
        let unit = unit(array)?;
        Ok((
            End {
                array,
                memory,
                at: [at.x.saturating_mul(unit.unwrap_or(1)), at.y, at.z],
            },
            unit,
        ))
    };
    let (from, source) = end(given.srcArray, given.srcPtr, given.srcPos)?;
    let (to, target) = end(given.dstArray, given.dstPtr, given.dstPos)?;
    valid(
        source
            .zip(target)
            .is_none_or(|(source, target)| source == target),
    )?;
    let cudaExtent {
        width,
        height,
        depth,
    } = given.extent;
    of_box(
        to,
        from,
        [
            width.saturating_mul(source.or(target).unwrap_or(1)),
            height,
            depth,
        ],
        given.kind,
    )
}

/// The way back from [`of_parameters`].
pub fn parameters_of(copy: &CUDA_MEMCPY3D) -> Result<cudaMemcpy3DParms> {
    let end = |kind, array, host: *const c_void, device, [pitch, ysize]: [usize; 2]| match kind {
        ARRAY => (array, cudaPitchedPtr::default()),
        _ => {
            let ptr = if kind == HOST {
                host.cast_mut()
            } else {
                device as *mut c_void
            };
            (
                CUarray::default(),
                cudaPitchedPtr {
                    ptr,
                    pitch,
                    xsize: pitch,
                    ysize,
                },
            )
        }
    };
    let (srcArray, srcPtr) = end(
        copy.srcMemoryType,
        copy.srcArray,
        copy.srcHost,
        copy.srcDevice,
        [copy.srcPitch, copy.srcHeight],
    );
    let (dstArray, dstPtr) = end(
        copy.dstMemoryType,
        copy.dstArray,
        copy.dstHost,
        copy.dstDevice,
        [copy.dstPitch, copy.dstHeight],
    );
    let (source, target) = (unit(srcArray)?, unit(dstArray)?);
    let ends =
        [copy.srcMemoryType, copy.dstMemoryType].map(|it| if it == ARRAY { DEVICE } else { it });
    let kind = (0..4)
        .map(cudaMemcpyKind)
        .find(|&kind| direction(kind) == Ok(ends));
    Ok(cudaMemcpy3DParms {
        srcArray,
        srcPos: cudaPos {
            x: copy.srcXInBytes / source.unwrap_or(1),
            y: copy.srcY,
            z: copy.srcZ,
        },
        srcPtr,
        dstArray,
        dstPos: cudaPos {
            x: copy.dstXInBytes / target.unwrap_or(1),
            y: copy.dstY,
            z: copy.dstZ,
        },
        dstPtr,
        extent: cudaExtent {
            width: copy.WidthInBytes / source.or(target).unwrap_or(1),
            height: copy.Height,
            depth: copy.Depth,
        },
        kind: kind.unwrap_or(cudaMemcpyKind::cudaMemcpyDefault),
    })
}

/// The address of some bytes of a variable, which is end 0 or 1 of a copy: its source or its target.
fn in_variable(
    symbol: *const c_void,
    offset: usize,
    bytes: usize,
    kind: cudaMemcpyKind,
    end: usize,
) -> Result<*mut c_void> {
    let (address, size) = registry::variable(symbol)?;
    valid(offset.checked_add(bytes).is_some_and(|last| last <= size))?;
    (direction(kind)?[end] != HOST)
        .then_some((address as usize + offset) as _)
        .ok_or_else(wrong_direction)
}

pub fn source_variable(
    symbol: *const c_void,
    offset: usize,
    bytes: usize,
    kind: cudaMemcpyKind,
) -> Result<*mut c_void> {
    in_variable(symbol, offset, bytes, kind, 0)
}

pub fn target_variable(
    symbol: *const c_void,
    offset: usize,
    bytes: usize,
    kind: cudaMemcpyKind,
) -> Result<*mut c_void> {
    in_variable(symbol, offset, bytes, kind, 1)
}

/// In the stream, or with none as a call that takes no stream.
pub unsafe fn run(copy: CUDA_MEMCPY3D, stream: Option<CUstream>) -> Result {
    let driver = ready()?;
    // SAFETY: the caller's promise.
    unsafe {
        match stream {
            _ if [copy.WidthInBytes, copy.Height, copy.Depth].contains(&0) => Ok(()),
            Some(stream) => driver.cuMemcpy3DAsync_v2(&copy, entry::stream(stream)),
            None if PER_THREAD.get() => driver.cuMemcpy3D_v2_ptds(&copy),
            None => driver.cuMemcpy3D_v2(&copy),
        }
    }
}

pub unsafe fn run_line(
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
    kind: cudaMemcpyKind,
    stream: Option<CUstream>,
) -> Result {
    let (driver, ends) = (ready()?, direction(kind)?);
    macro_rules! copy {
        ($waiting:ident, $per_thread:ident, $queued:ident) => {
            // SAFETY: the caller's promise.
            unsafe {
                match stream {
                    Some(stream) => {
                        driver.$queued(to as _, from as _, bytes, entry::stream(stream))
                    }
                    None if PER_THREAD.get() => driver.$per_thread(to as _, from as _, bytes),
                    None => driver.$waiting(to as _, from as _, bytes),
                }
            }
        };
    }
    match ends {
        _ if bytes == 0 => Ok(()),
        [HOST, DEVICE] => copy!(cuMemcpyHtoD_v2, cuMemcpyHtoD_v2_ptds, cuMemcpyHtoDAsync_v2),
        [DEVICE, HOST] => copy!(cuMemcpyDtoH_v2, cuMemcpyDtoH_v2_ptds, cuMemcpyDtoHAsync_v2),
        [DEVICE, DEVICE] => copy!(cuMemcpyDtoD_v2, cuMemcpyDtoD_v2_ptds, cuMemcpyDtoDAsync_v2),
        _ => copy!(cuMemcpy, cuMemcpy_ptds, cuMemcpyAsync),
    }
}

/// Copies bytes that may run on from one row of an array into the next.
pub unsafe fn run_wrapping(
    mut ends: [End; 2],
    mut bytes: usize,
    kind: cudaMemcpyKind,
    stream: Option<CUstream>,
) -> Result {
    let row = |end: &End| match end.is_array() {
        true => Ok(describe(end.array)?.Width * texel_bytes(end.array)?),
        false => Ok(usize::MAX),
    };
    let rows = [row(&ends[0])?, row(&ends[1])?];
    while bytes > 0 {
        let rest = |end: usize| rows[end].saturating_sub(ends[end].at[0]);
        let width = bytes.min(rest(0)).min(rest(1));
        valid(width > 0)?;
        // Whole rows go at once.
        let is_whole = rows.iter().all(|&row| row == width || row == usize::MAX);
        let height = if is_whole { bytes / width } else { 1 };
        ends.iter_mut().for_each(|end| end.memory.pitch = width);
        // SAFETY: the caller's promise.
        unsafe { run(of_box(ends[0], ends[1], [width, height, 1], kind)?, stream) }?;
        for (end, row) in ends.iter_mut().zip(rows) {
            let next = end.at[0] + width * height;
            match end.is_array() {
                true => end.at = [next % row, end.at[1] + next / row, 0],
                false => end.memory.ptr = end.memory.ptr.wrapping_byte_add(width * height),
            }
        }
        bytes -= width * height;
    }
    Ok(())
}
