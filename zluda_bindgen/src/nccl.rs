//! What is generated from NCCL's header.

use crate::header::Header;
use crate::output::File;
use crate::types::{self, Status};
use anyhow::Result;
use std::path::Path;

const STATUS: Status = Status {
    result: "ncclResult_t",
    error: "ncclError_t",
    result_prefix: "nccl",
    error_prefix: "nccl",
};

pub fn generate(headers: &Path, toolkit: &Path) -> Result<Vec<File>> {
    let names = "nccl.*|NCCL_(VERSION_CODE|API_MAGIC|SPLIT_NOCOLOR|SHRINK_.*)";
    let Header {
        items,
        mut functions,
    } = Header::parse_from("nccl_all.hpp", &[headers, toolkit], names)?;
    functions.retain(|function| STATUS.is_result_of(function));
    Ok(vec![
        File::new(
            "libs/nccl/src/generated/types.rs",
            types::rewrite(&items, &STATUS)?,
        )?,
        File::function_list(
            "libs/nccl/src/generated/functions.rs",
            "exports",
            &functions,
        )?,
    ])
}
