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
const WRITTEN_OUT: [&str; 6] = [
    "cublasGetCudartVersion",
    "cublasGetProperty",
    "cublasGetStatusName",
    "cublasGetStatusString",
    "cublasGetVersion",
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
    let enums = items.iter().filter_map(types::enum_members);
    let enums = enums
        .filter(|(name, _)| *name != STATUS.result)
        .map(|(name, members)| {
            let members = members.iter().filter_map(|(member, _)| {
                // The log gives a value's first name, and these misspelt ones come before the right ones.
                let text = member.to_string();
                (!text.contains("DFALT")).then(|| quote!((Self::#member, #text)))
            });
            let text = name.to_string();
            quote! {
                impl Spelt for #name {
                    const BASE: &'static str = #text;
                }
                impl Shown for #name {
                    fn shown(&self) -> String {
                        member(self, self.0.into(), &[#(#members),*])
                    }
                }
            }
        });
    let enums = quote! {
        use super::types::*;
        use crate::log::{Shown, Spelt, member};
        #(#enums)*
    };
    Ok(vec![
        File::new("libs/cublas/src/generated/enums.rs", enums)?,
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
