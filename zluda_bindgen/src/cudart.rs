//! What is generated from the CUDA runtime's headers: its types, and all of its exports.

use crate::header::Header;
use crate::layout::Layouts;
use crate::output::{File, ROOT};
use crate::types::{self, type_name};
use anyhow::{Context, Result};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};
use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs;
use std::path::Path;
use syn::{Expr, FnArg, Item, PatType, Signature};

const HEADER: &str = "cuda_runtime_all.h";

/// The driver's names that are not `cu` and the rest of the runtime's.
const TWINS: &[(&str, &str)] = &[
    ("DestroySurfaceObject", "SurfObjectDestroy"),
    ("DestroyTextureObject", "TexObjectDestroy"),
    ("DeviceFlushGPUDirectRDMAWrites", "FlushGPUDirectRDMAWrites"),
    ("DeviceGetCacheConfig", "CtxGetCacheConfig"),
    ("DeviceGetLimit", "CtxGetLimit"),
    ("DeviceGetSharedMemConfig", "CtxGetSharedMemConfig"),
    ("DeviceGetStreamPriorityRange", "CtxGetStreamPriorityRange"),
    ("DeviceSetCacheConfig", "CtxSetCacheConfig"),
    ("DeviceSetLimit", "CtxSetLimit"),
    ("DeviceSetSharedMemConfig", "CtxSetSharedMemConfig"),
    ("DeviceSynchronize", "CtxSynchronize"),
    ("EventCreateWithFlags", "EventCreate"),
    ("FreeAsync", "MemFreeAsync"),
    ("GetMipmappedArrayLevel", "MipmappedArrayGetLevel"),
    (
        "GetTextureObjectResourceViewDesc",
        "TexObjectGetResourceViewDesc",
    ),
    ("GraphInstantiate", "GraphInstantiateWithFlags"),
    ("HostGetDevicePointer", "MemHostGetDevicePointer"),
    ("HostGetFlags", "MemHostGetFlags"),
    ("HostRegister", "MemHostRegister"),
    ("HostUnregister", "MemHostUnregister"),
    ("MallocAsync", "MemAllocAsync"),
    ("MallocFromPoolAsync", "MemAllocFromPoolAsync"),
    ("StreamCreateWithFlags", "StreamCreate"),
];

/// The runtime's handles are the driver's.
const HANDLES: &[(&str, &str)] = &[
    ("cudaArray_const_t", "CUarray"),
    ("cudaArray_t", "CUarray"),
    ("cudaEvent_t", "CUevent"),
    ("cudaExternalMemory_t", "CUexternalMemory"),
    ("cudaExternalSemaphore_t", "CUexternalSemaphore"),
    ("cudaFunction_t", "CUfunction"),
    ("cudaGraphExec_t", "CUgraphExec"),
    ("cudaGraphNode_t", "CUgraphNode"),
    ("cudaGraph_t", "CUgraph"),
    ("cudaKernel_t", "CUkernel"),
    ("cudaMemPool_t", "CUmemoryPool"),
    ("cudaMipmappedArray_t", "CUmipmappedArray"),
    ("cudaStream_t", "CUstream"),
];

/// Calls of the driver that must not start a context.
const CONTEXT_FREE: [&str; 4] = ["cuDevice", "cuGetExportTable", "cuLogs", "cuThreadExchange"];

pub fn generate(toolkit: &Path, cupti: &Path) -> Result<Vec<File>> {
    let parse = |names: &str| Header::parse_from(HEADER, &[toolkit, cupti], names);
    let Header { items, functions } = parse("cu.*|CU.*")?;
    let (layouts, own) = (Layouts::new(&items), own_functions()?);
    let declared = BTreeMap::from_iter(functions.iter().map(|it| (it.ident.to_string(), it)));
    let (mut exports, mut rows) = (Vec::new(), Vec::new());
    for (name, id) in ids(&items)? {
        let export = format_ident!("{name}");
        let plain = name.trim_end_matches("_ptsz").trim_end_matches("_ptds");
        if let Some(Own::Export(module)) = own.get(&name) {
            let module = format_ident!("{module}");
            rows.push(quote!(#id => crate::#module::#export as _));
            continue;
        }
        let call = declared
            .get(plain)
            .and_then(|function| match own.get(plain) {
                Some(_) => Some(Call::of_own(function)),
                None => Call::of_twin(function, twin(plain, &declared)?, &layouts),
            });
        let Call { parameters, body } = match call {
            Some(call) if plain == name => call,
            Some(call) => call.per_thread(plain),
            // The rest are names that CUDA 13 has dropped.
            None if !declared.contains_key(plain) && !is_current(&name, id) => continue,
            None => Call {
                parameters: Vec::new(),
                body: quote!(entry::refuse(#name)),
            },
        };
        exports.push(quote! {
            #[unsafe(no_mangle)]
            pub unsafe extern "system" fn #export(#(#parameters),*) -> Result { #body }
        });
        rows.push(quote!(#id => #export as _));
    }
    let names = members(&items, "cudaError")?
        .into_iter()
        .map(|(name, number)| {
            CString::new(name)
                .map(|name| (Literal::c_string(&name), number))
                .map(|(name, number)| quote!((#number, #name)))
        });
    let names = names.collect::<Result<Vec<_>, _>>()?;
    let functions = quote! {
        use crate::prelude::*;
        use crate::{api, context, entry, registry};
        pub const ERROR_NAMES: &[(u32, &::core::ffi::CStr)] = &[#(#names),*];
        pub fn by_id(id: u64) -> Option<*const c_void> {
            Some(match id { #(#rows,)* _ => return None })
        }
        #(#exports)*
    };
    let needed = Vec::from_iter(own.into_keys()).join("|");
    Ok(vec![
        File::new(
            "libs/cudart/src/generated/types.rs",
            with_driver_handles(&parse(&needed)?.items),
        )?,
        File::new("libs/cudart/src/generated/functions.rs", functions)?,
    ])
}

enum Own {
    /// It is exported as it stands, from this module.
    Export(String),
    /// An export calls it.
    Body,
}

/// The functions that the library's source defines, each after `fn`, or in its macros after `and`.
fn own_functions() -> Result<BTreeMap<String, Own>> {
    let (source, mut found) = (Path::new(ROOT).join("libs/cudart/src"), BTreeMap::new());
    let api = source
        .join("api")
        .read_dir()?
        .map(|file| anyhow::Ok(("api", file?.path())));
    let others =
        ["entry", "registry"].map(|module| Ok((module, source.join(module).with_extension("rs"))));
    for file in api.chain(others) {
        let (module, path) = file?;
        let text = fs::read_to_string(path)?;
        let words = Vec::from_iter(
            text.split([' ', '\r', '\n', '('])
                .filter(|it| !it.is_empty()),
        );
        for &[before, keyword, name] in words.array_windows() {
            if matches!(keyword, "fn" | "and") && name.trim_start_matches('_').starts_with("cuda") {
                let is_export = before == "\"system\"";
                found.insert(
                    name.to_owned(),
                    if is_export {
                        Own::Export(module.into())
                    } else {
                        Own::Body
                    },
                );
            }
        }
    }
    Ok(found)
}

fn members<'a>(items: &'a [Item], name: &str) -> Result<Vec<(String, &'a Expr)>> {
    let (_, members) = (items
        .iter()
        .filter_map(types::enum_members)
        .find(|it| it.0 == name))
    .with_context(|| format!("there is no enum {name}"))?;
    Ok(members
        .into_iter()
        .map(|(name, value)| (name.to_string(), value))
        .collect())
}

/// CUPTI's number for the newest version of each function, by which NVIDIA's library asks for it.
fn ids(items: &[Item]) -> Result<BTreeMap<String, &Expr>> {
    let all = members(items, "CUpti_runtime_api_trace_cbid_enum")?.into_iter();
    let name = |member: &str| {
        Some(
            member
                .strip_prefix("CUPTI_RUNTIME_TRACE_CBID_")?
                .rsplit_once("_v")?
                .0
                .to_owned(),
        )
    };
    Ok(all
        .filter_map(|(member, id)| Some((name(&member)?, id)))
        .collect())
}

/// Whether a function that these headers lack is Windows's own, private, or newer than they are.
fn is_current(name: &str, id: &Expr) -> bool {
    const FIRST_OF_CUDA_13: u32 = 494;
    let is_new = id
        .to_token_stream()
        .to_string()
        .parse()
        .is_ok_and(|id: u32| id >= FIRST_OF_CUDA_13);
    // Some numbers are only reserved, as `cuda531`.
    is_new && !name.ends_with(&id.to_token_stream().to_string())
        || name.contains("D3D")
        || name.contains("WGL")
}

/// The newest version of the driver's function.
fn twin<'a>(name: &str, declared: &BTreeMap<String, &'a Signature>) -> Option<&'a Signature> {
    let rest = name.strip_prefix("cuda")?;
    let rest = TWINS.iter().find(|it| it.0 == rest).map_or(rest, |it| it.1);
    let versions = ["_v4", "_v3", "_v2", ""];
    versions
        .iter()
        .find_map(|version| declared.get(&format!("cu{rest}{version}")).copied())
}

struct Call {
    parameters: Vec<PatType>,
    body: TokenStream,
}

fn parameters(function: &Signature) -> Vec<PatType> {
    let typed = function.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(it) => Some(it.clone()),
        FnArg::Receiver(_) => None,
    });
    typed.collect()
}

fn has_type(parameter: &PatType, name: &str) -> bool {
    type_name(&parameter.ty).is_some_and(|it| it == name)
}

impl Call {
    fn of_own(function: &Signature) -> Self {
        let (name, parameters) = (&function.ident, parameters(function));
        let arguments = parameters.iter().map(|it| &it.pat);
        let body = quote!(entry::call(|| api::#name(#(#arguments),*)));
        Self { parameters, body }
    }

    /// `None` unless both take the same arguments, apart from the driver's context.
    fn of_twin(function: &Signature, twin: &Signature, layouts: &Layouts) -> Option<Self> {
        let (name, all) = (&twin.ident, parameters(twin));
        let parameters =
            Vec::from_iter(all.iter().filter(|it| !has_type(it, "CUcontext")).cloned());
        let layout = |list: &[PatType]| Vec::from_iter(list.iter().map(|it| layouts.of(&it.ty)));
        (layout(&parameters) == layout(&self::parameters(function))).then_some(())?;
        let arguments = all.iter().map(|it @ PatType { pat, .. }| match () {
            () if has_type(it, "CUcontext") => quote!(context::current()?),
            () if has_type(it, "CUstream") => quote!(entry::stream(#pat)),
            () if has_type(it, "CUfunction") => quote!(registry::function(#pat.0)?),
            () => quote!(#pat),
        });
        let is_free = CONTEXT_FREE
            .iter()
            .any(|start| name.to_string().starts_with(start));
        let driver = if is_free {
            quote!(started)
        } else {
            quote!(ready)
        };
        let body = quote!(entry::call(|| #driver()?.#name(#(#arguments),*)));
        Some(Self { parameters, body })
    }

    fn per_thread(self, plain: &str) -> Self {
        let (plain, arguments) = (
            format_ident!("{plain}"),
            self.parameters.iter().map(|it| &it.pat),
        );
        let body = quote!(entry::per_thread(|| #plain(#(#arguments),*)));
        Self { body, ..self }
    }
}

fn with_driver_handles(items: &[Item]) -> TokenStream {
    let rewritten = items.iter().map(|item| match item {
        Item::Type(it)
            if let Some((_, handle)) = HANDLES.iter().find(|handle| it.ident == handle.0) =>
        {
            let (name, handle) = (&it.ident, format_ident!("{handle}"));
            quote!(pub type #name = cuda_types::#handle;)
        }
        Item::Struct(it) if it.ident.to_string().starts_with("CU") => TokenStream::new(),
        Item::Type(it)
            if ["CU", "GL"]
                .iter()
                .any(|start| it.ident.to_string().starts_with(start)) =>
        {
            TokenStream::new()
        }
        other => other.to_token_stream(),
    });
    quote!(use cuda_types::*; #(#rewritten)*)
}
