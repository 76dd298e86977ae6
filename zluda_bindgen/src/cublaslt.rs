//! What is generated from cuBLASLt's header.

use crate::cublas::STATUS;
use crate::header::Header;
use crate::output::File;
use crate::types;
use anyhow::Result;
use std::path::Path;

pub fn generate(headers: &Path) -> Result<Vec<File>> {
    let names = "cublasLt.*|CUBLASLT_NUMERICAL.*|cublasOperation_t|cublasFillMode_t";
    let Header {
        items,
        mut functions,
    } = Header::parse("cublaslt_all.hpp", headers, names)?;
    // The rest return no status, or differ between the versions of the library, so they are written out.
    functions.retain(|it| STATUS.is_result_of(it) && it.ident != "cublasLtGetProperty");
    Ok(vec![
        File::new(
            "libs/cublaslt/src/generated/types.rs",
            types::rewrite(&items, &STATUS)?,
        )?,
        File::function_list(
            "libs/cublaslt/src/generated/functions.rs",
            "exports",
            &functions,
        )?,
    ])
}
