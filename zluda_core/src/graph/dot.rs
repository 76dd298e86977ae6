//! A graph in Graphviz's language.

use super::{Graph, node};
use crate::operation::{HostCall, Operation};
use crate::{Object, module::Geometry};
use cuda_types::{CUgraphDebugDot_flags as Flags, CUlaunchAttributeID as Id};
use std::fmt::{self, Write};

fn label(operation: &Operation) -> (&'static str, String) {
    match operation {
        Operation::Empty => ("EMPTY", String::new()),
        Operation::Kernel(launch) => {
            let Geometry {
                grid,
                block,
                dynamic_shared,
            } = launch.geometry;
            (
                "KERNEL",
                format!("grid {grid:?}, block {block:?}, {dynamic_shared} bytes shared"),
            )
        }
        Operation::Library(_) => ("KERNEL", "a tuned library".into()),
        Operation::Copy(copy) => ("MEMCPY", format!("{:?} bytes, rows, slices", copy.extent)),
        Operation::Fill(fill) => (
            "MEMSET",
            format!(
                "{} x {} at {:#x}",
                fill.0.width, fill.0.rows, fill.0.address
            ),
        ),
        Operation::Values(batch) => (
            "BATCH_MEM_OP",
            format!("{} operations", batch.operations.len()),
        ),
        Operation::Host(HostCall {
            raw: (function, data),
            ..
        }) => (
            "HOST",
            format!(
                "function {:#x}, data {data:#x}",
                function.map_or(0, |it| it as usize)
            ),
        ),
        Operation::Record(event) => ("EVENT_RECORD", format!("{:#x}", event.handle().0)),
        Operation::Wait(event) => ("EVENT_WAIT", format!("{:#x}", event.handle().0)),
        Operation::Child(_) => ("GRAPH", String::new()),
        Operation::Conditional(it) => (
            "CONDITIONAL",
            format!("type {}, {} bodies", it.kind.0, it.bodies.len()),
        ),
        Operation::Allocate(node) => (
            "MEM_ALLOC",
            format!("{} bytes at {:#x}", node.bytes, node.allocation.address()),
        ),
        Operation::Free(allocation) => ("MEM_FREE", format!("{:#x}", allocation.address())),
    }
}

/// The flag that shows the parameters of this kind of node.
fn parameters_flag(operation: &Operation) -> Flags {
    match operation {
        Operation::Empty | Operation::Child(_) => Flags(0),
        Operation::Kernel(_) | Operation::Library(_) => {
            Flags::CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_PARAMS
        }
        Operation::Copy(_) => Flags::CU_GRAPH_DEBUG_DOT_FLAGS_MEMCPY_NODE_PARAMS,
        Operation::Fill(_) => Flags::CU_GRAPH_DEBUG_DOT_FLAGS_MEMSET_NODE_PARAMS,
        Operation::Values(_) => Flags::CU_GRAPH_DEBUG_DOT_FLAGS_BATCH_MEM_OP_NODE_PARAMS,
        Operation::Host(_) => Flags::CU_GRAPH_DEBUG_DOT_FLAGS_HOST_NODE_PARAMS,
        Operation::Record(_) | Operation::Wait(_) => {
            Flags::CU_GRAPH_DEBUG_DOT_FLAGS_EVENT_NODE_PARAMS
        }
        Operation::Conditional(_) => Flags::CU_GRAPH_DEBUG_DOT_FLAGS_CONDITIONAL_NODE_PARAMS,
        Operation::Allocate(_) => Flags::CU_GRAPH_DEBUG_DOT_FLAGS_MEM_ALLOC_NODE_PARAMS,
        Operation::Free(_) => Flags::CU_GRAPH_DEBUG_DOT_FLAGS_MEM_FREE_NODE_PARAMS,
    }
}

impl Graph {
    /// `flags` are `CUgraphDebugDot_flags`.
    pub fn to_dot(&self, flags: u32) -> String {
        let cluster = fmt::from_fn(|out| self.write_cluster(out, flags));
        format!("digraph dot {{\n{cluster}}}\n")
    }

    fn write_cluster(&self, out: &mut dyn Write, flags: u32) -> fmt::Result {
        let shows = |flag: Flags| flags & (flag.0 | Flags::CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE.0) != 0;
        writeln!(out, "subgraph cluster_{} {{", self.id)?;
        for node in self.nodes() {
            let operation = node.operation();
            let (kind, parameters) = label(&operation);
            let mut text = kind.to_owned();
            if let Operation::Kernel(launch) = &operation {
                write!(text, "\n{}", launch.function.name().to_string_lossy())?;
            }
            if shows(parameters_flag(&operation)) && !parameters.is_empty() {
                write!(text, "\n{parameters}")?;
            }
            if shows(Flags::CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_ATTRIBUTES)
                && let Ok([cooperative, ..]) = node.attribute(Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
                && let Ok([priority, ..]) = node.attribute(Id::CU_LAUNCH_ATTRIBUTE_PRIORITY)
            {
                write!(
                    text,
                    "\ncooperative {cooperative}, priority {}",
                    priority as i32
                )?;
            }
            if shows(Flags::CU_GRAPH_DEBUG_DOT_FLAGS_HANDLES) {
                write!(text, "\nnode handle {:#x}", node.handle().0)?;
                if let Operation::Kernel(launch) = &operation {
                    write!(text, ", function handle {:#x}", launch.function.handle().0)?;
                }
            }
            writeln!(out, "node_{} [label={text:?}];", node.id)?;
            node::graphs(&operation)
                .iter()
                .try_for_each(|inner| inner.write_cluster(out, flags))?;
        }
        for (number, (from, to)) in self.edges().into_iter().enumerate() {
            write!(out, "node_{} -> node_{}", from.node.id, to.id)?;
            if shows(Flags::CU_GRAPH_DEBUG_DOT_FLAGS_EXTRA_TOPO_INFO) {
                write!(out, " [headlabel={number}]")?;
            }
            writeln!(out, ";")?;
        }
        writeln!(out, "}}")
    }
}
