//! What is generated from HIP's headers.

use crate::header::Header;
use crate::output::File;
use crate::types::{self, Status, type_name};
use anyhow::Result;
use std::path::Path;
use syn::ReturnType;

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
    functions.retain(|function| match &function.output {
        ReturnType::Type(_, ty) => type_name(ty).is_some_and(|name| name == STATUS.result),
        ReturnType::Default => false,
    });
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
