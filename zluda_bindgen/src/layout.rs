//! Tells whether two C types lie alike in memory, whatever their names.

use crate::types::{alias, opaque_struct, type_name};
use quote::ToTokens;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use syn::{Ident, Item, Type};

pub struct Layouts<'a>(FxHashMap<&'a Ident, &'a Item>);

impl<'a> Layouts<'a> {
    pub fn new(items: &'a [Item]) -> Self {
        let named = items.iter().filter_map(|item| match item {
            Item::Struct(it) => Some((&it.ident, item)),
            Item::Union(it) => Some((&it.ident, item)),
            Item::Type(it) => Some((&it.ident, item)),
            _ => Some((alias(item)?.0, item)),
        });
        Self(named.collect())
    }

    /// The sizes of its numbers and pointers in order, and the same for any structure that it points to.
    pub fn of(&self, ty: &Type) -> String {
        match ty {
            Type::Ptr(pointer) => match self.of(&pointer.elem) {
                target if target.len() > 1 => format!("*[{target}]"),
                _ => "8".into(),
            },
            Type::Array(array) => {
                let length = array.len.to_token_stream().to_string();
                self.of(&array.elem)
                    .repeat(length.trim_end_matches("usize").parse().unwrap_or(1))
            }
            _ => type_name(ty).map_or("?".into(), |name| self.named(name)),
        }
    }

    fn named(&self, name: &Ident) -> String {
        match self.0.get(name) {
            Some(item) if opaque_struct(item).is_some() => String::new(),
            Some(Item::Struct(it)) => it.fields.iter().map(|field| self.of(&field.ty)).collect(),
            Some(Item::Union(it)) => {
                let members =
                    BTreeSet::from_iter(it.fields.named.iter().map(|field| self.of(&field.ty)));
                format!("{members:?}")
            }
            Some(Item::Type(it)) => self.of(&it.ty),
            Some(item) => alias(item).map_or("?".into(), |(_, target)| self.named(target)),
            None => match name.to_string().as_str() {
                "c_void" => "",
                "c_char" | "c_uchar" | "u8" => "1",
                "c_ushort" | "c_short" | "u16" => "2",
                "c_int" | "c_uint" | "i32" | "u32" => "4",
                "f32" => "f",
                // `Option` is a function pointer.
                "c_longlong" | "c_ulonglong" | "c_ulong" | "u64" | "usize" | "Option" => "8",
                other => other,
            }
            .into(),
        }
    }
}
