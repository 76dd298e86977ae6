//! An attribute's values, and their form in the program's memory.

use super::node::Node;
use super::schema::Type;
use super::{Pointer, find, node};
use crate::arguments::List;
use crate::{Result, require};
use std::ffi::c_void;
use std::sync::Arc;

#[derive(Clone)]
pub enum Values {
    /// Also enums, truths, characters and pointers. A fraction takes two.
    Integers(Vec<i64>),
    Reals(Vec<f64>),
    Nodes(Vec<Arc<Node>>),
}

/// How an integer of a type is stored.
enum Width {
    Byte,
    Word,
    Long,
}

fn width(element: Type) -> Width {
    match element {
        Type::CUDNN_TYPE_BOOLEAN | Type::CUDNN_TYPE_CHAR => Width::Byte,
        Type::CUDNN_TYPE_INT64
        | Type::CUDNN_TYPE_HANDLE
        | Type::CUDNN_TYPE_VOID_PTR
        | Type::CUDNN_TYPE_FRACTION => Width::Long,
        _ => Width::Word,
    }
}

fn parts(element: Type) -> usize {
    1 + usize::from(element == Type::CUDNN_TYPE_FRACTION)
}

impl Values {
    pub fn text(text: &str) -> Self {
        Self::Integers(text.bytes().chain([0]).map(i64::from).collect())
    }

    pub fn read(element: Type, count: usize, list: &List<c_void>) -> Result<Self> {
        let count = count * parts(element);
        Ok(match element {
            Type::CUDNN_TYPE_BACKEND_DESCRIPTOR => Self::Nodes(list.cast().map(count, node)?),
            Type::CUDNN_TYPE_DOUBLE => Self::Reals(list.cast().map(count, Ok)?),
            Type::CUDNN_TYPE_FLOAT => Self::Reals(list.cast().map(count, |it: f32| Ok(it.into()))?),
            _ => Self::Integers(match width(element) {
                Width::Byte => list.cast().map(count, |it: u8| Ok(it.into())),
                Width::Word => list.cast().map(count, |it: i32| Ok(it.into())),
                Width::Long => list.cast().map(count, Ok),
            }?),
        })
    }

    pub fn count(&self, element: Type) -> usize {
        match self {
            Self::Integers(all) => all.len() / parts(element),
            Self::Reals(all) => all.len(),
            Self::Nodes(all) => all.len(),
        }
    }

    /// Whether they can be of this type.
    pub fn suit(&self, element: Type) -> bool {
        match element {
            Type::CUDNN_TYPE_BACKEND_DESCRIPTOR => matches!(self, Self::Nodes(_)),
            Type::CUDNN_TYPE_DOUBLE | Type::CUDNN_TYPE_FLOAT => matches!(self, Self::Reals(_)),
            _ => matches!(self, Self::Integers(_)),
        }
    }

    /// Writes those that fit, and counts them. Descriptors go into ones that the program has created.
    pub fn write(&self, element: Type, room: usize, list: &List<c_void>) -> Result<usize> {
        let count = self.count(element).min(room);
        match self {
            Self::Integers(all) => {
                let all = all[..count * parts(element)].iter().copied();
                match width(element) {
                    Width::Byte => list.cast().fill(all.map(|it| it as u8)),
                    Width::Word => list.cast().fill(all.map(|it| it as i32)),
                    Width::Long => list.cast().fill(all),
                }
            }
            Self::Reals(all) if element == Type::CUDNN_TYPE_FLOAT => {
                list.cast().fill(all[..count].iter().map(|&it| it as f32))
            }
            Self::Reals(all) => list.cast().fill(all[..count].iter().copied()),
            Self::Nodes(all) => all[..count].iter().enumerate().try_for_each(|(at, node)| {
                let shared = find(list.cast::<Pointer>().get(at)?)?;
                let mut place = shared.lock();
                require(
                    place.kind == node.kind,
                    "the descriptor for an answer is of another kind",
                )?;
                *place = node.clone();
                Ok(())
            }),
        }?;
        Ok(count)
    }
}
