//! What is generated from the HSA runtime's header.

use crate::header::Header;
use crate::output::File;
use crate::types::{self, Status};
use anyhow::Result;
use std::path::Path;

const STATUS: Status = Status {
    result: "hsa_status_t",
    error: "hsa_error_t",
    result_prefix: "HSA_STATUS_",
    error_prefix: "HSA_STATUS_ERROR_",
};

pub fn generate(headers: &Path) -> Result<Vec<File>> {
    let header = Header::parse("hsa_runtime.h", headers, "hsa_.*")?;
    let types = types::rewrite(&header.items, &STATUS)?;
    Ok(vec![
        File::new("ext/hsa-sys/src/generated/types.rs", types)?,
        File::function_list(
            "ext/hsa-sys/src/generated/functions.rs",
            "functions",
            &header.functions,
        )?,
    ])
}
