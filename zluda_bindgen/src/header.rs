//! Runs bindgen over one header and sorts what it finds.

use anyhow::{Context, Result};
use bindgen::{EnumVariation, Formatter};
use std::path::Path;
use syn::visit_mut::VisitMut;
use syn::{ForeignItem, Item, Signature, parse_quote};

const OWN_HEADERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/include");

pub struct Header {
    /// Types and constants, in the header's order.
    pub items: Vec<Item>,
    /// Sorted by name.
    pub functions: Vec<Signature>,
}

impl Header {
    /// Reads `name` from this crate's `include` folder, and keeps the names that match `pattern`.
    pub fn parse(name: &str, vendor_headers: &Path, pattern: &str) -> Result<Self> {
        Self::parse_from(name, &[vendor_headers], pattern)
    }

    /// The same, for a library whose headers need another's.
    pub fn parse_from(name: &str, vendor_headers: &[&Path], pattern: &str) -> Result<Self> {
        let bindings = bindgen::builder()
            .header(format!("{OWN_HEADERS}/{name}"))
            .detect_include_paths(false)
            .clang_args(["-nostdinc", "-target", "x86_64-unknown-linux-gnu"])
            .clang_arg(format!("-I{OWN_HEADERS}"))
            .clang_args(
                vendor_headers
                    .iter()
                    .map(|it| format!("-I{}", it.display())),
            )
            .allowlist_item(pattern)
            .default_enum_style(EnumVariation::NewType {
                is_bitfield: false,
                is_global: false,
            })
            .derive_default(true)
            .formatter(Formatter::None)
            .generate_comments(false)
            .layout_tests(false)
            .use_core()
            .generate()
            .with_context(|| format!("cannot read the headers in {vendor_headers:?}"))?;
        let mut file = syn::parse_file(&bindings.to_string())?;
        SystemAbi.visit_file_mut(&mut file);

        let (mut items, mut functions) = (Vec::new(), Vec::new());
        for item in file.items {
            match item {
                Item::ForeignMod(block) => {
                    functions.extend(block.items.into_iter().filter_map(|item| match item {
                        ForeignItem::Fn(function) => Some(function.sig),
                        _ => None,
                    }));
                }
                other => items.push(other),
            }
        }
        functions.sort_by_key(|function| function.ident.to_string());
        Ok(Self { items, functions })
    }
}

struct SystemAbi;

impl VisitMut for SystemAbi {
    fn visit_abi_mut(&mut self, abi: &mut syn::Abi) {
        *abi = parse_quote!(extern "system");
    }
}
