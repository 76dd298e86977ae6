//! What is generated from NVML's header.

use crate::header::Header;
use crate::output::File;
use crate::types::{self, Status};
use anyhow::Result;
use std::path::Path;

const STATUS: Status = Status {
    result: "nvmlReturn_t",
    error: "nvmlError_t",
    result_prefix: "NVML_",
    error_prefix: "NVML_ERROR_",
};

pub fn generate(headers: &Path) -> Result<Vec<File>> {
    let Header {
        items,
        mut functions,
    } = Header::parse("nvml_all.h", headers, "nvml.*")?;
    // That leaves out only `nvmlErrorString`.
    functions.retain(|function| STATUS.is_result_of(function));
    Ok(vec![
        File::new(
            "libs/nvml/src/generated/types.rs",
            types::rewrite(&items, &STATUS)?,
        )?,
        File::function_list(
            "libs/nvml/src/generated/functions.rs",
            "exports",
            &functions,
        )?,
    ])
}
