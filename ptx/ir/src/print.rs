//! The text form, for people.

use crate::analysis::Cfg;
use crate::{Function, Kernel, Op, Type, Value, eval};
use std::fmt::{self, Display, Formatter};

fn operands(function: &Function, values: &[Value]) -> String {
    let operand = |&value: &Value| match (function[value].op, function[value].ty) {
        (Op::Const(bits), ty) if ty.is_float() => format!("{:?}", eval::float(ty, bits)),
        (Op::Const(bits), Type::I1) => (bits == 1).to_string(),
        (Op::Const(bits), ty) => ty.signed(bits).to_string(),
        (Op::Undefined, _) => "undefined".to_owned(),
        _ => format!("{value:?}"),
    };
    values.iter().map(operand).collect::<Vec<_>>().join(", ")
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} -> {:?}", self.name, self.results)?;
        for (slot, layout) in self.slots.iter() {
            writeln!(
                f,
                "  {slot:?}: {} bytes, aligned to {}",
                layout.size, layout.align
            )?;
        }
        for &block in Cfg::new(self).order() {
            let data = &self[block];
            let params: Vec<_> = data
                .params
                .iter()
                .map(|&param| format!("{param:?}: {:?}", self[param].ty))
                .collect();
            writeln!(f, "{block:?}({}):", params.join(", "))?;
            for &value in &data.insts {
                let inst = &self[value];
                writeln!(
                    f,
                    "  {value:?}: {:?} = {:?} {}",
                    inst.ty,
                    inst.op,
                    operands(self, &inst.args)
                )?;
            }
            write!(
                f,
                "  {:?} {}",
                data.end.kind,
                operands(self, &data.end.args)
            )?;
            for edge in &data.end.edges {
                write!(f, " -> {:?}({})", edge.target, operands(self, &edge.args))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.functions
            .iter()
            .try_for_each(|(id, function)| writeln!(f, "{id:?} {function}"))
    }
}
