//! What is generated from cuFFT's headers.

use crate::header::Header;
use crate::output::File;
use crate::types::{self, Status};
use anyhow::Result;
use std::path::Path;

const STATUS: Status = Status {
    result: "cufftResult",
    error: "cufftError",
    result_prefix: "CUFFT_",
    error_prefix: "CUFFT_",
};

/// They differ between the versions of the library.
const WRITTEN_OUT: [&str; 2] = ["cufftGetProperty", "cufftGetVersion"];

pub fn generate(headers: &Path, toolkit: &Path) -> Result<Vec<File>> {
    let names = "cufft.*|CUFFT_FORWARD|CUFFT_INVERSE|CUFFT_PLAN_NULL";
    let Header {
        items,
        mut functions,
    } = Header::parse_from("cufft_all.hpp", &[headers, toolkit], names)?;
    functions.retain(|it| !WRITTEN_OUT.iter().any(|name| it.ident == name));
    Ok(vec![
        File::new(
            "libs/cufft/src/generated/types.rs",
            types::rewrite(&items, &STATUS)?,
        )?,
        File::function_list(
            "libs/cufft/src/generated/functions.rs",
            "exports",
            &functions,
        )?,
    ])
}
