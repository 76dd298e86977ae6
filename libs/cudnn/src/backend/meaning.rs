//! Finalising: checks a descriptor's attributes together, and says what they mean.

use super::engines::{self, Engine};
use super::json;
use super::node::Node;
use super::operations::{self, Operand, Step};
use super::program::Program;
use super::schema::{Attribute, Kind};
use crate::error::Status;
use crate::{Error, Result, require, support};
use std::collections::BTreeMap;
use std::sync::Arc;

/// An error in here is no fault of the program's. It says why we can't run a graph that has the descriptor.
#[derive(Clone)]
pub enum Meaning {
    Tensor(Result<Operand>),
    Operation(Result<Vec<Step>>),
    Graph(Result<Arc<Program>>),
    /// Also an engine's configuration.
    Engine(Engine),
    Plan(Engine),
    Pack(Pack),
    /// Those who use it read its attributes.
    Attributes,
}

#[derive(Clone)]
pub struct Pack {
    pub pointers: BTreeMap<i64, u64>,
    pub workspace: u64,
}

/// Passes on a program's mistake, and keeps what is only unsupported.
fn deferred<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error) if error.status.0.get() / 1000 != Status::NOT_SUPPORTED.0.get() / 1000 => {
            Err(error)
        }
        other => Ok(other),
    }
}

pub fn of(node: &mut Node) -> Result<Meaning> {
    let needs = |node: &Node, attributes: &[Attribute]| {
        attributes
            .iter()
            .try_for_each(|&it| node.integer(it).map(drop))?;
        Ok(Meaning::Attributes)
    };
    match node.kind {
        Kind::CUDNN_BACKEND_TENSOR_DESCRIPTOR => deferred(Operand::new(node)).map(Meaning::Tensor),
        Kind::CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR => {
            operations::windows_of(node)?;
            needs(node, &[Attribute::CUDNN_ATTR_CONVOLUTION_COMP_TYPE])
        }
        Kind::CUDNN_BACKEND_POINTWISE_DESCRIPTOR => needs(
            node,
            &[
                Attribute::CUDNN_ATTR_POINTWISE_MODE,
                Attribute::CUDNN_ATTR_POINTWISE_MATH_PREC,
            ],
        ),
        Kind::CUDNN_BACKEND_MATMUL_DESCRIPTOR => {
            needs(node, &[Attribute::CUDNN_ATTR_MATMUL_COMP_TYPE])
        }
        Kind::CUDNN_BACKEND_REDUCTION_DESCRIPTOR => needs(
            node,
            &[
                Attribute::CUDNN_ATTR_REDUCTION_OPERATOR,
                Attribute::CUDNN_ATTR_REDUCTION_COMP_TYPE,
            ],
        ),
        Kind::CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR => needs(
            node,
            &[
                Attribute::CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE,
                Attribute::CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE,
            ],
        ),
        Kind::CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR => {
            let program = deferred(program(node))?;
            let count = program.as_ref().map_or(0, |_| engines::COUNT);
            node.store_integers(
                Attribute::CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT,
                [count],
            );
            Ok(Meaning::Graph(program))
        }
        Kind::CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR => {
            engines::suggest(node).map(|()| Meaning::Attributes)
        }
        Kind::CUDNN_BACKEND_ENGINE_DESCRIPTOR => engines::engine(node).map(Meaning::Engine),
        Kind::CUDNN_BACKEND_ENGINECFG_DESCRIPTOR => {
            engines::configuration(node).map(Meaning::Engine)
        }
        Kind::CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR => engines::plan(node).map(Meaning::Plan),
        Kind::CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR => pack(node).map(Meaning::Pack),
        // Our kernels do not depend on sizes and the driver caches them, so neither has anything to hold.
        Kind::CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR => {
            json::restore(node, Attribute::CUDNN_ATTR_KERNEL_CACHE_JSON_REPRESENTATION)
                .map(|()| Meaning::Attributes)
        }
        Kind::CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR => {
            json::restore(node, Attribute::CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION)
                .map(|()| Meaning::Attributes)
        }
        Kind::CUDNN_BACKEND_INTERMEDIATE_INFO_DESCRIPTOR
        | Kind::CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR
        | Kind::CUDNN_BACKEND_LAYOUT_INFO_DESCRIPTOR => Err(Error::unsupported(
            "finalising what only an engine fills in",
        )),
        Kind::CUDNN_BACKEND_RESAMPLE_DESCRIPTOR | Kind::CUDNN_BACKEND_RNG_DESCRIPTOR => {
            Ok(Meaning::Attributes)
        }
        _ => deferred(operations::steps(node)).map(Meaning::Operation),
    }
}

fn program(graph: &Node) -> Result<Arc<Program>> {
    let operations = graph.nodes(Attribute::CUDNN_ATTR_OPERATIONGRAPH_OPS);
    require(!operations.is_empty(), "the graph has no operation")?;
    let mut steps = Vec::new();
    for operation in operations {
        let Meaning::Operation(own) = operation.meaning()? else {
            return Err(Error::invalid(
                "one of the graph's operations is no operation",
            ));
        };
        steps.extend(own.clone()?);
    }
    Program::new(steps).map(Arc::new)
}

fn pack(node: &Node) -> Result<Pack> {
    let ids = node.integers(Attribute::CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    let addresses = node.integers(Attribute::CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    require(
        ids.len() == addresses.len(),
        "the ids and the pointers differ in number",
    )?;
    let overrides = node.integers(Attribute::CUDNN_ATTR_VARIANT_PACK_OVERRIDE_UNIQUE_IDS);
    support(overrides.is_empty(), "changing a plan's shapes")?;
    Ok(Pack {
        pointers: ids
            .iter()
            .zip(addresses)
            .map(|(&id, &address)| (id, address as u64))
            .collect(),
        workspace: node.integer(Attribute::CUDNN_ATTR_VARIANT_PACK_WORKSPACE)? as u64,
    })
}
