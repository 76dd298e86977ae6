//! The special registers. Every cluster is one block.

use crate::statement::Statement;
use ptx_abi::Hidden;
use ptx_ir::{Expr, Layout, Op, Type};
use ptx_syntax::ast::Name;

/// As on compute capability 8.6.
const WARPS_PER_MULTIPROCESSOR: u32 = 48;

pub fn is_vector(name: &str) -> bool {
    [
        "%tid",
        "%ntid",
        "%ctaid",
        "%nctaid",
        "%clusterid",
        "%nclusterid",
        "%cluster_ctaid",
        "%cluster_nctaid",
    ]
    .contains(&name)
}

fn is_numbered(name: &str, prefix: &str, count: u32) -> bool {
    name.strip_prefix(prefix)
        .and_then(|number| number.parse().ok())
        .is_some_and(|number: u32| number < count)
}

impl<'a> Statement<'a, '_> {
    pub fn special(&self, name: &Name<'a>) -> Option<Expr<'a>> {
        let b = self.b;
        let (word, long) = (|op| b.op(op, Type::I32, &[]), |op| b.op(op, Type::I64, &[]));
        if is_vector(name.text) {
            let axis = ["x", "y", "z", "w"]
                .iter()
                .position(|&axis| axis == name.selector)? as u8;
            return Some(match name.text {
                _ if axis == 3 => b.i32(0),
                "%tid" => word(Op::ThreadId(axis)),
                "%ntid" => word(Op::BlockSize(axis)),
                "%ctaid" | "%clusterid" => word(Op::BlockId(axis)),
                "%nctaid" | "%nclusterid" => word(Op::GridSize(axis)),
                "%cluster_ctaid" => b.i32(0),
                _ => b.i32(1),
            });
        }
        let own_lane = || b.i32(1) << b.lane();
        let dynamic_bytes = || self.hidden(Hidden::DynamicSharedBytes).low();
        Some(match name.text {
            "%laneid" => b.lane(),
            "%warpid" => b.linear_thread() >> 5,
            "%nwarpid" => b.i32(WARPS_PER_MULTIPROCESSOR),
            "%smid" => {
                let row = word(Op::BlockId(2)) * word(Op::GridSize(1)) + word(Op::BlockId(1));
                (row * word(Op::GridSize(0)) + word(Op::BlockId(0)))
                    % self.hidden(Hidden::Multiprocessors).low()
            }
            "%nsmid" => self.hidden(Hidden::Multiprocessors).low(),
            "%gridid" => self.hidden(Hidden::GridId),
            "%lanemask_eq" => own_lane(),
            "%lanemask_lt" => own_lane() - 1,
            "%lanemask_le" => (own_lane() << 1) - 1,
            "%lanemask_ge" => -own_lane(),
            "%lanemask_gt" => -(own_lane() << 1),
            "%clock" => long(Op::Clock).low(),
            "%clock_hi" => long(Op::Clock).high(),
            "%clock64" => long(Op::Clock),
            "%globaltimer" => long(Op::Time),
            "%globaltimer_lo" => long(Op::Time).low(),
            "%globaltimer_hi" => long(Op::Time).high(),
            "%envreg1" => self.hidden(Hidden::GridWorkspace).high(),
            "%envreg2" => self.hidden(Hidden::GridWorkspace).low(),
            "%dynamic_smem_size" => dynamic_bytes(),
            "%total_smem_size" | "%aggr_smem_size" => {
                word(Op::SharedAddress(
                    self.function.context.add_shared(Layout::default()),
                )) + dynamic_bytes()
            }
            "%is_explicit_cluster" => b.bool(false),
            "%cluster_nctarank" => b.i32(1),
            "%cluster_ctarank" | "%current_graph_exec" => b.i32(0),
            // No shared memory is reserved, and no performance counter is set up.
            "%reserved_smem_offset_begin"
            | "%reserved_smem_offset_end"
            | "%reserved_smem_offset_cap" => b.i32(0),
            other
                if is_numbered(other, "%reserved_smem_offset_", 2)
                    || is_numbered(other, "%envreg", 32) =>
            {
                b.i32(0)
            }
            other if is_numbered(other.trim_end_matches("_64"), "%pm", 8) => b.i32(0),
            _ => return None,
        })
    }
}
