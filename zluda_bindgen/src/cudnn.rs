//! What is generated from cuDNN's headers.

use crate::header::Header;
use crate::output::File;
use crate::types::{self, Status};
use anyhow::Result;
use std::path::Path;

const STATUS: Status = Status {
    result: "cudnnStatus_t",
    error: "cudnnError_t",
    result_prefix: "CUDNN_STATUS_",
    error_prefix: "CUDNN_STATUS_",
};

pub fn generate(headers: &Path, toolkit: &Path) -> Result<Vec<File>> {
    let Header {
        items,
        mut functions,
    } = Header::parse_from("cudnn_all.hpp", &[headers, toolkit], "cudnn.*|CUDNN_.*")?;
    // The rest are written out.
    functions.retain(|it| STATUS.is_result_of(it));
    Ok(vec![
        File::new(
            "libs/cudnn/src/generated/types.rs",
            types::rewrite(&items, &STATUS)?,
        )?,
        File::function_list(
            "libs/cudnn/src/generated/functions.rs",
            "exports",
            &functions,
        )?,
    ])
}
