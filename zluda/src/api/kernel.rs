use crate::prelude::*;
use zluda_core::module::Kernel;

pub fn get_function(function: Out<CUfunction>, kernel: Arc<Kernel>) -> Result {
    function.give(&kernel.function(&Context::current()?)?)
}

pub fn get_library(library: Out<CUlibrary>, kernel: Arc<Kernel>) -> Result {
    library.give(&kernel.library)
}

pub fn get_attribute(
    value: Out<i32>,
    attribute: CUfunction_attribute,
    kernel: Arc<Kernel>,
    device: &'static Device,
) -> Result {
    value.set(kernel.attribute(attribute, device)?)
}

pub fn set_attribute(
    attribute: CUfunction_attribute,
    value: i32,
    kernel: Arc<Kernel>,
    device: &'static Device,
) -> Result {
    kernel.set_attribute(attribute, value, device)
}

pub fn set_cache_config(_: Arc<Kernel>, config: CUfunc_cache, _: &Device) -> Result {
    super::context::check_cache_config(config)
}

pub fn get_name(name: Out<*const c_char>, Given(kernel): Given<Kernel>) -> Result {
    name.set(kernel.name().as_ptr())
}

pub fn get_param_count(Given(kernel): Given<Kernel>, count: Out<usize>) -> Result {
    count.set(kernel.parameters().len())
}

pub fn get_param_info(
    Given(kernel): Given<Kernel>,
    index: usize,
    offset: Out<usize>,
    bytes: Maybe<usize>,
) -> Result {
    super::function::give_parameter(kernel.parameters().get(index), offset, bytes)
}
