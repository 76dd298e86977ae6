//! What is generated from UCX's header: only the part that our NCCL uses.

use crate::header::Header;
use crate::output::File;
use anyhow::Result;
use quote::quote;
use std::path::Path;

const NAMES: &str = "ucp_(init_version|cleanup|config_(read|modify|release)|ep_(create|close_nbx)\
    |worker_(create|destroy|get_address|release_address|progress|get_efd|arm|flush_nbx)\
    |tag_(send_nbx|recv_nbx|recv_request_test)|request_(check_status|cancel|free)\
    |params_field|feature|worker_params_field|ep_params_field|ep_close_flags_t|op_attr_t)\
    |ucs_status_string";

pub fn generate(headers: &Path) -> Result<Vec<File>> {
    let Header { items, functions } = Header::parse("ucx.h", headers, NAMES)?;
    Ok(vec![
        File::new("libs/nccl/ucx/src/generated/types.rs", quote!(#(#items)*))?,
        File::function_list(
            "libs/nccl/ucx/src/generated/functions.rs",
            "functions",
            &functions,
        )?,
    ])
}
