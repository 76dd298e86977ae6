//! Macros that expand over the one list of CUDA driver functions. Their users depend on `cuda_types`.
#![forbid(unsafe_code)]

mod export;
mod path;

use proc_macro::TokenStream;
use quote::quote;
use syn::{Error, ForeignItem, ItemForeignMod, Signature, parse_macro_input};

/// Every export, sorted by name.
fn functions() -> Vec<Signature> {
    let block: ItemForeignMod = syn::parse_str(include_str!("generated/functions.rs"))
        .expect("the generated list is an extern block");
    let signature = |item| match item {
        ForeignItem::Fn(function) => Some(function.sig),
        _ => None,
    };
    block.items.into_iter().filter_map(signature).collect()
}

/// Defines every export of the driver, `address_of(export)` and the list `IMPLEMENTED`.
///
/// ```text
/// export_functions! {
///     implemented = dispatch,
///     unsupported = refuse,
///     [cuInit, cuMemcpyHtoD_v2, cuCtxDestroy_v2, cuCtxDestroy = cuCtxDestroy_v2]
/// }
/// ```
///
/// The body of a listed function is a call of the first macro with the export's name, whether it is a
/// per-thread form, and the call to make:
///
/// ```text
/// dispatch!("cuMemcpyHtoD_v2_ptds", true, memory::copy_htod_v2(dstDevice, srcHost, ByteCount))
/// ```
///
/// Listing a function covers its `_ptds` or `_ptsz` form, and `a = b` gives `a` the implementation of
/// `b`. The body of every other export is `refuse("cuName")`.
#[proc_macro]
pub fn export_functions(input: TokenStream) -> TokenStream {
    let exports = parse_macro_input!(input as export::Exports);
    exports
        .expand(&functions())
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Calls a macro once, with `fn name(argument: Type, ...) -> cuda_types::CUresult;` for every export.
#[proc_macro]
pub fn with_functions(input: TokenStream) -> TokenStream {
    let receiver = parse_macro_input!(input as syn::Path);
    let functions = functions().into_iter().map(|mut function| {
        function.inputs.pop_punct();
        function
    });
    quote!(#receiver! { #(#functions;)* }).into()
}
