//! What is generated from cuBLAS's headers.

use crate::header::Header;
use crate::output::File;
use crate::types::{self, Status};
use anyhow::Result;
use quote::{format_ident, quote};
use std::path::Path;

pub const STATUS: Status = Status {
    result: "cublasStatus_t",
    error: "cublasError_t",
    result_prefix: "CUBLAS_STATUS_",
    error_prefix: "CUBLAS_STATUS_",
};

/// They return no status, or differ between the versions of the library.
const WRITTEN_OUT: [&str; 5] = [
    "cublasGetCudartVersion",
    "cublasGetProperty",
    "cublasGetStatusName",
    "cublasGetStatusString",
    "cublasGetVersion_v2",
];

pub fn generate(headers: &Path) -> Result<Vec<File>> {
    let Header { items, functions } = Header::parse("cublas_all.hpp", headers, "cublas.*")?;
    let exports = functions.iter().filter_map(|function| {
        let name = function.ident.to_string();
        // A form with 64-bit sizes shares the implementation of the plain one.
        let plain = format_ident!("{}", name.strip_suffix("_64").unwrap_or(&name));
        (!WRITTEN_OUT.contains(&name.as_str())).then(|| quote!(#[routine(#plain)] #function;))
    });
    Ok(vec![
        File::new(
            "libs/cublas/src/generated/types.rs",
            types::rewrite(&items, &STATUS)?,
        )?,
        File::macro_call(
            "libs/cublas/src/generated/functions.rs",
            "exports",
            quote!(unsafe extern "system" { #(#exports)* }),
        )?,
    ])
}
