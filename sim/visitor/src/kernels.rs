use crate::named;
use anyhow::{Result, ensure};
use cuda_client::{Driver, answer};
use cuda_types::{CUerror, CUfunction, CUjitInputType, CUmodule, CUstream, CUstreamCaptureMode};
use std::ptr::{null, null_mut};

const MOST_PARAMETER_BYTES: usize = 32 << 10;
/// For a kernel that refuses the block that was asked for.
const OTHER_WIDTHS: [u32; 8] = [128, 64, 32, 96, 192, 512, 1024, 1];

/// A kernel that is refused doesn't stop the others.
pub fn launch_all(driver: &Driver, file: &[u8], block: [u32; 2]) -> Result<()> {
    let mut failed = 0;
    for images in ptx_image::programs_in_file(file) {
        if !images.iter().any(|image| ptx_image::has_ptx(image)) {
            continue;
        }
        let mut all = kernels(driver, load(driver, &images)?)?;
        for index in 0..all.len() {
            // SAFETY: it takes no arguments.
            let wait = || unsafe { driver.cuCtxSynchronize() };
            let result = match launch(driver, all[index], block, CUstream::default()) {
                Err(CUerror::NOT_SUPPORTED) => launch_in_graph(driver, all[index], block),
                result => result,
            };
            match result.and_then(|()| wait()) {
                // The driver has read which children a kernel wants, and no GPU has written that.
                Err(CUerror::INVALID_PC) => {
                    // SAFETY: it takes only a number.
                    named("a reset", unsafe { driver.cuDevicePrimaryCtxReset_v2(0) })?;
                    crate::enter_context(driver)?;
                    all = kernels(driver, load(driver, &images)?)?;
                }
                result => failed += usize::from(result.is_err()),
            }
        }
    }
    println!("failed={failed}");
    Ok(())
}

fn load(driver: &Driver, images: &[&[u8]]) -> Result<CUmodule> {
    let mut images = Vec::from_iter(images.iter().map(|image| [image, &[0][..]].concat()));
    // SAFETY: each image is whole and ends in a NUL, and the linker's output lasts as long as the linker.
    unsafe {
        let mut linked = images[0].as_mut_ptr().cast();
        if images.len() > 1 {
            let made = answer(|linker| driver.cuLinkCreate_v2(0, null_mut(), null_mut(), linker));
            let linker = named("cuLinkCreate", made)?;
            for image in &mut images {
                let (kind, data) = (CUjitInputType::CU_JIT_INPUT_FATBINARY, image.as_mut_ptr());
                let (bytes, options) = (image.len(), null_mut());
                let added = driver.cuLinkAddData_v2(
                    linker,
                    kind,
                    data.cast(),
                    bytes,
                    null(),
                    0,
                    options,
                    null_mut(),
                );
                named("cuLinkAddData", added)?;
            }
            let done = driver.cuLinkComplete(linker, &raw mut linked, &mut 0);
            named("cuLinkComplete", done)?;
        }
        let module = answer(|module| driver.cuModuleLoadData(module, linked));
        named("cuModuleLoadData", module)
    }
}

fn kernels(driver: &Driver, module: CUmodule) -> Result<Vec<CUfunction>> {
    // SAFETY: the list has room for all kernels.
    unsafe {
        let count = answer(|count| driver.cuModuleGetFunctionCount(count, module));
        let count = named("cuModuleGetFunctionCount", count)?;
        let mut all = vec![CUfunction::default(); count as usize];
        let listed = driver.cuModuleEnumerateFunctions(all.as_mut_ptr(), count, module);
        ensure!(count == 0 || listed.is_ok(), "cannot list the kernels");
        Ok(all)
    }
}

fn launch(
    driver: &Driver,
    kernel: CUfunction,
    block: [u32; 2],
    stream: CUstream,
) -> cuda_client::Result {
    let zeros = vec![0_u8; MOST_PARAMETER_BYTES];
    let parameters = vec![zeros.as_ptr().cast(); MOST_PARAMETER_BYTES];
    let blocks = [block].into_iter().chain(OTHER_WIDTHS.map(|it| [it, 1]));
    // SAFETY: there are zeros for any list of parameters, and the kernel won't run.
    let mut results =
        blocks.map(|block| unsafe { driver.launch(kernel, [1; 3], block, stream, &parameters) });
    let misfit = Err(CUerror::INVALID_VALUE);
    results.find(|result| *result != misfit).unwrap_or(misfit)
}

/// For a kernel that launches graphs.
fn launch_in_graph(driver: &Driver, kernel: CUfunction, block: [u32; 2]) -> cuda_client::Result {
    let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: each call gets handles, which the driver checks, or a place for its answer.
    unsafe {
        let stream = answer(|stream| driver.cuStreamCreate(stream, 0))?;
        driver.cuStreamBeginCapture_v2(stream, mode)?;
        let launched = launch(driver, kernel, block, stream);
        let graph = answer(|graph| driver.cuStreamEndCapture(stream, graph))?;
        let ready = answer(|ready| driver.cuGraphInstantiateWithFlags(ready, graph, 0))?;
        launched.and(driver.cuGraphLaunch(ready, stream))
    }
}
