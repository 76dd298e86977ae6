//! The table behind `cuGetProcAddress`.
//!
//! The headers give a `PFN_<name>_v<version>` typedef for each signature that a function has had, and
//! an export `<name>`, `<name>_v2` and so on for each. Nothing names the pairs, so they are matched in
//! order, and each match is checked by comparing the two signatures.

use crate::types::alias;
use anyhow::{Context, Result, ensure};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, Ident, Item, ItemType, Signature, Type, TypeBareFn};

/// Whether it is a per-thread form, its name without suffixes, and the number after `_v`.
fn split(name: &str) -> (bool, &str, i32) {
    let plain = name.strip_suffix("_ptds").or(name.strip_suffix("_ptsz"));
    let name = plain.unwrap_or(name);
    let (base, number) = name
        .rsplit_once("_v")
        .and_then(|(base, number)| Some((base, number.parse().ok()?)))
        .unwrap_or((name, 1));
    (plain.is_some(), base, number)
}

type Versions<T> = BTreeMap<(String, bool), BTreeMap<i32, T>>;

fn group<T>(named: impl Iterator<Item = (String, T)>) -> Versions<T> {
    let mut groups = Versions::new();
    for (name, value) in named {
        let (per_thread, base, number) = split(&name);
        let versions = groups.entry((base.to_owned(), per_thread)).or_default();
        versions.insert(number, value);
    }
    groups
}

pub fn is_typedef(item: &Item) -> bool {
    matches!(item, Item::Type(alias) if alias.ident.to_string().starts_with("PFN_"))
}

pub fn table(items: &[Item], functions: &[Signature]) -> Result<TokenStream> {
    let mut aliases = Aliases(items.iter().filter_map(alias).collect());
    let exports = group(functions.iter().map(|f| (f.ident.to_string(), f)));
    let typedefs = group(items.iter().filter_map(|item| match item {
        Item::Type(alias) => {
            let name = alias.ident.to_string().strip_prefix("PFN_")?.to_owned();
            Some((name, alias))
        }
        _ => None,
    }));

    let mut rows = Vec::new();
    for (key @ (name, per_thread), versions) in &typedefs {
        let exports = exports
            .get(key)
            .with_context(|| format!("{name} has a typedef but no export"))?;
        ensure!(
            exports.len() == versions.len(),
            "{name} has {} typedefs but {} exports",
            versions.len(),
            exports.len()
        );
        for ((&version, typedef), export) in versions.iter().zip(exports.values()) {
            let declared = export.inputs.iter().filter_map(|argument| match argument {
                FnArg::Typed(argument) => Some((*argument.ty).clone()),
                FnArg::Receiver(_) => None,
            });
            let (declared, promised) = (
                aliases.resolve(declared),
                aliases.resolve(parameters(typedef)),
            );
            ensure!(
                declared == promised,
                "{} does not match {}: {declared:?} against {promised:?}",
                export.ident,
                typedef.ident
            );
            let version = Literal::i32_unsuffixed(version);
            let export = export.ident.to_string();
            rows.push(quote!((#name, #per_thread, #version, #export)));
        }
    }
    Ok(quote! {
        /// The name, whether it is the per-thread form, the first version, and the export. Sorted.
        pub static ENTRY_POINTS: &[(&str, bool, i32, &str)] = &[#(#rows),*];
    })
}

fn parameters(typedef: &ItemType) -> Vec<Type> {
    struct Outermost(Vec<Type>);
    impl VisitMut for Outermost {
        fn visit_type_bare_fn_mut(&mut self, function: &mut TypeBareFn) {
            self.0 = function
                .inputs
                .iter()
                .map(|input| input.ty.clone())
                .collect();
        }
    }
    let mut found = Outermost(Vec::new());
    found.visit_type_mut(&mut typedef.ty.clone());
    found.0
}

struct Aliases<'a>(FxHashMap<&'a Ident, &'a Ident>);

impl Aliases<'_> {
    /// The types as text, spelled without aliases.
    fn resolve(&mut self, types: impl IntoIterator<Item = Type>) -> Vec<String> {
        let text = |mut ty| {
            self.visit_type_mut(&mut ty);
            ty.to_token_stream().to_string()
        };
        types.into_iter().map(text).collect()
    }
}

impl VisitMut for Aliases<'_> {
    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        visit_mut::visit_path_mut(self, path);
        if let Some(mut name) = path.segments.last().map(|segment| &segment.ident) {
            while let Some(target) = self.0.get(name) {
                name = target;
            }
            *path = name.clone().into();
        }
    }

    fn visit_type_ptr_mut(&mut self, pointer: &mut syn::TypePtr) {
        // The typedefs and the functions disagree on `const`, which no caller can notice.
        (pointer.const_token, pointer.mutability) = (None, None);
        self.visit_type_mut(&mut pointer.elem);
    }
}
