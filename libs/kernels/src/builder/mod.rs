//! Writes PTX from Rust expressions. Rust's loops unroll, and the builder's become the kernel's.

mod arguments;
mod control;
mod functions;
mod memory;
mod number;
mod special;
mod value;
mod warp;

pub use memory::{Address, Atomic};
pub use number::Number;
pub use value::{Kind, Operand, Value};
pub use warp::{Factors, LANES, Shuffle};

use crate::Text;
use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::fmt::{Display, Write};

#[derive(Default)]
pub struct Builder {
    declarations: RefCell<String>,
    body: RefCell<String>,
    names: Cell<u32>,
    resident_blocks: Cell<Option<u32>>,
    /// What the module declares beside the kernel.
    globals: Cell<&'static str>,
}

/// Registers as PTX lists them, in braces if there are several.
fn list(values: &[Value<'_>]) -> String {
    let names: Vec<_> = values.iter().map(Value::to_string).collect();
    match &names[..] {
        [only] => only.clone(),
        _ => format!("{{{}}}", names.join(", ")),
    }
}

impl Builder {
    pub(crate) fn finish(&self, name: &CStr, block: [u32; 2]) -> Text {
        let (body, fields) = arguments::pack(&self.body.borrow());
        let parameter_bytes = fields.iter().map(|it| it.len()).sum::<usize>().max(1);
        let ([width, height], name) = (block, name.to_string_lossy());
        let resident = self.resident_blocks.get();
        let resident = resident.map_or(String::new(), |blocks| format!(".minnctapersm {blocks}\n"));
        let ptx = format!(
            ".version 7.1\n.target sm_80\n.address_size 64\n{}\
             .visible .entry {name}(.param .align 8 .b8 arguments[{parameter_bytes}])\n\
             .reqntid {width}, {height}, 1\n{resident}{{\n{}{body}ret;\n}}\n",
            self.globals.get(),
            self.declarations.borrow(),
        );
        Text { ptx, fields }
    }

    /// Asks the compiler to use so few registers that this many blocks fit on a multiprocessor.
    pub fn keep_resident(&self, blocks: u32) {
        self.resident_blocks.set(Some(blocks));
    }

    fn name(&self) -> u32 {
        self.names.replace(self.names.get() + 1)
    }

    fn declare(&self, text: impl Display) {
        let _ = writeln!(self.declarations.borrow_mut(), "{text}");
    }

    fn line(&self, text: impl Display) {
        let _ = writeln!(self.body.borrow_mut(), "{text}");
    }

    fn register(&self, kind: Kind) -> Value<'_> {
        let value = Value::new(self, kind, self.name());
        let declared = if kind.is_float() {
            kind.name()
        } else {
            kind.bits_name()
        };
        self.declare(format_args!(".reg .{declared} {value};"));
        value
    }

    fn registers(&self, kind: Kind, count: usize) -> Vec<Value<'_>> {
        (0..count).map(|_| self.register(kind)).collect()
    }

    fn value(&self, kind: Kind, opcode: impl Display, operands: impl Display) -> Value<'_> {
        let value = self.register(kind);
        self.line(format_args!("{opcode} {value}, {operands};"));
        value
    }

    /// A new register, which may also serve as a variable.
    pub fn constant(&self, kind: Kind, number: f64) -> Value<'_> {
        self.value(kind, format_args!("mov.{kind}"), kind.literal(number))
    }

    pub fn index(&self, number: i64) -> Value<'_> {
        self.constant(Kind::S64, number as f64)
    }

    fn special(&self, name: &str, axis: usize) -> Value<'_> {
        let axis = ["x", "y", "z"][axis];
        self.value(Kind::S32, "mov.u32", format_args!("%{name}.{axis}"))
    }

    /// The thread's place in its block, in 32 bits.
    pub fn thread(&self, axis: usize) -> Value<'_> {
        self.special("tid", axis)
    }

    /// The block's place in the grid, in 64 bits.
    pub fn block(&self, axis: usize) -> Value<'_> {
        self.special("ctaid", axis).to(Kind::S64)
    }

    pub fn blocks(&self, axis: usize) -> Value<'_> {
        self.special("nctaid", axis).to(Kind::S64)
    }
}
