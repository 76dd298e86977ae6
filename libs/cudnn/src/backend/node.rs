//! A descriptor of the graph API.

use super::json;
use super::meaning::{self, Meaning};
use super::schema::{Attribute, Kind, MANY, Type, attributes_of, rule};
use super::values::Values;
use crate::error::Status;
use crate::{Error, Result, require};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone)]
pub struct Node {
    pub kind: Kind,
    pub attributes: BTreeMap<u32, Values>,
    meaning: Option<Meaning>,
}

const MISSING: Error = Error::invalid("an attribute that the descriptor needs is not set");
const WRONG_TYPE: Error = Error::invalid("the attribute has another type");

impl Node {
    pub fn new(kind: Kind) -> Result<Self> {
        let unknown = Error::unsupported("this kind of descriptor");
        attributes_of(kind).ok_or(unknown.with(Status::INTERNAL_ERROR))?;
        Ok(Self {
            kind,
            attributes: BTreeMap::new(),
            meaning: None,
        })
    }

    /// A finalised one, with values that are checked as a program's are.
    pub fn with(
        kind: Kind,
        attributes: impl IntoIterator<Item = (Attribute, Values)>,
    ) -> Result<Arc<Self>> {
        let mut node = Self::new(kind)?;
        for (attribute, values) in attributes {
            let element = rule(attribute)
                .filter(|it| values.suit(it.element))
                .ok_or(WRONG_TYPE)?
                .element;
            node.check_setting(attribute, element, values.count(element) as i64)?;
            node.store(attribute, values);
        }
        node.finalise()?;
        Ok(Arc::new(node))
    }

    pub fn meaning(&self) -> Result<&Meaning> {
        let error = Error::invalid("a descriptor is not finalised");
        (self.meaning.as_ref()).ok_or(error.with(Status::BAD_PARAM_NOT_FINALIZED))
    }

    pub fn finalise(&mut self) -> Result {
        for values in self.attributes.values() {
            if let Values::Nodes(nodes) = values {
                nodes.iter().try_for_each(|it| it.meaning().map(drop))?;
            }
        }
        if self.meaning.is_none() {
            self.meaning = Some(meaning::of(self)?);
        }
        Ok(())
    }

    fn check_attribute(&self, attribute: Attribute, element: Type) -> Result {
        let is_ours = attributes_of(self.kind).is_some_and(|all| all.contains(&attribute.0));
        require(is_ours, "this kind of descriptor has no such attribute")?;
        let is_known = element.0 <= Type::CUDNN_TYPE_MOE_GROUPED_MATMUL_MODE.0;
        let is_admitted = rule(attribute).map_or(is_known, |it| it.admits(element));
        is_admitted.then_some(()).ok_or(WRONG_TYPE)
    }

    pub fn check_setting(&self, attribute: Attribute, element: Type, count: i64) -> Result {
        require(self.meaning.is_none(), "the descriptor is finalised")?;
        self.check_attribute(attribute, element)?;
        let most = rule(attribute).map_or(MANY, |it| it.most);
        require(most > 0, "the attribute can only be read")?;
        let counts = i64::from(most < MANY)..=most as i64;
        require(
            counts.contains(&count),
            "the attribute takes another number of elements",
        )
    }

    pub fn store(&mut self, attribute: Attribute, values: Values) {
        self.attributes.insert(attribute.0, values);
    }

    pub fn store_integers(&mut self, attribute: Attribute, values: impl IntoIterator<Item = i64>) {
        (self.attributes).insert(attribute.0, Values::Integers(values.into_iter().collect()));
    }

    /// What a program reads.
    pub fn answer(&self, attribute: Attribute, element: Type) -> Result<Values> {
        (self.meaning()).map_err(|it| it.with(Status::NOT_INITIALIZED))?;
        self.check_attribute(attribute, element)?;
        let default = rule(attribute).and_then(|it| it.default);
        let values = match (self.attributes.get(&attribute.0), default) {
            _ if rule(attribute).is_some() && element == Type::CUDNN_TYPE_CHAR => {
                Values::text(&json::save(self)?)
            }
            (Some(values), _) => values.clone(),
            (None, Some(real)) if Values::Reals(Vec::new()).suit(element) => {
                Values::Reals(vec![real])
            }
            (None, Some(integer)) => Values::Integers(vec![integer as i64]),
            (None, None) => return Ok(Values::Integers(Vec::new())),
        };
        values.suit(element).then_some(values).ok_or(WRONG_TYPE)
    }

    pub fn has(&self, attribute: Attribute) -> bool {
        self.attributes.contains_key(&attribute.0)
    }

    pub fn integers(&self, attribute: Attribute) -> &[i64] {
        match self.attributes.get(&attribute.0) {
            Some(Values::Integers(all)) => all,
            _ => &[],
        }
    }

    pub fn integer(&self, attribute: Attribute) -> Result<i64> {
        let default = || Some(rule(attribute)?.default? as i64);
        (self.integers(attribute).first().copied())
            .or_else(default)
            .ok_or(MISSING)
    }

    /// The number of an enum's member.
    pub fn member(&self, attribute: Attribute) -> Result<u32> {
        self.integer(attribute).map(|it| it as u32)
    }

    pub fn real(&self, attribute: Attribute) -> Result<f64> {
        match self.attributes.get(&attribute.0) {
            Some(Values::Reals(all)) => all.first().copied(),
            _ => rule(attribute).and_then(|it| it.default),
        }
        .ok_or(MISSING)
    }

    pub fn nodes(&self, attribute: Attribute) -> &[Arc<Self>] {
        match self.attributes.get(&attribute.0) {
            Some(Values::Nodes(all)) => all,
            _ => &[],
        }
    }

    pub fn node(&self, attribute: Attribute, kind: Kind) -> Result<&Arc<Self>> {
        let node = self.nodes(attribute).first().ok_or(MISSING)?;
        require(
            node.kind == kind,
            "an attribute has a descriptor of another kind",
        )?;
        Ok(node)
    }
}
