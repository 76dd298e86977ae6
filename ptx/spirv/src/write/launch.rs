//! Launch state: thread and block indices, push constants and memory sizes.

use super::{Global, Writer};
use crate::input::Input;
use crate::module::Id;
use ptx_abi::vulkan::{Arguments, constant, push, workgroup};
use ptx_ir::{Inst, Op, Type};
use spirv::{BuiltIn, Capability, Decoration, Op as Spv, StorageClass};

impl Writer<'_> {
    pub fn launch(&mut self, inst: &Inst) -> Option<Id> {
        Some(match inst.op {
            Op::ThreadId(axis) => self.built_in_axis(BuiltIn::LocalInvocationId, axis),
            Op::BlockId(axis) => {
                let first = self.push_constant(push::FIRST_BLOCK + 4 * u32::from(axis), Type::I32);
                let own = self.built_in_axis(BuiltIn::WorkgroupId, axis);
                self.op(Spv::IAdd, Type::I32, &[first, own])
            }
            Op::BlockSize(axis) => match self.plan.shape.block {
                Some(block) => self.m.word(block[usize::from(axis)]),
                None => self.m.specialised(constant::BLOCK + u32::from(axis), 1),
            },
            Op::GridSize(axis) => self.push_constant(push::GRID + 4 * u32::from(axis), Type::I32),
            Op::Arguments => match self.plan.arguments {
                Arguments::InMemory => self.push_constant(push::ARGUMENTS, Type::I64),
                // Only loads use this address, and they read the push constants directly.
                Arguments::Pushed => self.constant(Type::I64, 0),
            },
            Op::Clock if self.plan.device.0.clock_picoseconds.is_none() => {
                self.ticks(spirv::Scope::Subgroup)
            }
            Op::Clock | Op::Time => self.nanoseconds(),
            op => match Input::of(op)? {
                Input::Invocation => self.invocation(),
                Input::Scratch => self.scratch(),
                Input::Spilled => self.spilled(),
            },
        })
    }

    pub fn built_in(&mut self, built_in: BuiltIn, length: u32) -> Id {
        let ty = self.words(length);
        let variable = self.global(Global::BuiltIn(built_in), |w| {
            let variable = w.m.variable(StorageClass::Input, ty);
            w.m.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
            variable
        });
        self.m.op(Spv::Load, ty, &[variable])
    }

    fn built_in_axis(&mut self, built_in: BuiltIn, axis: u8) -> Id {
        let all = self.built_in(built_in, 3);
        self.op(Spv::CompositeExtract, Type::I32, &[all, axis.into()])
    }

    pub fn push_constant(&mut self, offset: u32, ty: Type) -> Id {
        if ty.bytes() > 4 {
            let (half, whole) = (Type::int(ty.bits() / 2), Type::int(ty.bits()));
            let [low, high] = [0, half.bytes()].map(|at| self.push_constant(offset + at, half));
            let (bits, from, to) = (self.concat(low, high, whole), self.ty(whole), self.ty(ty));
            return self.cast(bits, from, to);
        }
        let word = self.m.int(32);
        let block = self.global(Global::PushConstants, |w| {
            let arguments = match w.plan.arguments {
                Arguments::Pushed => w.plan.info.argument_bytes(),
                Arguments::InMemory => 8,
            };
            let length = w.m.word((push::ARGUMENTS + arguments) / 4);
            let block = w.m.array_block(word, 4, length);
            w.m.variable(StorageClass::PushConstant, block)
        });
        let pointer = self.m.pointer(StorageClass::PushConstant, word);
        let path = [block, self.m.word(0), self.m.word(offset / 4)];
        let pointer = self.m.op(Spv::AccessChain, pointer, &path);
        let bits = self.m.op(Spv::Load, word, &[pointer]);
        if ty.bytes() < 4 {
            let shifted = self.with_word(Spv::ShiftRightLogical, bits, offset % 4 * 8);
            return self.op(Spv::UConvert, ty, &[shifted]);
        }
        let to = self.ty(ty);
        self.cast(bits, word, to)
    }

    /// Vulkan doesn't promise that subgroups follow the invocations' own index.
    pub fn invocation(&mut self) -> Id {
        let Some(lanes) = self.plan.subgroup_lanes else {
            return self.built_in(BuiltIn::LocalInvocationIndex, 1);
        };
        let subgroup = self.built_in(BuiltIn::SubgroupId, 1);
        let first = self.with_word(Spv::IMul, subgroup, lanes);
        let lane = self.built_in(BuiltIn::SubgroupLocalInvocationId, 1);
        self.op(Spv::IAdd, Type::I32, &[first, lane])
    }

    /// A zero that the driver must treat as non-uniform. It relies on no grid being 2³¹ blocks wide.
    pub fn varying_zero(&mut self) -> Id {
        let width = self.push_constant(push::GRID, Type::I32);
        let unknown = self.with_word(Spv::ShiftRightLogical, width, 31);
        let invocation = self.invocation();
        let zero = self.op(Spv::BitwiseAnd, Type::I32, &[unknown, invocation]);
        self.op(Spv::UConvert, Type::I64, &[zero])
    }

    pub fn known_workgroup(&self) -> Option<[u32; 3]> {
        Some(workgroup(self.plan.shape.block?, self.plan.subgroup_lanes))
    }

    pub fn workgroup(&mut self) -> [Id; 3] {
        match self.known_workgroup() {
            Some(size) => size.map(|extent| self.m.word(extent)),
            None => [0, 1, 2].map(|axis| {
                let default = if axis == 0 { 64 } else { 1 };
                self.m.specialised(constant::WORKGROUP + axis, default)
            }),
        }
    }

    fn shared_bytes(&mut self) -> Id {
        let least = self
            .plan
            .info
            .dynamic_shared_offset
            .clamp(16, self.plan.device.0.shared_bytes);
        self.m
            .specialised(constant::SHARED_BYTES, least.next_multiple_of(16))
    }

    /// The compiler's own memory follows the program's, unless it is spilled.
    fn scratch(&mut self) -> Id {
        let fixed = self.m.word(self.plan.fixed_scratch_bytes);
        if !self.plan.uses_shared || self.spills {
            return fixed;
        }
        let start = self.shared_bytes();
        self.m.derived(Spv::IAdd, start, fixed)
    }

    pub fn workgroup_bytes(&mut self) -> Id {
        match self.spills {
            true => self.shared_bytes(),
            false => self.end_of_scratch(),
        }
    }

    fn end_of_scratch(&mut self) -> Id {
        let (start, per_warp) = (self.scratch(), self.plan.scratch.bytes_per_warp());
        if per_warp == 0 {
            return start;
        }
        let [x, y, z] = self.workgroup();
        let [almost, lanes, per_warp] = [31, 32, per_warp].map(|number| self.m.word(number));
        let steps = [
            (Spv::IMul, y),
            (Spv::IMul, z),
            (Spv::IAdd, almost),
            (Spv::UDiv, lanes),
            (Spv::IMul, per_warp),
            (Spv::IAdd, start),
        ];
        steps.into_iter().fold(x, |so_far, (op, operand)| {
            self.m.derived(op, so_far, operand)
        })
    }

    fn spilled(&mut self) -> Id {
        let mut number = self.built_in_axis(BuiltIn::WorkgroupId, 2);
        for axis in [1, 0] {
            let count = self.built_in_axis(BuiltIn::NumWorkgroups, axis);
            let before = self.op(Spv::IMul, Type::I32, &[number, count]);
            let own = self.built_in_axis(BuiltIn::WorkgroupId, axis);
            number = self.op(Spv::IAdd, Type::I32, &[before, own]);
        }
        let bytes = self.end_of_scratch();
        let factors = [number, bytes].map(|word| self.op(Spv::UConvert, Type::I64, &[word]));
        let offset = self.op(Spv::IMul, Type::I64, &factors);
        let start = self.push_constant(push::SPILLED, Type::I64);
        self.op(Spv::IAdd, Type::I64, &[start, offset])
    }

    fn ticks(&mut self, scope: spirv::Scope) -> Id {
        self.m.require(Capability::ShaderClockKHR);
        let scope = self.m.word(scope as u32);
        self.op(Spv::ReadClockKHR, Type::I64, &[scope])
    }

    fn nanoseconds(&mut self) -> Id {
        /// The length of a tick has this many bits after the point.
        const FRACTION: u64 = 4;
        let ticks = self.ticks(spirv::Scope::Device);
        let picoseconds = u64::from(self.plan.device.0.clock_picoseconds.unwrap_or(1000));
        let [whole, part] = [
            picoseconds / 1000,
            ((picoseconds % 1000) << FRACTION) / 1000,
        ];
        let [whole, part, fraction] =
            [whole, part, FRACTION].map(|number| self.constant(Type::I64, number));
        let coarse = self.op(Spv::ShiftRightLogical, Type::I64, &[ticks, fraction]);
        let terms =
            [[ticks, whole], [coarse, part]].map(|factors| self.op(Spv::IMul, Type::I64, &factors));
        self.op(Spv::IAdd, Type::I64, &terms)
    }
}
