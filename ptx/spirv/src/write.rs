//! Writes a prepared and structured function as an entry point.

mod arithmetic;
mod atomics;
mod lanes;
mod launch;
mod matrix;
mod memory;
mod vectors;

use crate::flow::{Construct, Structure};
use crate::module::{Id, Module, string};
use crate::ordering::Ordering;
use crate::prepare::Plan;
use ptx_abi::vulkan::Estimates;
use ptx_ir::{Block, EndKind, Function, Op, Table, Type, Value};
use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Capability, ExecutionMode, ExecutionModel, Op as Spv};
use std::collections::BTreeSet;

/// The global variables of an entry point.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Global {
    BuiltIn(BuiltIn),
    PushConstants,
    Local,
    /// Workgroup memory as an array of this type. All such views alias.
    Shared(Id),
}

struct Writer<'a> {
    m: &'a mut Module,
    function: &'a Function,
    plan: &'a Plan<'a>,
    ordering: &'a Ordering,
    spills: bool,
    ids: Table<Value, Id>,
    globals: FxHashMap<Global, Id>,
    float_widths: BTreeSet<u32>,
    slots: Table<ptx_ir::Slot, u32>,
}

pub fn entry_point(
    m: &mut Module,
    function: &Function,
    structure: &Structure,
    ordering: &Ordering,
    plan: &Plan<'_>,
    spills: bool,
) {
    let void = m.ty(Spv::TypeVoid, &[]);
    let signature = m.ty(Spv::TypeFunction, &[void]);
    let entry = m.op(Spv::Function, void, &[0, signature]);
    let mut writer = Writer {
        m,
        function,
        plan,
        ordering,
        spills,
        ids: Table::from(vec![0; function.values.len()]),
        globals: FxHashMap::default(),
        float_widths: BTreeSet::new(),
        slots: function.frame().0,
    };
    writer.body(structure);
    writer.m.effect(Spv::FunctionEnd, &[]);
    writer.declare(entry);
}

impl Writer<'_> {
    fn float(&mut self, bits: u32) -> Id {
        match bits {
            16 => self.m.require(Capability::Float16),
            64 => self.m.require(Capability::Float64),
            _ => {}
        }
        self.float_widths.insert(bits);
        self.m.ty(Spv::TypeFloat, &[bits])
    }

    fn words(&mut self, count: u32) -> Id {
        let word = self.m.int(32);
        self.m.vector(word, count)
    }

    fn ty(&mut self, ty: Type) -> Id {
        match ty {
            Type::Void => self.m.ty(Spv::TypeVoid, &[]),
            Type::I1 => self.m.ty(Spv::TypeBool, &[]),
            Type::I128 => self.words(4),
            Type::F32 => self.float(32),
            Type::F64 if self.plan.device.0.float64 => self.float(64),
            _ => self.m.int(ty.bits()),
        }
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Id {
        let (id, words) = (self.ty(ty), [bits as u32, (bits >> 32) as u32]);
        match (ty, bits) {
            (Type::I1, 0) => self.m.constant(Spv::ConstantFalse, id, &[]),
            (Type::I128, _) => self.m.constant(Spv::ConstantNull, id, &[]),
            (Type::I1, _) => self.m.constant(Spv::ConstantTrue, id, &[]),
            _ => self
                .m
                .constant(Spv::Constant, id, &words[..ty.bits().div_ceil(32) as usize]),
        }
    }

    fn get(&mut self, value: Value) -> Id {
        let inst = &self.function[value];
        match inst.op {
            Op::Const(bits) => self.constant(inst.ty, bits),
            Op::Undefined => {
                let ty = self.ty(inst.ty);
                self.m.constant(Spv::Undef, ty, &[])
            }
            _ => self.ids[value],
        }
    }

    fn op(&mut self, op: Spv, ty: Type, operands: &[u32]) -> Id {
        let ty = self.ty(ty);
        self.m.op(op, ty, operands)
    }

    /// An operation on a word and a constant.
    fn with_word(&mut self, op: Spv, value: Id, number: u32) -> Id {
        let number = self.m.word(number);
        self.op(op, Type::I32, &[value, number])
    }

    fn cast(&mut self, value: Id, from: Id, to: Id) -> Id {
        if from == to {
            value
        } else {
            self.m.op(Spv::Bitcast, to, &[value])
        }
    }

    fn global(&mut self, global: Global, make: impl FnOnce(&mut Self) -> Id) -> Id {
        self.globals.get(&global).copied().unwrap_or_else(|| {
            let id = make(self);
            self.globals.insert(global, id);
            id
        })
    }

    fn body(&mut self, structure: &Structure) {
        let function = self.function;
        let labels: FxHashMap<Block, Id> = structure
            .order
            .iter()
            .map(|&block| (block, self.m.id()))
            .collect();
        let mut sources: FxHashMap<Value, Vec<(Value, Id)>> = FxHashMap::default();
        for &block in &structure.order {
            for edge in &function[block].end.edges {
                for (&param, &arg) in function[edge.target].params.iter().zip(&edge.args) {
                    sources
                        .entry(param)
                        .or_default()
                        .push((arg, labels[&block]));
                }
            }
        }
        // Loop-carried values are defined after the phis that use them, so those are patched later.
        let mut blanks = Vec::new();
        for &block in &structure.order {
            let data = &function[block];
            self.m.effect(Spv::Label, &[labels[&block]]);
            for &param in &data.params {
                let pairs: Vec<u32> = sources[&param]
                    .iter()
                    .flat_map(|&(_, label)| [0, label])
                    .collect();
                self.ids[param] = self.op(Spv::Phi, function[param].ty, &pairs);
                let places = (self.m.code.0.len() - pairs.len()..).step_by(2);
                blanks.extend(places.zip(sources[&param].iter().map(|&(arg, _)| arg)));
            }
            if block == Function::ENTRY {
                self.define_frame();
            }
            self.instructions(&data.insts);
            let mut operands: Vec<Id> = data.end.args.iter().map(|&arg| self.get(arg)).collect();
            operands.extend(function.successors(block).map(|target| labels[&target]));
            match structure.constructs.get(&block) {
                Some(Construct::Selection { merge }) => {
                    self.m.effect(Spv::SelectionMerge, &[labels[merge], 0])
                }
                Some(Construct::Loop { merge, latch }) => {
                    self.m
                        .effect(Spv::LoopMerge, &[labels[merge], labels[latch], 0]);
                }
                None => {}
            }
            let end = match data.end.kind {
                EndKind::Jump => Spv::Branch,
                EndKind::Branch => Spv::BranchConditional,
                EndKind::Return => Spv::Return,
                _ => Spv::Unreachable,
            };
            self.m.effect(end, &operands);
        }
        for (place, value) in blanks {
            self.m.code.0[place] = self.get(value);
        }
    }

    fn instructions(&mut self, insts: &[Value]) {
        let function = self.function;
        let vectors = vectors::find(function, insts);
        for &value in insts {
            let inst = &function[value];
            if let Some(vector) = vectors.get(&value).filter(|_| self.pushed(inst).is_none()) {
                vector.iter().for_each(|vector| self.access_vector(vector));
                continue;
            }
            let args: Vec<Id> = inst.args.iter().map(|&arg| self.get(arg)).collect();
            self.ids[value] = None
                .or_else(|| self.arithmetic(inst, &args))
                .or_else(|| self.memory(inst, &args))
                .or_else(|| self.launch(inst))
                .or_else(|| self.lanes(value, &args))
                .or_else(|| self.matrix(inst, &args))
                .unwrap_or_else(|| unreachable!("{:?} is left for the SPIR-V writer", inst.op));
        }
    }

    fn mode(&mut self, entry: Id, mode: ExecutionMode, operands: &[u32]) {
        self.m
            .modes
            .push(Spv::ExecutionMode, &[&[entry, mode as u32], operands]);
    }

    fn declare(mut self, entry: Id) {
        match self.known_workgroup() {
            Some(size) => self.mode(entry, ExecutionMode::LocalSize, &size),
            None => {
                let size = self.workgroup();
                let mode = [entry, ExecutionMode::LocalSizeId as u32];
                self.m.modes.push(Spv::ExecutionModeId, &[&mode, &size]);
            }
        }
        if self.plan.subgroup_lanes.is_some() {
            self.m.require(Capability::GroupNonUniform);
            self.mode(entry, ExecutionMode::MaximallyReconvergesKHR, &[]);
        }
        let device = self.plan.device;
        for bits in std::mem::take(&mut self.float_widths) {
            let subnormals = match bits == 32 && self.plan.flush_subnormals {
                true => (
                    Capability::DenormFlushToZero,
                    ExecutionMode::DenormFlushToZero,
                ),
                false => (Capability::DenormPreserve, ExecutionMode::DenormPreserve),
            };
            // NVIDIA's driver rounds to nearest anyway, but asking for it makes each reciprocal a full
            // division.
            let is_default = bits == 32 && device.0.estimates == Estimates::Nvidia;
            let modes = [
                Some((
                    Capability::SignedZeroInfNanPreserve,
                    ExecutionMode::SignedZeroInfNanPreserve,
                )),
                (!is_default)
                    .then_some((Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE)),
                device.keeps_subnormals(bits).then_some(subnormals),
            ];
            for (capability, mode) in modes.into_iter().flatten() {
                self.m.require(capability);
                self.mode(entry, mode, &[bits]);
            }
        }
        let interface = Vec::from_iter(BTreeSet::from_iter(self.globals.into_values()));
        let (head, name) = (
            [ExecutionModel::GLCompute as u32, entry],
            string(&self.plan.info.symbol),
        );
        self.m
            .entry_points
            .push(Spv::EntryPoint, &[&head, &name, &interface]);
    }
}
