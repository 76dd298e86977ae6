//! The words of a SPIR-V module, section by section.

use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Capability, Decoration, GlslStd450Op, MemoryModel, Op, StorageClass};
use std::collections::BTreeSet;

pub type Id = u32;

const VERSION: u32 = 0x0001_0600;
/// The id of the extended instructions.
const GLSL: Id = 1;

#[derive(Default)]
pub struct Module {
    ids: u32,
    capabilities: BTreeSet<Capability>,
    pub entry_points: Section,
    pub modes: Section,
    decorations: Section,
    globals: Section,
    pub code: Section,
    /// Deduplicates types and constants, keyed by opcode and operands.
    known: FxHashMap<(Op, Vec<u32>), Id>,
    specialisations: FxHashMap<u32, Id>,
}

#[derive(Default)]
pub struct Section(pub Vec<u32>);

impl Section {
    pub fn push(&mut self, op: Op, parts: &[&[u32]]) {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        self.0.push((length as u32 + 1) << 16 | op as u32);
        parts.iter().for_each(|part| self.0.extend(*part));
    }
}

pub fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect()
}

fn extension(capability: Capability) -> Option<&'static str> {
    use Capability::*;
    Some(match capability {
        WorkgroupMemoryExplicitLayoutKHR => "SPV_KHR_workgroup_memory_explicit_layout",
        AtomicFloat32AddEXT | AtomicFloat64AddEXT => "SPV_EXT_shader_atomic_float_add",
        ShaderClockKHR => "SPV_KHR_shader_clock",
        CooperativeMatrixKHR => "SPV_KHR_cooperative_matrix",
        BFloat16TypeKHR => "SPV_KHR_bfloat16",
        FMAKHR => "SPV_KHR_fma",
        // This extension has no capability of its own, and every kernel that uses subgroups needs it.
        GroupNonUniform => "SPV_KHR_maximal_reconvergence",
        _ => return None,
    })
}

impl Module {
    pub fn id(&mut self) -> Id {
        self.ids += 1;
        GLSL + self.ids
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        self.decorations
            .push(Op::Decorate, &[&[id, decoration as u32], operands]);
    }

    /// A type that is distinct from any other, so that it can be decorated.
    pub fn new_type(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        self.globals.push(op, &[&[id], operands]);
        id
    }

    pub fn ty(&mut self, op: Op, operands: &[u32]) -> Id {
        self.once(op, operands, |module| module.new_type(op, operands))
    }

    fn once(&mut self, op: Op, operands: &[u32], make: impl FnOnce(&mut Self) -> Id) -> Id {
        let key = (op, operands.to_vec());
        self.known.get(&key).copied().unwrap_or_else(|| {
            let id = make(self);
            self.known.insert(key, id);
            id
        })
    }

    pub fn int(&mut self, bits: u32) -> Id {
        match bits {
            8 => self.require(Capability::Int8),
            16 => self.require(Capability::Int16),
            _ => {}
        }
        self.ty(Op::TypeInt, &[bits, 0])
    }

    pub fn vector(&mut self, element: Id, length: u32) -> Id {
        match length {
            1 => element,
            _ => self.ty(Op::TypeVector, &[element, length]),
        }
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.ty(Op::TypePointer, &[class as u32, pointee])
    }

    /// A `Block` structure with one member, at offset 0 and with these decorations.
    pub fn block(&mut self, member: Id, decorations: &[Decoration]) -> Id {
        let key: Vec<u32> = decorations
            .iter()
            .map(|&each| each as u32)
            .chain([member])
            .collect();
        // Not keyed as `TypeStruct`, where a decoration's number could be mistaken for a member's id.
        self.once(Op::MemberDecorate, &key, |module| {
            let id = module.new_type(Op::TypeStruct, &[member]);
            module.decorate(id, Decoration::Block, &[]);
            let section = &mut module.decorations;
            section.push(
                Op::MemberDecorate,
                &[&[id, 0, Decoration::Offset as u32, 0]],
            );
            for &decoration in decorations {
                section.push(Op::MemberDecorate, &[&[id, 0, decoration as u32]]);
            }
            id
        })
    }

    /// A block that holds just an array.
    pub fn array_block(&mut self, element: Id, stride: u32, length: Id) -> Id {
        let array = self.new_type(Op::TypeArray, &[element, length]);
        self.decorate(array, Decoration::ArrayStride, &[stride]);
        self.block(array, &[])
    }

    fn new_global(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.globals.push(op, &[&[ty, id], operands]);
        id
    }

    pub fn constant(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let key = [&[ty], operands].concat();
        self.once(op, &key, |module| module.new_global(op, ty, operands))
    }

    pub fn word(&mut self, number: u32) -> Id {
        let ty = self.int(32);
        self.constant(Op::Constant, ty, &[number])
    }

    /// The specialisation constant with this number.
    pub fn specialised(&mut self, number: u32, default: u32) -> Id {
        self.specialisations
            .get(&number)
            .copied()
            .unwrap_or_else(|| {
                let ty = self.int(32);
                let id = self.new_global(Op::SpecConstant, ty, &[default]);
                self.decorate(id, Decoration::SpecId, &[number]);
                self.specialisations.insert(number, id);
                id
            })
    }

    /// An operation on two 32-bit specialisation constants, evaluated when the pipeline is created.
    pub fn derived(&mut self, op: Op, a: Id, b: Id) -> Id {
        let ty = self.int(32);
        self.constant(Op::SpecConstantOp, ty, &[op as u32, a, b])
    }

    pub fn variable(&mut self, class: StorageClass, ty: Id) -> Id {
        let pointer = self.pointer(class, ty);
        self.new_global(Op::Variable, pointer, &[class as u32])
    }

    /// Appends an instruction that has a result.
    pub fn op(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.code.push(op, &[&[ty, id], operands]);
        id
    }

    pub fn glsl(&mut self, op: GlslStd450Op, ty: Id, operands: &[Id]) -> Id {
        self.op(Op::ExtInst, ty, &[&[GLSL, op as u32], operands].concat())
    }

    pub fn effect(&mut self, op: Op, operands: &[u32]) {
        self.code.push(op, &[operands]);
    }

    pub fn finish(mut self) -> Vec<u8> {
        use Capability::*;
        self.capabilities.extend([
            Shader,
            Int64,
            PhysicalStorageBufferAddresses,
            VulkanMemoryModel,
            VulkanMemoryModelDeviceScope,
        ]);
        let mut head = Section(vec![spirv::MAGIC_NUMBER, VERSION, 0, self.id(), 0]);
        for &capability in &self.capabilities {
            head.push(Op::Capability, &[&[capability as u32]]);
        }
        for name in BTreeSet::from_iter(self.capabilities.into_iter().filter_map(extension)) {
            head.push(Op::Extension, &[&string(name)]);
        }
        head.push(Op::ExtInstImport, &[&[GLSL], &string("GLSL.std.450")]);
        let addresses = AddressingModel::PhysicalStorageBuffer64;
        head.push(
            Op::MemoryModel,
            &[&[addresses as u32, MemoryModel::Vulkan as u32]],
        );
        [
            head,
            self.entry_points,
            self.modes,
            self.decorations,
            self.globals,
            self.code,
        ]
        .into_iter()
        .flat_map(|section| section.0)
        .flat_map(u32::to_le_bytes)
        .collect()
    }
}
