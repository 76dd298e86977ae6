//! The tracer's formatters: names for enums and flags, and fields for structures.

use crate::types::{enum_members, opaque_struct};
use anyhow::{Result, ensure};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Field, Fields, Ident, Item, Type};

/// The header types flags as plain integers. This pairs the start of a function's or a structure's name
/// with an enum, or with the start of some macros' names.
const FLAGS: &[(&str, &str)] = &[
    ("CUDA_ARRAY3D_DESCRIPTOR", "CUDA_ARRAY3D_"),
    ("CUDA_TEXTURE_DESC", "CU_TRSF_"),
    ("cuCtxCreate", "CUctx_flags_enum"),
    ("cuCtxGetFlags", "CUctx_flags_enum"),
    ("cuCtxSetFlags", "CUctx_flags_enum"),
    ("cuDevicePrimaryCtx", "CUctx_flags_enum"),
    ("cuEventCreate", "CUevent_flags_enum"),
    ("cuEventRecordWithFlags", "CUevent_record_flags_enum"),
    ("cuGetProcAddress", "CUdriverProcAddress_flags_enum"),
    ("cuGraphDebugDotPrint", "CUgraphDebugDot_flags_enum"),
    ("cuGraphExecGetFlags", "CUgraphInstantiate_flags_enum"),
    ("cuGraphInstantiate", "CUgraphInstantiate_flags_enum"),
    ("cuGraphRetainUserObject", "CUuserObjectRetain_flags_enum"),
    ("cuIpcOpenMemHandle", "CUipcMem_flags_enum"),
    ("cuMemAllocManaged", "CUmemAttach_flags_enum"),
    ("cuMemHostAlloc", "CU_MEMHOSTALLOC_"),
    ("cuMemHostGetFlags", "CU_MEMHOSTALLOC_"),
    ("cuMemHostRegister", "CU_MEMHOSTREGISTER_"),
    ("cuOccupancy", "CUoccupancy_flags_enum"),
    ("cuStreamAttachMemAsync", "CUmemAttach_flags_enum"),
    ("cuStreamCreate", "CUstream_flags_enum"),
    ("cuStreamGetFlags", "CUstream_flags_enum"),
    (
        "cuStreamUpdateCapture",
        "CUstreamUpdateCaptureDependencies_flags_enum",
    ),
    ("cuStreamWaitEvent", "CUevent_wait_flags_enum"),
    ("cuStreamWaitValue", "CUstreamWaitValue_flags_enum"),
    ("cuStreamWriteValue", "CUstreamWriteValue_flags_enum"),
    ("cuTexRefGetFlags", "CU_TRSF_"),
    ("cuTexRefSetFlags", "CU_TRSF_"),
    ("cuUserObjectCreate", "CUuserObject_flags_enum"),
];

pub fn generate(items: &[Item]) -> Result<TokenStream> {
    let formatters = items.iter().filter_map(formatter).map(|(name, body)| {
        quote! {
            impl Format for #name {
                fn format(&self, out: &mut Text) { #body }
            }
        }
    });
    let flags = FLAGS.iter().map(|&(owner, source)| {
        let bits = flag_names(items, source);
        ensure!(!bits.is_empty(), "the header has no flags `{source}`");
        Ok(quote!((#owner, &[#(#bits),*])))
    });
    let flags = flags.collect::<Result<Vec<_>>>()?;
    Ok(quote! {
        use crate::format::{Format, Names, Text};
        use cuda_types::*;
        pub static FLAGS: &[(&str, Names)] = &[#(#flags),*];
        #(#formatters)*
    })
}

fn named(name: &Ident, value: &impl ToTokens) -> TokenStream {
    let name = name.to_string();
    quote!((#value, #name))
}

fn flag_names(items: &[Item], source: &str) -> Vec<TokenStream> {
    let names = |item: &Item| match (item, enum_members(item)) {
        (_, Some((name, members))) if name == source => members
            .iter()
            .map(|(name, value)| named(name, value))
            .collect(),
        (Item::Const(flag), _) if flag.ident.to_string().starts_with(source) => {
            vec![named(&flag.ident, &flag.expr)]
        }
        _ => Vec::new(),
    };
    items.iter().flat_map(names).collect()
}

fn formatter(item: &Item) -> Option<(&Ident, TokenStream)> {
    if let Some((name, members)) = enum_members(item).filter(|(_, members)| !members.is_empty()) {
        let members = members.iter().map(|(name, value)| named(name, value));
        return Some((name, quote!(out.named(self.0.into(), &[#(#members),*]))));
    }
    match item {
        Item::Struct(_) if opaque_struct(item).is_some() => None,
        Item::Struct(item) => match &item.fields {
            Fields::Named(fields) => {
                let (name, fields) = (
                    item.ident.to_string(),
                    fields.named.iter().filter_map(field),
                );
                Some((&item.ident, quote!(out.structure(#name, &[#(#fields),*]))))
            }
            fields => {
                let is_handle = matches!(fields.iter().next()?.ty, Type::Ptr(_));
                is_handle.then(|| (&item.ident, quote!(out.handle(self.0))))
            }
        },
        Item::Union(item) => {
            let fields = item.fields.named.iter().filter_map(field);
            Some((&item.ident, quote!(unsafe { out.union(&[#(#fields),*]) })))
        }
        _ => None,
    }
}

fn field(field: &Field) -> Option<TokenStream> {
    let ident = field.ident.as_ref()?;
    let name = ident.to_string();
    if [
        "reserved",
        "pad",
        "_internal",
        "_oversize",
        "__bindgen_padding",
    ]
    .iter()
    .any(|start| name.starts_with(start))
    {
        return None;
    }
    let is_address = field
        .ty
        .to_token_stream()
        .to_string()
        .contains("CUdeviceptr");
    let name = name.trim_end_matches('_');
    Some(quote!((#name, #is_address, &self.#ident)))
}
