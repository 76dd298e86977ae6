use crate::prelude::*;
use zluda_core::graph::UserObject;

pub fn create(
    object: Out<CUuserObject>,
    data: Address,
    destructor: CUhostFn,
    references: u32,
    flags: u32,
) -> Result {
    valid(flags == CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC.0)?;
    object.give(&UserObject::create(
        super::launch::host_call(destructor, data)?,
        references,
    )?)
}

pub fn retain(object: Arc<UserObject>, count: u32) -> Result {
    object.retain(count)
}

pub fn release(object: Arc<UserObject>, count: u32) -> Result {
    object.release(count)
}
