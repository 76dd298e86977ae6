//! What is generated from CUDA's headers.

use crate::header::Header;
use crate::output::{File, extern_block};
use crate::types::Status;
use crate::{entry_points, formatters, types};
use anyhow::Result;
use std::path::Path;
use syn::parse_quote;
use syn::visit_mut::VisitMut;

const STATUS: Status = Status {
    result: "CUresult",
    error: "CUerror",
    result_prefix: "CUDA_",
    error_prefix: "CUDA_ERROR_",
};

/// `toolkit` has the headers that the runtime's package lacks.
pub fn generate(headers: &Path, toolkit: &Path) -> Result<Vec<File>> {
    let Header {
        mut items,
        mut functions,
    } = Header::parse_from("cuda_driver.h", &[headers, toolkit], "(PFN_)?cu.*|CU.*")?;
    let table = entry_points::table(&items, &functions)?;
    items.retain(|item| !entry_points::is_typedef(item));
    items.iter_mut().for_each(flatten_location);
    for function in &mut functions {
        Qualify.visit_signature_mut(function);
    }
    let types = types::rewrite(&items, &STATUS)?;
    let formatters = formatters::generate(&syn::parse2::<syn::File>(types.clone())?.items)?;
    Ok(vec![
        File::new("zluda_dump/src/generated/formatters.rs", formatters)?,
        File::new("cuda_types/src/generated/types.rs", types)?,
        File::new("cuda_types/src/generated/entry_points.rs", table)?,
        File::new(
            "cuda_base/src/generated/functions.rs",
            extern_block(&functions),
        )?,
    ])
}

/// A location's number shares a union with the parts of a device, which no device of ours has.
fn flatten_location(item: &mut syn::Item) {
    if let syn::Item::Struct(location) = item
        && location.ident == "CUmemLocation_st"
        && let Some(union) = location.fields.iter_mut().last()
    {
        *union = parse_quote!(pub id: ::core::ffi::c_int);
    }
}

/// Makes signatures mean the same wherever a macro puts them.
struct Qualify;

impl VisitMut for Qualify {
    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        const PRIMITIVES: [&str; 4] = ["usize", "u32", "u64", "f32"];
        if let Some(name) = path.get_ident()
            && !PRIMITIVES.iter().any(|primitive| name == primitive)
        {
            *path = parse_quote!(cuda_types::#name);
        }
    }
}
