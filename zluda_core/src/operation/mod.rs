//! What a stream or a graph node can be asked to do, as data, with CUDA's checks of each kind.
//!
//! Nothing here touches a stream: [`crate::run`] does that.

mod copy;
mod fill;
mod library_work;
pub(crate) mod values;

pub(crate) use copy::flatten;
pub use copy::{Copy, Endpoint, Storage};
pub use fill::Fill;
pub use library_work::LibraryWork;
pub use values::{ValueBatch, ValueOperation};

use crate::Result;
use crate::context::Context;
use crate::event::Event;
use crate::graph::{AllocationNode, Conditional, Graph};
use crate::memory::GraphAllocation;
use crate::module::Launch;
use cuda_types::CUgraphNodeType as Type;
use std::sync::Arc;

#[derive(Clone)]
pub enum Operation {
    Empty,
    Kernel(Box<Launch>),
    Library(LibraryWork),
    Copy(Box<Copy>),
    Fill(Fill),
    Values(ValueBatch),
    Host(HostCall),
    Record(Arc<Event>),
    Wait(Arc<Event>),
    Child(Arc<Graph>),
    Conditional(Conditional),
    Allocate(AllocationNode),
    Free(Arc<GraphAllocation>),
}

/// A function of the program's.
#[derive(Clone)]
pub struct HostCall {
    /// The function and its argument as the program gave them, to give back.
    pub raw: (cuda_types::CUhostFn, usize),
    pub call: Arc<dyn Fn() + Send + Sync>,
}

impl Operation {
    pub fn node_type(&self) -> Type {
        match self {
            Self::Empty => Type::CU_GRAPH_NODE_TYPE_EMPTY,
            Self::Kernel(_) | Self::Library(_) => Type::CU_GRAPH_NODE_TYPE_KERNEL,
            Self::Copy(_) => Type::CU_GRAPH_NODE_TYPE_MEMCPY,
            Self::Fill(_) => Type::CU_GRAPH_NODE_TYPE_MEMSET,
            Self::Values(_) => Type::CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
            Self::Host(_) => Type::CU_GRAPH_NODE_TYPE_HOST,
            Self::Record(_) => Type::CU_GRAPH_NODE_TYPE_EVENT_RECORD,
            Self::Wait(_) => Type::CU_GRAPH_NODE_TYPE_WAIT_EVENT,
            Self::Child(_) => Type::CU_GRAPH_NODE_TYPE_GRAPH,
            Self::Conditional(_) => Type::CU_GRAPH_NODE_TYPE_CONDITIONAL,
            Self::Allocate(_) => Type::CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Self::Free(_) => Type::CU_GRAPH_NODE_TYPE_MEM_FREE,
        }
    }

    /// Finds now what would otherwise fail when a graph is launched.
    pub(crate) fn check(&self) -> Result {
        match self {
            Self::Kernel(launch) => launch.check(),
            Self::Copy(copy) => copy.check(),
            Self::Fill(fill) => fill.check(),
            Self::Values(batch) => batch.check(),
            _ => Ok(()),
        }
    }

    /// The context whose queue must run it, if not any will do.
    pub(crate) fn context(&self) -> Option<&Arc<Context>> {
        match self {
            Self::Kernel(launch) => Some(&launch.function.module.context),
            Self::Library(work) => Some(&work.context),
            Self::Record(event) => Some(&event.context),
            _ => None,
        }
    }
}
