//! Conditional nodes. Their condition is a word of pinned memory, which kernels set and the host reads.

use super::Graph;
use crate::context::Context;
use crate::error::OrCuda;
use crate::{Error, Result, valid};
use backend_api::{Memory, MemoryKind};
use cuda_types::{CU_GRAPH_COND_ASSIGN_DEFAULT, CUgraphConditionalNodeType as Kind};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

const MAX_BODIES: u32 = 1 << 16;

/// By the handle.
static ALL: Mutex<BTreeMap<u64, Weak<Condition>>> = Mutex::new(BTreeMap::new());

/// A pinned word, whose address is the handle that kernels get.
pub struct Condition {
    pub(crate) word: Box<dyn Memory>,
    /// What each launch starts it at.
    pub(crate) default: Option<u32>,
}

#[derive(Clone)]
pub struct Conditional {
    pub(crate) condition: Arc<Condition>,
    pub(crate) kind: Kind,
    pub bodies: Vec<Arc<Graph>>,
}

impl Condition {
    pub fn create(graph: &Graph, context: &Context, default: u32, flags: u32) -> Result<u64> {
        valid(flags & !CU_GRAPH_COND_ASSIGN_DEFAULT == 0)?;
        let word = context.device.allocate(MemoryKind::Pinned, 4)?;
        word.write(0, &[0; 4]).or_cuda()?;
        let handle = word.address();
        let default = (flags != 0).then_some(default);
        let condition = Arc::new(Self { word, default });
        ALL.lock().insert(handle, Arc::downgrade(&condition));
        graph.contents.lock().conditions.push(condition);
        Ok(handle)
    }

    fn find(handle: u64) -> Option<Arc<Self>> {
        ALL.lock().get(&handle)?.upgrade()
    }
}

impl Drop for Condition {
    fn drop(&mut self) {
        ALL.lock().remove(&self.word.address());
    }
}

impl Conditional {
    pub fn handle_and_kind(&self) -> (u64, Kind) {
        (self.condition.word.address(), self.kind)
    }

    /// With this many empty bodies.
    pub fn new(handle: u64, kind: Kind, bodies: u32) -> Result<Self> {
        let most = match kind {
            Kind::CU_GRAPH_COND_TYPE_IF => 2,
            Kind::CU_GRAPH_COND_TYPE_WHILE => 1,
            Kind::CU_GRAPH_COND_TYPE_SWITCH => MAX_BODIES,
            _ => 0,
        };
        valid((1..=most).contains(&bodies))?;
        let condition = Condition::find(handle).ok_or(Error::INVALID_VALUE)?;
        Ok(Self {
            condition,
            kind,
            bodies: (0..bodies)
                .map(|_| Graph::create())
                .collect::<Result<_>>()?,
        })
    }
}
