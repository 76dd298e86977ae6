//! What is generated from CUPTI's headers.

use crate::header::Header;
use crate::output::File;
use crate::types::{self, Status};
use anyhow::{Context, Result};
use quote::quote;
use std::path::Path;

const STATUS: Status = Status {
    result: "CUptiResult",
    error: "CUptiError",
    result_prefix: "CUPTI_",
    error_prefix: "CUPTI_ERROR_",
};

/// What the functions that we have need. All of CUPTI's types would be ten times as much.
const TYPES: &str = "CUptiResult|CUPTI_API_VERSION|CUdevice|\
    CUpti_Activity(|API|Attribute|ExternalCorrelation|Flag|Kernel11|LaunchType|Memcpy6|MemcpyKind|MemoryKind|Memset4|ThreadIdType)|\
    CUpti_(BuffersCallback.*Func|CallbackData|CallbackFunc|CallbackIdResource|DomainTable|ResourceData)|\
    CUpti_(SubscriberHandle|SubscriberParams|TimestampCallbackFunc)";
const CALL_IDS: &str = "CUpti_driver_api_trace_cbid_enum";

pub fn generate(headers: &Path, toolkit: &Path) -> Result<Vec<File>> {
    let parse = |names| Header::parse_from("cupti_all.h", &[headers, toolkit], names);
    let mut functions = parse("cupti.*")?.functions;
    // It differs between the versions of the library.
    functions.retain(|it| it.ident != "cuptiGetVersion");
    let ids = parse(CALL_IDS)?.items;
    let (_, ids) = (ids.iter().find_map(types::enum_members)).context("no ids of driver calls")?;
    let mut ids = Vec::from_iter(ids.into_iter().filter_map(|(member, id)| {
        let member = member.to_string();
        let export = member.strip_prefix("CUPTI_DRIVER_TRACE_CBID_")?.to_owned();
        export.starts_with("cu").then_some((export, id))
    }));
    ids.sort_by(|a, b| a.0.cmp(&b.0));
    let ids = ids.iter().map(|(export, id)| quote!((#export, #id)));
    Ok(vec![
        File::new(
            "libs/cupti/src/generated/types.rs",
            types::rewrite(&parse(TYPES)?.items, &STATUS)?,
        )?,
        File::new(
            "libs/cupti/src/generated/calls.rs",
            quote!(pub const IDS: &[(&str, u32)] = &[#(#ids),*];),
        )?,
        File::function_list(
            "libs/cupti/src/generated/functions.rs",
            "exports",
            &functions,
        )?,
    ])
}
