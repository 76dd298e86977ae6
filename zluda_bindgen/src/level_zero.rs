//! What is generated from Level Zero's headers.

use crate::header::Header;
use crate::output::File;
use crate::types::{self, Status};
use anyhow::Result;
use quote::{ToTokens, quote};
use rustc_hash::FxHashSet;
use std::path::Path;

const STATUS: Status = Status {
    result: "ze_result_t",
    error: "ze_error_t",
    result_prefix: "ZE_RESULT_",
    error_prefix: "ZE_RESULT_ERROR_",
};

/// No signature names the flags, nor the structures that extend others.
const API: &str = "ze[A-Z].*|ZE_.*|ze_.*_(flag|desc|properties)_t";
/// The tables of functions that the stand-in driver fills in.
const TABLES: &str = "ze_(global|driver|device|context|command_list|command_queue|fence|event|\
    event_pool|module|module_build_log|kernel|mem|physical_mem|virtual_mem)_dditable_t";

pub fn generate(headers: &Path) -> Result<Vec<File>> {
    let Header {
        items,
        mut functions,
    } = Header::parse("level_zero_api.h", headers, API)?;
    // Only these can report that the installed loader lacks them.
    functions.retain(|function| STATUS.is_result_of(function));

    let text = |item: &syn::Item| item.to_token_stream().to_string();
    let in_api: FxHashSet<String> = items.iter().map(text).collect();
    let mut tables = Header::parse("level_zero_driver.h", headers, TABLES)?.items;
    tables.retain(|item| !in_api.contains(&text(item)));
    Ok(vec![
        File::new(
            "ext/level_zero-sys/src/generated/types.rs",
            types::rewrite(&items, &STATUS)?,
        )?,
        File::function_list(
            "ext/level_zero-sys/src/generated/functions.rs",
            "loader",
            &functions,
        )?,
        File::new(
            "sim/level_zero/src/generated/tables.rs",
            quote!(use level_zero_sys::*; #(#tables)*),
        )?,
    ])
}
