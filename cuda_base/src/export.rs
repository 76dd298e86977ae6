//! The expansion of `export_functions!`.

use crate::path::{normalise, plain_form};
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::HashMap;
use syn::parse::{Parse, ParseStream};
use syn::{Error, FnArg, Ident, Path, Result, Signature, Token, bracketed};

mod keyword {
    syn::custom_keyword!(implemented);
    syn::custom_keyword!(unsupported);
    syn::custom_keyword!(windows);
}

pub struct Exports {
    implemented: Path,
    unsupported: Path,
    entries: Vec<Entry>,
}

/// `name`, or `name = implementation`. After `windows`, it is unsupported on other systems.
struct Entry {
    only_on_windows: bool,
    name: Ident,
    implementation: Ident,
}

impl Parse for Entry {
    fn parse(input: ParseStream) -> Result<Self> {
        let only_on_windows = input.parse::<Option<keyword::windows>>()?.is_some();
        let name: Ident = input.parse()?;
        let implementation = match input.parse::<Option<Token![=]>>()? {
            Some(_) => input.parse()?,
            None => name.clone(),
        };
        Ok(Self {
            only_on_windows,
            name,
            implementation,
        })
    }
}

fn setting<Keyword: Parse>(input: ParseStream) -> Result<Path> {
    input.parse::<Keyword>()?;
    input.parse::<Token![=]>()?;
    let path = input.parse()?;
    input.parse::<Token![,]>()?;
    Ok(path)
}

impl Parse for Exports {
    fn parse(input: ParseStream) -> Result<Self> {
        let implemented = setting::<keyword::implemented>(input)?;
        let unsupported = setting::<keyword::unsupported>(input)?;
        let list;
        bracketed!(list in input);
        let entries = list.parse_terminated(Entry::parse, Token![,])?;
        input.parse::<Option<Token![,]>>()?;
        Ok(Self {
            implemented,
            unsupported,
            entries: entries.into_iter().collect(),
        })
    }
}

impl Exports {
    pub fn expand(&self, functions: &[Signature]) -> Result<TokenStream> {
        let names: Vec<String> = functions
            .iter()
            .map(|function| function.ident.to_string())
            .collect();
        let implementations = self.implementations(&names)?;
        let (mut exports, mut implemented) = (TokenStream::new(), Vec::new());
        for (function, name) in functions.iter().zip(&names) {
            let unsupported = &self.unsupported;
            let body = match implementations.get(plain_form(name).unwrap_or(name)) {
                Some(entry) if entry.only_on_windows => {
                    let call = self.dispatch(function, name, &entry.implementation);
                    quote!(if cfg!(windows) { #call } else { #unsupported(#name) })
                }
                Some(entry) => {
                    implemented.push(name);
                    self.dispatch(function, name, &entry.implementation)
                }
                None => quote!(#unsupported(#name)),
            };
            exports.extend(quote! {
                #[unsafe(no_mangle)]
                #[allow(non_snake_case, unused_variables, clippy::missing_safety_doc)]
                pub unsafe extern "system" #function { #body }
            });
        }
        let idents = functions.iter().map(|function| &function.ident);
        Ok(quote! {
            #exports

            /// The exports that have an implementation, sorted.
            #[allow(dead_code)]
            pub const IMPLEMENTED: &[&str] = &[#(#implemented),*];

            /// The address of the export with exactly this name.
            pub fn address_of(export: &str) -> Option<*mut ::core::ffi::c_void> {
                match export {
                    #(#names => Some(#idents as *mut ::core::ffi::c_void),)*
                    _ => None,
                }
            }
        })
    }

    fn implementations(&self, exports: &[String]) -> Result<HashMap<String, &Entry>> {
        let mut implementations = HashMap::new();
        for entry @ Entry { name, .. } in &self.entries {
            for ident in [name, &entry.implementation] {
                let text = ident.to_string();
                if exports.binary_search(&text).is_err() {
                    return Err(Error::new(ident.span(), "CUDA has no such function"));
                }
                if let Some(plain) = plain_form(&text) {
                    return Err(Error::new(
                        ident.span(),
                        format!("this form comes with `{plain}`"),
                    ));
                }
            }
            if implementations.insert(name.to_string(), entry).is_some() {
                return Err(Error::new(name.span(), "this function is listed twice"));
            }
        }
        Ok(implementations)
    }

    fn dispatch(&self, function: &Signature, name: &str, implementation: &Ident) -> TokenStream {
        let (module, target) = normalise(&implementation.to_string());
        // With the entry's span, the compiler's complaints point at the right line of the list.
        let [module, target] =
            [module, &target].map(|name| Ident::new(name, implementation.span()));
        let arguments = function
            .inputs
            .iter()
            .filter_map(|argument| match argument {
                FnArg::Typed(argument) => Some(&argument.pat),
                FnArg::Receiver(_) => None,
            });
        let (wrapper, per_thread) = (&self.implemented, plain_form(name).is_some());
        quote!(#wrapper!(#name, #per_thread, #module::#target(#(#arguments),*)))
    }
}
