use crate::prelude::*;
use crate::{image, jit_options};
use zluda_core::module::{Code, JitLog, Module, SurfaceReference, TextureReference};
use zluda_core::settings::SETTINGS;

pub const NO_LOG: fn(&str) = |_| {};

fn load_code(
    module: Out<CUmodule>,
    log: &JitLog,
    read: impl FnOnce() -> Result<Arc<Code>>,
) -> Result {
    let (context, code) = (Context::current()?, read()?);
    code.check(log)?;
    module.give(&Module::load(context, code)?)
}

pub fn load(module: Out<CUmodule>, path: Text) -> Result {
    load_code(module, &NO_LOG, || image::code_in_file(&path, &NO_LOG))
}

pub fn load_data(module: Out<CUmodule>, image: List<c_void>) -> Result {
    load_code(module, &NO_LOG, || image::code(&image, &NO_LOG))
}

pub fn load_data_ex(
    module: Out<CUmodule>,
    image: List<c_void>,
    count: u32,
    options: List<CUjit_option>,
    values: List<*mut c_void>,
) -> Result {
    jit_options::with_log(count, &options, &values, |log| {
        load_code(module, log, || image::code(&image, log))
    })
}

pub fn unload(module: Arc<Module>) -> Result {
    module.unload()
}

pub fn get_loading_mode(mode: Out<CUmoduleLoadingMode>) -> Result {
    mode.set(if SETTINGS.eager_loading {
        CUmoduleLoadingMode::CU_MODULE_EAGER_LOADING
    } else {
        CUmoduleLoadingMode::CU_MODULE_LAZY_LOADING
    })
}

pub fn get_function(function: Out<CUfunction>, module: Arc<Module>, name: Text) -> Result {
    function.give(&module.function(&name.get())?)
}

pub fn get_function_count(count: Out<u32>, module: Arc<Module>) -> Result {
    count.set(module.code.kernel_count()? as u32)
}

pub fn enumerate_functions(
    functions: List<CUfunction>,
    capacity: u32,
    module: Arc<Module>,
) -> Result {
    valid(!functions.is_null())?;
    let count = module.code.kernel_count()?.min(capacity as usize);
    (0..count)
        .try_for_each(|index| functions.set(index, CUfunction::of(&*module.function_at(index)?)))
}

pub fn give_variable(
    address: Maybe<u64>,
    bytes: Maybe<usize>,
    find: impl FnOnce() -> Result<(u64, u64)>,
) -> Result {
    valid(address.wanted().is_some() || bytes.wanted().is_some())?;
    let variable = find()?;
    address.set(variable.0)?;
    bytes.set(variable.1 as usize)
}

pub fn get_global_v2(
    address: Maybe<u64>,
    bytes: Maybe<usize>,
    module: Arc<Module>,
    name: Text,
) -> Result {
    give_variable(address, bytes, || module.global(&name.get()))
}

pub fn get_tex_ref(reference: Out<CUtexref>, module: Arc<Module>, name: Text) -> Result {
    reference.give(&TextureReference::of_module(&module, &name.get())?)
}

pub fn get_surf_ref(reference: Out<CUsurfref>, module: Arc<Module>, name: Text) -> Result {
    reference.give(&SurfaceReference::of_module(&module, &name.get())?)
}
