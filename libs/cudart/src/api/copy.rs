use crate::context::live_primary;
use crate::entry;
use crate::prelude::*;
use crate::transfer::{
    End, of_box, of_parameters, run, run_line, run_wrapping, source_variable, target_variable,
};

type Kind = cudaMemcpyKind;
type Target = *mut c_void;
type Source = *const c_void;

/// Defines a copy, and its twin that takes a stream.
macro_rules! copies {
    ($(fn $waiting:ident $(and $queued:ident)? ($($parameters:tt)*) $stream:ident => $body:expr;)*) => {
        $(copies!(@both $waiting [$($queued)?] ($($parameters)*) $stream $body);)*
    };
    (@both $waiting:ident [] ($($name:ident: $type:ty),*) $stream:ident $body:expr) => {
        pub unsafe fn $waiting($($name: $type),*) -> Result {
            let $stream = None;
            $body
        }
    };
    (@both $waiting:ident [$queued:ident] ($($name:ident: $type:ty),*) $stream:ident $body:expr) => {
        copies!(@both $waiting [] ($($name: $type),*) $stream $body);

        pub unsafe fn $queued($($name: $type,)* stream: CUstream) -> Result {
            let $stream = Some(stream);
            $body
        }
    };
}

copies! {
    fn cudaMemcpy and cudaMemcpyAsync(to: Target, from: Source, bytes: usize, kind: Kind)
        stream => run_line(to, from, bytes, kind, stream);
    fn cudaMemcpyToSymbol and cudaMemcpyToSymbolAsync(to: Source, from: Source, bytes: usize, offset: usize, kind: Kind)
        stream => run_line(target_variable(to, offset, bytes, kind)?, from, bytes, kind, stream);
    fn cudaMemcpyFromSymbol and cudaMemcpyFromSymbolAsync(to: Target, from: Source, bytes: usize, offset: usize, kind: Kind)
        stream => run_line(to, source_variable(from, offset, bytes, kind)?, bytes, kind, stream);
    fn cudaMemcpyPeer and cudaMemcpyPeerAsync(to: Target, to_device: i32, from: Source, from_device: i32, bytes: usize)
        stream => between([to_device, from_device], to, from, bytes, stream);

    fn cudaMemcpy2D and cudaMemcpy2DAsync(
        to: Target, to_pitch: usize, from: Source, pitch: usize, width: usize, height: usize, kind: Kind
    ) stream => run(of_box(End::rows(to, to_pitch), End::rows(from, pitch), [width, height, 1], kind)?, stream);
    fn cudaMemcpy2DToArray and cudaMemcpy2DToArrayAsync(
        to: CUarray, x: usize, y: usize, from: Source, pitch: usize, width: usize, height: usize, kind: Kind
    ) stream => run(of_box(End::array(to, x, y)?, End::rows(from, pitch), [width, height, 1], kind)?, stream);
    fn cudaMemcpy2DFromArray and cudaMemcpy2DFromArrayAsync(
        to: Target, pitch: usize, from: CUarray, x: usize, y: usize, width: usize, height: usize, kind: Kind
    ) stream => run(of_box(End::rows(to, pitch), End::array(from, x, y)?, [width, height, 1], kind)?, stream);
    fn cudaMemcpy2DArrayToArray(
        to: CUarray, to_x: usize, to_y: usize, from: CUarray, x: usize, y: usize, width: usize, height: usize, kind: Kind
    ) stream => run(of_box(End::array(to, to_x, to_y)?, End::array(from, x, y)?, [width, height, 1], kind)?, stream);

    fn cudaMemcpyToArray and cudaMemcpyToArrayAsync(to: CUarray, x: usize, y: usize, from: Source, bytes: usize, kind: Kind)
        stream => run_wrapping([End::array(to, x, y)?, End::rows(from, bytes)], bytes, kind, stream);
    fn cudaMemcpyFromArray and cudaMemcpyFromArrayAsync(to: Target, from: CUarray, x: usize, y: usize, bytes: usize, kind: Kind)
        stream => run_wrapping([End::rows(to, bytes), End::array(from, x, y)?], bytes, kind, stream);
    fn cudaMemcpyArrayToArray(to: CUarray, to_x: usize, to_y: usize, from: CUarray, x: usize, y: usize, bytes: usize, kind: Kind)
        stream => run_wrapping([End::array(to, to_x, to_y)?, End::array(from, x, y)?], bytes, kind, stream);

    fn cudaMemcpy3D and cudaMemcpy3DAsync(given: *const cudaMemcpy3DParms)
        stream => run(of_parameters(&read(given)?)?, stream);
    fn cudaMemcpy3DPeer and cudaMemcpy3DPeerAsync(given: *const cudaMemcpy3DPeerParms)
        stream => run(of_parameters(&without_devices(&read(given)?)?)?, stream);
}

unsafe fn between(
    devices: [i32; 2],
    to: Target,
    from: Source,
    bytes: usize,
    stream: Option<CUstream>,
) -> Result {
    let (driver, target, source) = (
        ready()?,
        live_primary(devices[0])?,
        live_primary(devices[1])?,
    );
    match stream.map(entry::stream) {
        _ if bytes == 0 => Ok(()),
        Some(stream) => driver.cuMemcpyPeerAsync(to as _, target, from as _, source, bytes, stream),
        None => driver.cuMemcpyPeer(to as _, target, from as _, source, bytes),
    }
}

/// An address says which device it is on.
fn without_devices(given: &cudaMemcpy3DPeerParms) -> Result<cudaMemcpy3DParms> {
    live_primary(given.srcDevice).and(live_primary(given.dstDevice))?;
    let cudaMemcpy3DPeerParms {
        srcArray,
        srcPos,
        srcPtr,
        dstArray,
        dstPos,
        dstPtr,
        extent,
        ..
    } = *given;
    let kind = Kind::cudaMemcpyDeviceToDevice;
    Ok(cudaMemcpy3DParms {
        srcArray,
        srcPos,
        srcPtr,
        dstArray,
        dstPos,
        dstPtr,
        extent,
        kind,
    })
}
