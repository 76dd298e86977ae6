//! Engines, the heuristics that list them, their configurations and plans.
//!
//! A graph that we can run has two engines, which are both deterministic and have no knobs. They differ only in
//! whether single precision may be rounded to TF32.

use super::json;
use super::meaning::Meaning;
use super::node::Node;
use super::program::Program;
use super::schema::{Attribute, Kind};
use super::values::Values;
use crate::arguments::Address;
use crate::handle::Handle;
use crate::types::*;
use crate::{Error, Result, require};
use library_kernels::builder::Factors;
use std::sync::Arc;

const EXACT: i64 = 0;
const TF32: i64 = 1;
pub const COUNT: i64 = 2;

#[derive(Clone)]
pub struct Engine {
    pub program: Arc<Program>,
    pub allows_tf32: bool,
}

const GRAPH: Kind = Kind::CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR;
const ENGINE: Kind = Kind::CUDNN_BACKEND_ENGINE_DESCRIPTOR;
const CONFIGURATION: Kind = Kind::CUDNN_BACKEND_ENGINECFG_DESCRIPTOR;
const OTHER_KIND: Error = Error::invalid("an attribute has a descriptor of another kind");

/// Callers try graphs and fall back, so the user is not told.
fn program_of(graph: &Node) -> Result<Arc<Program>> {
    match graph.meaning()? {
        Meaning::Graph(program) => program.clone().map_err(Error::quietly),
        _ => Err(OTHER_KIND),
    }
}

fn engine_in(node: &Node, attribute: Attribute, kind: Kind) -> Result<Engine> {
    match node.node(attribute, kind)?.meaning()? {
        Meaning::Engine(engine) => Ok(engine.clone()),
        _ => Err(OTHER_KIND),
    }
}

/// Whether the graph's device has matrix units for TF32, or is not known.
fn may_gain_by_tf32(graph: &Node) -> Result<bool> {
    let Ok(handle) = graph.integer(Attribute::CUDNN_ATTR_OPERATIONGRAPH_HANDLE) else {
        return Ok(true);
    };
    let handle = Handle::find(cudnnHandle_t(std::ptr::without_provenance_mut(
        handle as usize,
    )))?;
    Ok(handle.queue(Address(0), 0)?.device.abilities.matrix_units[Factors::Tf32 as usize])
}

pub fn suggest(node: &mut Node) -> Result {
    let graph = node.node(Attribute::CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, GRAPH)?;
    let mode = cudnnBackendHeurMode_t(node.member(Attribute::CUDNN_ATTR_ENGINEHEUR_MODE)?);
    require(
        mode.0 < cudnnBackendHeurMode_t::CUDNN_HEUR_MODES_COUNT.0,
        "the heuristics' mode is invalid",
    )?;
    let is_fallback = mode == cudnnBackendHeurMode_t::CUDNN_HEUR_MODE_FALLBACK;
    let indices: &[i64] = match program_of(graph) {
        Ok(it) if it.multiplies_singles() && !is_fallback && may_gain_by_tf32(graph)? => {
            &[TF32, EXACT]
        }
        Ok(_) => &[EXACT],
        Err(_) => &[],
    };
    let configurations = indices.iter().map(|&index| {
        let attributes = [
            (
                Attribute::CUDNN_ATTR_ENGINE_OPERATION_GRAPH,
                Values::Nodes(vec![graph.clone()]),
            ),
            (
                Attribute::CUDNN_ATTR_ENGINE_GLOBAL_INDEX,
                Values::Integers(vec![index]),
            ),
        ];
        let engine = Values::Nodes(vec![Node::with(ENGINE, attributes)?]);
        Node::with(
            CONFIGURATION,
            [(Attribute::CUDNN_ATTR_ENGINECFG_ENGINE, engine)],
        )
    });
    let results = Values::Nodes(configurations.collect::<Result<_>>()?);
    node.store(Attribute::CUDNN_ATTR_ENGINEHEUR_RESULTS, results);
    Ok(())
}

pub fn engine(node: &mut Node) -> Result<Engine> {
    let program = program_of(node.node(Attribute::CUDNN_ATTR_ENGINE_OPERATION_GRAPH, GRAPH)?)?;
    let index = node.integer(Attribute::CUDNN_ATTR_ENGINE_GLOBAL_INDEX)?;
    if !(0..COUNT).contains(&index) {
        let error = Error::unsupported("an engine with this index");
        return Err(error.quietly());
    }
    let allows_tf32 = index == TF32;
    let note = allows_tf32.then_some(cudnnBackendNumericalNote_t::CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
    node.store_integers(
        Attribute::CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
        note.map(|it| it.0.into()),
    );
    Ok(Engine {
        program,
        allows_tf32,
    })
}

pub fn configuration(node: &mut Node) -> Result<Engine> {
    let engine = engine_in(node, Attribute::CUDNN_ATTR_ENGINECFG_ENGINE, ENGINE)?;
    if !node
        .nodes(Attribute::CUDNN_ATTR_ENGINECFG_KNOB_CHOICES)
        .is_empty()
    {
        return Err(Error::unsupported("a knob").quietly());
    }
    node.store_integers(
        Attribute::CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE,
        [engine.program.workspace_bytes],
    );
    Ok(engine)
}

pub fn plan(node: &mut Node) -> Result<Engine> {
    json::restore(
        node,
        Attribute::CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION,
    )?;
    let engine = engine_in(
        node,
        Attribute::CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
        CONFIGURATION,
    )?;
    node.store_integers(
        Attribute::CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
        [engine.program.workspace_bytes],
    );
    Ok(engine)
}
