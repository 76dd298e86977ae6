use super::context::{check_cache_config, check_shared_config};
use crate::prelude::*;
use ptx_abi::Parameter;
use zluda_core::module::Function;

pub fn get_attribute(
    value: Out<i32>,
    attribute: CUfunction_attribute,
    function: Arc<Function>,
) -> Result {
    value.set(function.attribute(attribute)?)
}

pub fn set_attribute(
    function: Arc<Function>,
    attribute: CUfunction_attribute,
    value: i32,
) -> Result {
    function.set_attribute(attribute, value)
}

/// No back end trades its cache against shared memory, and CUDA then ignores the preference.
pub fn set_cache_config(_: Arc<Function>, config: CUfunc_cache) -> Result {
    check_cache_config(config)
}

pub fn set_shared_mem_config(_: Arc<Function>, config: CUsharedconfig) -> Result {
    check_shared_config(config)
}

pub fn get_module(module: Out<CUmodule>, Given(function): Given<Function>) -> Result {
    module.give(&function.module)
}

pub fn get_name(name: Out<*const c_char>, Given(function): Given<Function>) -> Result {
    name.set(function.name().as_ptr())
}

pub fn give_parameter(
    parameter: Option<&Parameter>,
    offset: Out<usize>,
    bytes: Maybe<usize>,
) -> Result {
    let parameter = parameter.ok_or(Error::INVALID_VALUE)?;
    offset.set(parameter.offset as usize)?;
    bytes.set(parameter.size as usize)
}

pub fn get_param_count(Given(function): Given<Function>, count: Out<usize>) -> Result {
    count.set(function.parameters().len())
}

pub fn get_param_info(
    Given(function): Given<Function>,
    index: usize,
    offset: Out<usize>,
    bytes: Maybe<usize>,
) -> Result {
    give_parameter(function.parameters().get(index), offset, bytes)
}

pub fn is_loaded(state: Out<CUfunctionLoadingState>, function: Arc<Function>) -> Result {
    state.set(CUfunctionLoadingState(function.is_loaded().into()))
}

pub fn load(function: Arc<Function>) -> Result {
    function.load()
}

pub fn set_block_shape(function: Arc<Function>, x: i32, y: i32, z: i32) -> Result {
    function.set_block_shape([x, y, z])
}

pub fn set_shared_size(function: Arc<Function>, bytes: u32) -> Result {
    function.set_dynamic_shared(bytes);
    Ok(())
}
