//! The graph API, which cuDNN calls its backend.
//!
//! Every kind of descriptor is a [`Node`]: attributes, which the `schema` checks. Finalising one gives it a `meaning`,
//! and then it never changes, so others can share it. A graph's meaning is a `program` of steps, or the reason why
//! we can't run it. In that case it has no engine.

mod attention;
mod engines;
mod fusion;
mod json;
mod meaning;
mod node;
mod operations;
mod pointwise;
mod program;
mod run;
mod schema;
mod values;

use crate::arguments::{List, Out};
use crate::descriptor::UNKNOWN;
use crate::error::Status;
use crate::handle::Handle;
use crate::types::cudnnBackendDescriptor_t as Pointer;
use crate::{Error, Result, require};
use library_runtime::Registry;
use meaning::Meaning;
use node::Node;
use parking_lot::Mutex;
use schema::{Attribute, Kind, Type};
use std::ffi::c_void;
use std::sync::Arc;
use values::Values;

static LIVE: Registry<Arc<Mutex<Arc<Node>>>> = Registry::new();

fn find(descriptor: Pointer) -> Result<Arc<Mutex<Arc<Node>>>> {
    let status = match descriptor.is_null() {
        true => Status::BAD_PARAM_NULL_POINTER,
        false => Status::BAD_PARAM,
    };
    LIVE.find(descriptor).ok_or(UNKNOWN.with(status))
}

fn node(descriptor: Pointer) -> Result<Arc<Node>> {
    Ok(find(descriptor)?.lock().clone())
}

pub fn create(kind: Kind, place: Out<Pointer>) -> Result {
    place.set(LIVE.add(Arc::new(Mutex::new(Arc::new(Node::new(kind)?)))))
}

pub fn destroy(descriptor: Pointer) -> Result {
    require(
        descriptor.is_null() || LIVE.remove(descriptor).is_some(),
        "the descriptor was destroyed",
    )
}

pub fn initialise(descriptor: Pointer) -> Result {
    let shared = find(descriptor)?;
    let mut node = shared.lock();
    *node = Arc::new(Node::new(node.kind)?);
    Ok(())
}

pub fn finalise(descriptor: Pointer) -> Result {
    Arc::make_mut(&mut find(descriptor)?.lock()).finalise()
}

pub fn set(
    descriptor: Pointer,
    attribute: Attribute,
    given: Type,
    count: i64,
    elements: List<c_void>,
) -> Result {
    node(descriptor)?.check_setting(attribute, given, count)?;
    let values = Values::read(given, count as usize, &elements)?;
    Arc::make_mut(&mut find(descriptor)?.lock()).store(attribute, values);
    Ok(())
}

pub fn get(
    descriptor: Pointer,
    attribute: Attribute,
    wanted: Type,
    room: i64,
    count: Option<Out<i64>>,
    elements: List<c_void>,
) -> Result {
    let node = node(descriptor)?;
    let values = node.answer(attribute, wanted)?;
    require(room >= 0, "the number of elements is negative")?;
    // With no room, a program asks how many there are.
    let answered = match room == 0 || elements.is_null() {
        true => values.count(wanted),
        false => values.write(wanted, room as usize, &elements)?,
    };
    count.map_or(Ok(()), |count| count.set(answered as i64))
}

pub fn execute(handle: Handle, plan: Pointer, pack: Pointer) -> Result {
    let (plan, pack) = (node(plan)?, node(pack)?);
    match (plan.meaning()?, pack.meaning()?) {
        (Meaning::Plan(engine), Meaning::Pack(pack)) => run::run(&handle, engine, pack),
        _ => Err(Error::invalid("it needs a plan and a variant pack")),
    }
}
