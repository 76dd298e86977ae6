//! Turns bindgen's items into the types that the project wants: results, and handles as newtypes.

use anyhow::{Context, Result};
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};
use rustc_hash::FxHashSet;
use std::ffi::CString;
use syn::{Expr, Ident, ImplItem, Item, ReturnType, Signature, Type, UseTree};

/// How a library's status enum becomes a `Result`.
pub struct Status {
    /// The C name, which becomes `Result<(), error>`.
    pub result: &'static str,
    pub error: &'static str,
    /// What the constants of the result drop from the C names.
    pub result_prefix: &'static str,
    /// What the constants of the error drop.
    pub error_prefix: &'static str,
}

impl Status {
    pub fn is_result_of(&self, function: &Signature) -> bool {
        matches!(&function.output, ReturnType::Type(_, ty) if type_name(ty).is_some_and(|name| name == self.result))
    }
}

pub fn rewrite(items: &[Item], status: &Status) -> Result<TokenStream> {
    let status_enum = items
        .iter()
        .filter_map(alias)
        .find(|(name, _)| *name == status.result)
        .map_or(status.result.to_owned(), |(_, target)| target.to_string());
    let opaque: FxHashSet<&Ident> = items.iter().filter_map(opaque_struct).collect();
    let handle = |item| pointee(item).filter(|(_, target)| opaque.contains(target));

    let mut output = TokenStream::new();
    for item in items {
        if let Some((name, _)) = handle(item) {
            output.extend(handle_type(name));
        } else if declared_name(item)
            .is_some_and(|name| name == &status_enum || name == status.result)
        {
            if let Some((_, members)) = enum_members(item) {
                output.extend(result_type(status, &members)?);
            }
        } else {
            item.to_tokens(&mut output);
        }
    }
    Ok(output)
}

/// The last name of a plain path type.
pub fn type_name(ty: &Type) -> Option<&Ident> {
    match ty {
        Type::Path(path) => Some(&path.path.segments.last()?.ident),
        _ => None,
    }
}

/// The two names of `type A = B` or `use self::B as A`.
pub fn alias(item: &Item) -> Option<(&Ident, &Ident)> {
    match item {
        Item::Type(alias) => Some((&alias.ident, type_name(&alias.ty)?)),
        Item::Use(import) => match &import.tree {
            UseTree::Path(path) => match &*path.tree {
                UseTree::Rename(rename) => Some((&rename.rename, &rename.ident)),
                _ => None,
            },
            _ => None,
        },
        _ => None,
    }
}

/// An enum's name and members, from the `impl` block of its newtype.
pub fn enum_members(item: &Item) -> Option<(&Ident, Vec<(&Ident, &Expr)>)> {
    let Item::Impl(block) = item else { return None };
    let members = block.items.iter().map(|member| match member {
        ImplItem::Const(member) => match &member.expr {
            Expr::Call(call) => Some((&member.ident, call.args.first()?)),
            _ => None,
        },
        _ => None,
    });
    Some((type_name(&block.self_ty)?, members.collect::<Option<_>>()?))
}

fn declared_name(item: &Item) -> Option<&Ident> {
    match item {
        Item::Struct(item) => Some(&item.ident),
        Item::Impl(block) => type_name(&block.self_ty),
        _ => Some(alias(item)?.0),
    }
}

pub fn opaque_struct(item: &Item) -> Option<&Ident> {
    let Item::Struct(item) = item else {
        return None;
    };
    let first = item.fields.iter().next()?.ident.as_ref()?;
    (first == "_unused").then_some(&item.ident)
}

/// The two names of `type A = *mut B`.
fn pointee(item: &Item) -> Option<(&Ident, &Ident)> {
    let Item::Type(alias) = item else { return None };
    let Type::Ptr(pointer) = &*alias.ty else {
        return None;
    };
    Some((&alias.ident, type_name(&pointer.elem)?))
}

fn handle_type(name: &Ident) -> TokenStream {
    quote! {
        #[repr(transparent)]
        #[derive(Debug, Default, Copy, Clone, Hash, PartialEq, Eq)]
        pub struct #name(pub *mut ::core::ffi::c_void);
        unsafe impl Send for #name {}
        unsafe impl Sync for #name {}
    }
}

fn result_type(status: &Status, members: &[(&Ident, &Expr)]) -> Result<TokenStream> {
    let result = format_ident!("{}", status.result);
    let error = format_ident!("{}", status.error);
    let constants = format_ident!("{}Consts", status.result);
    let shorten = |name: &Ident, prefix: &str| {
        let name = name.to_string();
        format_ident!("{}", name.strip_prefix(prefix).unwrap_or(&name))
    };
    let ((success, _), failures) = members.split_first().context("the status enum is empty")?;
    let success = shorten(success, status.result_prefix);
    let (mut on_error, mut on_result) = (TokenStream::new(), TokenStream::new());
    let (mut distinct, mut names, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
    for (name, value) in failures {
        let short = shorten(name, status.error_prefix);
        let long = shorten(name, status.result_prefix);
        on_error.extend(quote! {
            pub const #short: Self = Self(::core::num::NonZeroU32::new(#value).unwrap());
        });
        on_result.extend(quote!(const #long: #result = Err(#error::#short);));
        if seen.insert(value.to_token_stream().to_string()) {
            distinct.push(short);
            names.push(Literal::c_string(&CString::new(name.to_string())?));
        }
    }
    Ok(quote! {
        pub type #result = ::core::result::Result<(), #error>;
        const _: () = assert!(size_of::<#result>() == size_of::<u32>());

        #[repr(transparent)]
        #[derive(Copy, Clone, Hash, PartialEq, Eq)]
        pub struct #error(pub ::core::num::NonZeroU32);

        impl #error {
            #on_error
            pub const ALL: &[Self] = &[#(Self::#distinct),*];
            pub const fn name(self) -> Option<&'static ::core::ffi::CStr> {
                match self {
                    #(Self::#distinct => Some(#names),)*
                    _ => None,
                }
            }
        }

        impl ::core::fmt::Debug for #error {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                match self.name() {
                    Some(name) => f.write_str(&name.to_string_lossy()),
                    None => write!(f, "error {}", self.0),
                }
            }
        }

        pub trait #constants {
            const #success: #result = Ok(());
            #on_result
        }
        impl #constants for #result {}
    })
}
