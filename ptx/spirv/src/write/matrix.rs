//! Cooperative matrices. The back end has learnt which lane holds which element, so they are filled and read
//! one element at a time, which drivers turn into plain registers.

use super::Writer;
use crate::module::Id;
use ptx_abi::matrix::{Component, MatrixShape};
use ptx_ir::{Inst, Op, TileProduct, Type};
use spirv::{
    Capability, CooperativeMatrixOperands as Operands, CooperativeMatrixUse as Role, FPEncoding,
    Op as Spv, Scope,
};

impl Writer<'_> {
    pub fn matrix(&mut self, inst: &Inst, args: &[Id]) -> Option<Id> {
        Some(match inst.op {
            Op::Tile(product) => self.multiply(product, args),
            Op::Result(index) if let Op::Tile(product) = self.function[inst.args[0]].op => {
                self.register(args[0], product.shape.components[2], index.into())
            }
            _ => return None,
        })
    }

    fn component(&mut self, component: Component) -> Id {
        match component {
            Component::F16 => self.float(16),
            Component::F32 => self.float(32),
            Component::Bf16 => {
                self.m.require(Capability::BFloat16TypeKHR);
                self.m.require(Capability::BFloat16CooperativeMatrixKHR);
                let encoding = FPEncoding::BFloat16KHR as u32;
                self.m.ty(Spv::TypeFloat, &[16, encoding])
            }
            Component::U8 => self.m.int(8),
            Component::I8 | Component::I32 => {
                let bits = 32 / component.per_register();
                self.m.int(bits);
                self.m.ty(Spv::TypeInt, &[bits, 1])
            }
        }
    }

    fn matrix_type(&mut self, shape: MatrixShape, operand: usize) -> Id {
        self.m.require(Capability::CooperativeMatrixKHR);
        let [m, n, k] = shape.size.map(u32::from);
        let (rows, columns, role) = [
            (m, k, Role::MatrixAKHR),
            (k, n, Role::MatrixBKHR),
            (m, n, Role::MatrixAccumulatorKHR),
        ][operand];
        let component = self.component(shape.components[operand]);
        let numbers = [Scope::Subgroup as u32, rows, columns, role as u32];
        let [scope, rows, columns, role] = numbers.map(|it| self.m.word(it));
        let operands = [component, scope, rows, columns, role];
        self.m.ty(Spv::TypeCooperativeMatrixKHR, &operands)
    }

    /// With all elements of the registers, or the given one of each.
    fn filled(
        &mut self,
        shape: MatrixShape,
        operand: usize,
        registers: &[Id],
        only: Option<u32>,
    ) -> Id {
        let (ty, component) = (self.matrix_type(shape, operand), shape.components[operand]);
        let (element, count) = (self.component(component), component.per_register());
        let (word, vector) = (self.m.int(32), self.m.vector(element, count));
        let zero = self.m.constant(Spv::Constant, element, &[0]);
        let mut matrix = self.m.constant(Spv::ConstantComposite, ty, &[zero]);
        let mut place = 0;
        for &register in registers {
            let elements = self.cast(register, word, vector);
            for index in only.map_or(0..count, |it| it..it + 1) {
                let value = match count {
                    1 => elements,
                    _ => self
                        .m
                        .op(Spv::CompositeExtract, element, &[elements, index]),
                };
                matrix = (self.m).op(Spv::CompositeInsert, ty, &[value, matrix, place]);
                place += 1;
            }
        }
        matrix
    }

    fn multiply(&mut self, product: TileProduct, args: &[Id]) -> Id {
        let ([a, b, c], units) = (product.operands(args), &self.plan.device.0.matrices);
        let unit = units
            .iter()
            .find(|it| it.shape.components == product.shape.components);
        let shape = unit.expect("the product is for a unit").shape;
        let parts = u32::from(product.shape.size[2] / shape.size[2]);
        let mut sums = self.filled(shape, 2, c, None);
        for part in 0..parts {
            let only = (parts > 1).then_some(part);
            let [a, b] = [(0, a), (1, b)].map(|(side, it)| self.filled(shape, side, it, only));
            sums = self.multiply_once(shape, vec![a, b, sums]);
        }
        sums
    }

    fn multiply_once(&mut self, shape: MatrixShape, mut operands: Vec<Id>) -> Id {
        if shape.components[2] == Component::I32 {
            let mut signs = Operands::MATRIX_C_SIGNED_COMPONENTS_KHR
                | Operands::MATRIX_RESULT_SIGNED_COMPONENTS_KHR;
            let [a, b, _] = shape.components.map(|it| it == Component::I8);
            signs.set(Operands::MATRIX_A_SIGNED_COMPONENTS_KHR, a);
            signs.set(Operands::MATRIX_B_SIGNED_COMPONENTS_KHR, b);
            operands.push(signs.bits());
        }
        let ty = self.matrix_type(shape, 2);
        self.m.op(Spv::CooperativeMatrixMulAddKHR, ty, &operands)
    }

    fn register(&mut self, matrix: Id, component: Component, number: u32) -> Id {
        let (element, count) = (self.component(component), component.per_register());
        let indices = number * count..(number + 1) * count;
        let read = |index| self.m.op(Spv::CompositeExtract, element, &[matrix, index]);
        let elements = Vec::from_iter(indices.map(read));
        let whole = match elements[..] {
            [only] => only,
            _ => {
                let vector = self.m.vector(element, count);
                self.m.op(Spv::CompositeConstruct, vector, &elements)
            }
        };
        self.op(Spv::Bitcast, Type::I32, &[whole])
    }
}
