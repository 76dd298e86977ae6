//! Barriers, and warps that are subgroups. Each half of a subgroup of 64 is a warp.

use super::Writer;
use super::atomics::BOTH;
use crate::module::Id;
use ptx_ir::{Op, Type, Value};
use spirv::{BuiltIn, Capability, GroupOperation, MemorySemantics, Op as Spv, Scope};

impl Writer<'_> {
    pub fn lanes(&mut self, value: Value, args: &[Id]) -> Option<Id> {
        let inst = &self.function[value];
        let subgroup = self.m.word(Scope::Subgroup as u32);
        let is_wide = self.plan.subgroup_lanes == Some(64);
        Some(match inst.op {
            Op::Barrier => self.barrier(Scope::Workgroup, self.ordering.global.contains(&value)),
            Op::WarpFence => self.barrier(Scope::Subgroup, self.ordering.global.contains(&value)),
            Op::Yield | Op::HoldLoads => 0,
            Op::WaveAll => {
                self.m.require(Capability::GroupNonUniformVote);
                self.op(Spv::GroupNonUniformAll, Type::I1, &[subgroup, args[0]])
            }
            Op::WaveCount => {
                self.m.require(Capability::GroupNonUniformBallot);
                let here = self.constant(Type::I1, 1);
                let here = self.op(Spv::GroupNonUniformBallot, Type::I128, &[subgroup, here]);
                let operands = [subgroup, GroupOperation::Reduce as u32, here];
                self.op(Spv::GroupNonUniformBallotBitCount, Type::I32, &operands)
            }
            Op::Ballot => {
                self.m.require(Capability::GroupNonUniformBallot);
                let all = self.op(Spv::GroupNonUniformBallot, Type::I128, &[subgroup, args[0]]);
                if !is_wide {
                    return Some(self.op(Spv::CompositeExtract, Type::I32, &[all, 0]));
                }
                let lane = self.built_in(BuiltIn::SubgroupLocalInvocationId, 1);
                let half = self.with_word(Spv::ShiftRightLogical, lane, 5);
                self.op(Spv::VectorExtractDynamic, Type::I32, &[all, half])
            }
            Op::Shuffle => {
                self.m.require(Capability::GroupNonUniformShuffle);
                let mut from = args[1];
                if is_wide {
                    let lane = self.built_in(BuiltIn::SubgroupLocalInvocationId, 1);
                    let half = self.with_word(Spv::BitwiseAnd, lane, 32);
                    from = self.op(Spv::BitwiseOr, Type::I32, &[from, half]);
                }
                self.op(
                    Spv::GroupNonUniformShuffle,
                    Type::I32,
                    &[subgroup, args[0], from],
                )
            }
            _ => return None,
        })
    }

    fn barrier(&mut self, scope: Scope, orders_global: bool) -> Id {
        let mut semantics = BOTH | MemorySemantics::WORKGROUP_MEMORY;
        semantics.set(MemorySemantics::UNIFORM_MEMORY, orders_global);
        let operands = [scope as u32, scope as u32, semantics.bits()].map(|word| self.m.word(word));
        self.m.effect(Spv::ControlBarrier, &operands);
        0
    }
}
