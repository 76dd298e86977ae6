//! The union of attribute values. Only an attribute's own bytes are touched, since the union was
//! smaller in older toolkits.

use crate::prelude::*;
use zluda_core::attributes::{Value, value_bytes};

pub fn read(id: CUlaunchAttributeID, value: &List<CUlaunchAttributeValue>) -> Result<Value> {
    let mut words = [[0; 4]; 8];
    let bytes = value.bytes(value_bytes(id))?;
    words.as_flattened_mut()[..bytes.len()].copy_from_slice(bytes);
    Ok(words.map(u32::from_ne_bytes))
}

pub fn write(
    id: CUlaunchAttributeID,
    place: &List<CUlaunchAttributeValue>,
    value: Value,
) -> Result {
    place.cast().fill(
        value
            .into_iter()
            .flat_map(u32::to_ne_bytes)
            .take(value_bytes(id)),
    )
}
