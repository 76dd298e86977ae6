//! What is generated from HIP's headers.

use crate::header::Header;
use crate::output::File;
use crate::types::{self, Status};
use anyhow::Result;
use std::path::Path;

const STATUS: Status = Status {
    result: "hipError_t",
    error: "hipErrorCode_t",
    result_prefix: "hip",
    error_prefix: "hipError",
};

pub fn generate(headers: &Path) -> Result<Vec<File>> {
    let Header {
        items,
        mut functions,
    } = Header::parse("hip_runtime.h", headers, "hip.*|HIP_VERSION_M.*")?;
    // Only these can report that the installed HIP lacks them.
    functions.retain(|function| STATUS.is_result_of(function));
    Ok(vec![
        File::new(
            "ext/hip_runtime-sys/src/generated/types.rs",
            types::rewrite(&items, &STATUS)?,
        )?,
        File::function_list(
            "ext/hip_runtime-sys/src/generated/functions.rs",
            "runtime",
            &functions,
        )?,
    ])
}
