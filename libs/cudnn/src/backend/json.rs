//! A descriptor as text, from which a later process makes it again.

use super::node::Node;
use super::schema::{Attribute, Kind, Type, rule};
use super::values::Values;
use crate::error::Status;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    kind: u32,
    attributes: BTreeMap<u32, SavedValues>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedValues {
    Integers(Vec<i64>),
    /// JSON has no infinity.
    RealBits(Vec<u64>),
    Descriptors(Vec<Saved>),
}

impl Saved {
    /// It leaves out what finalising makes, and what means nothing to another process.
    fn of(node: &Node) -> Self {
        const LOCAL: [Type; 2] = [Type::CUDNN_TYPE_HANDLE, Type::CUDNN_TYPE_CHAR];
        let lasts = |number| {
            rule(Attribute(number)).is_some_and(|it| it.most > 0 && !LOCAL.contains(&it.element))
        };
        let attributes = node.attributes.iter().filter(|(number, _)| lasts(**number));
        let attributes = attributes.map(|(&number, values)| {
            let saved = match values {
                Values::Integers(all) => SavedValues::Integers(all.clone()),
                Values::Reals(all) => {
                    SavedValues::RealBits(all.iter().map(|it| it.to_bits()).collect())
                }
                Values::Nodes(all) => {
                    SavedValues::Descriptors(all.iter().map(|it| Self::of(it)).collect())
                }
            };
            (number, saved)
        });
        Self {
            kind: node.kind.0,
            attributes: attributes.collect(),
        }
    }

    fn restore(self) -> Result<Arc<Node>> {
        let attributes = self.attributes.into_iter().map(|(number, saved)| {
            let values = match saved {
                SavedValues::Integers(all) => Values::Integers(all),
                SavedValues::RealBits(all) => {
                    Values::Reals(all.into_iter().map(f64::from_bits).collect())
                }
                SavedValues::Descriptors(all) => {
                    Values::Nodes(all.into_iter().map(Self::restore).collect::<Result<_>>()?)
                }
            };
            Ok((Attribute(number), values))
        });
        Node::with(Kind(self.kind), attributes.collect::<Result<Vec<_>>>()?)
    }
}

pub fn save(node: &Node) -> Result<String> {
    serde_json::to_string(&Saved::of(node)).map_err(|_| library_operations::Error::Panic.into())
}

/// Gives the node the attributes that its own text has, if the program set that.
pub fn restore(node: &mut Node, text: Attribute) -> Result {
    const FOREIGN: Error =
        Error::invalid("the JSON is not that of such a descriptor of this library");
    if !node.has(text) {
        return Ok(());
    }
    let bytes = node.integers(text).iter().map(|&it| it as u8);
    let bytes = Vec::from_iter(bytes.take_while(|&it| it != 0));
    let saved = serde_json::from_slice::<Saved>(&bytes).ok();
    let saved = saved.filter(|it| it.kind == node.kind.0);
    let restored = saved
        .ok_or(FOREIGN.with(Status::SERIALIZATION_VERSION_MISMATCH))?
        .restore()?;
    node.attributes.extend(restored.attributes.clone());
    Ok(())
}
