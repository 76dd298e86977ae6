//! What is uniform across a warp or a wave, given how threads are numbered.

use ptx_ir::analysis::{Loops, Uniformity};
use ptx_ir::{Collective, Function, Op, Value};

pub fn uniformity(
    function: &Function,
    loops: &Loops,
    block: Option<[u32; 3]>,
    lanes: u32,
) -> Uniformity {
    let [width, height, depth] = block.unwrap_or([1, 3, 3]);
    // Then x has the same high bits in all lanes.
    let rows_hold_waves = width % lanes == 0 || height * depth == 1;
    let is_x = |value: Value| rows_hold_waves && function[value].op == Op::ThreadId(0);
    let constant = |value: Value| function.as_constant(value);
    let low_bits = |value: Value| constant(value).map(|bits| bits % u64::from(lanes));
    Uniformity::new(function, loops, |value| {
        let args = &function[value].args;
        let uniform = match function[value].op {
            Op::ThreadId(1) => width % lanes == 0,
            Op::ThreadId(2) => width * height % lanes == 0,
            Op::Shr(_) => {
                is_x(args[0])
                    && constant(args[1])
                        .is_some_and(|count| (lanes.ilog2().into()..32).contains(&count))
            }
            Op::And | Op::Div(_) => is_x(args[0]) && low_bits(args[1]) == Some(0),
            Op::Less(_) => {
                is_x(args[0]) && low_bits(args[1]) == Some(0)
                    || is_x(args[1]) && low_bits(args[0]) == Some(u64::from(lanes) - 1)
            }
            Op::Rendezvous(_) => true,
            Op::Ballot | Op::Shuffle | Op::Collective(_) if lanes > 32 => return Some(false),
            Op::Collective(Collective::Ballot | Collective::Reduce(_)) => {
                constant(args[0]).is_some()
            }
            Op::Collective(Collective::Shuffle) => constant(args[2]).is_some(),
            _ => false,
        };
        uniform.then_some(true)
    })
}
