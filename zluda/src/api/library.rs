use super::module::give_variable;
use crate::prelude::*;
use crate::{image, jit_options};
use zluda_core::module::Library;

/// The image is read at once, so neither option matters. `last` is the highest that the call takes.
fn check_options(options: &List<CUlibraryOption>, count: u32, last: CUlibraryOption) -> Result {
    options
        .map(count as usize, |option| valid(option.0 <= last.0))
        .map(drop)
}

pub fn load_data(
    library: Out<CUlibrary>,
    image: List<c_void>,
    jit: List<CUjit_option>,
    jit_values: List<*mut c_void>,
    jit_count: u32,
    options: List<CUlibraryOption>,
    _: List<*mut c_void>,
    count: u32,
) -> Result {
    check_options(
        &options,
        count,
        CUlibraryOption::CU_LIBRARY_BINARY_IS_PRESERVED,
    )?;
    library.give(&Library::load(jit_options::with_log(
        jit_count,
        &jit,
        &jit_values,
        |log| image::code(&image, log),
    )?)?)
}

pub fn load_from_file(
    library: Out<CUlibrary>,
    path: Text,
    jit: List<CUjit_option>,
    jit_values: List<*mut c_void>,
    jit_count: u32,
    options: List<CUlibraryOption>,
    _: List<*mut c_void>,
    count: u32,
) -> Result {
    check_options(
        &options,
        count,
        CUlibraryOption::CU_LIBRARY_HOST_UNIVERSAL_FUNCTION_AND_DATA_TABLE,
    )?;
    library.give(&Library::load(jit_options::with_log(
        jit_count,
        &jit,
        &jit_values,
        |log| image::code_in_file(&path, log),
    )?)?)
}

pub fn unload(library: Arc<Library>) -> Result {
    library.unload()
}

pub fn get_kernel(kernel: Out<CUkernel>, library: Arc<Library>, name: Text) -> Result {
    kernel.give(&library.kernel(&name.get())?)
}

pub fn get_kernel_count(count: Out<u32>, library: Arc<Library>) -> Result {
    count.set(library.code.kernel_count()? as u32)
}

pub fn enumerate_kernels(kernels: List<CUkernel>, capacity: u32, library: Arc<Library>) -> Result {
    valid(!kernels.is_null())?;
    let count = library.code.kernel_count()?.min(capacity as usize);
    (0..count).try_for_each(|index| kernels.set(index, CUkernel::of(&*library.kernel_at(index)?)))
}

pub fn get_module(module: Out<CUmodule>, library: Arc<Library>) -> Result {
    module.give(&library.module(&Context::current()?)?)
}

pub fn get_global(
    address: Maybe<u64>,
    bytes: Maybe<usize>,
    Given(library): Given<Library>,
    name: Text,
) -> Result {
    give_variable(address, bytes, || {
        library.module(&Context::current()?)?.global(&name.get())
    })
}

pub fn get_managed(
    address: Maybe<u64>,
    bytes: Maybe<usize>,
    Given(library): Given<Library>,
    name: Text,
) -> Result {
    give_variable(address, bytes, || library.managed(&name.get()))
}
