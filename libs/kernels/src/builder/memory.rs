//! Addresses, and the loads, stores, atomics and asynchronous copies at them.

use super::{Builder, Kind, Value, list};
use crate::element::Real;
use std::fmt::{self, Display};
use std::ops::Add;

/// A place in global or shared memory. Adding to it counts bytes.
#[derive(Clone, Copy)]
pub struct Address<'c> {
    space: &'static str,
    base: Value<'c>,
    offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    Add,
    Min,
    Max,
    And,
    Or,
    Exchange,
}

impl Builder {
    /// A new array in shared memory. Some devices have no more than 32 KiB of it that is fast.
    pub fn shared(&self, bytes: i64) -> Address<'_> {
        let name = self.name();
        self.declare(format_args!(".shared .align 16 .b8 array{name}[{bytes}];"));
        Address {
            space: "shared",
            base: self.value(Kind::S32, "mov.u32", format_args!("array{name}")),
            offset: 0,
        }
    }

    /// A pointer to 16 bytes of zeros in global memory.
    pub fn zeros(&self) -> Value<'_> {
        self.globals.set(".global .align 16 .b8 zeros[16];\n");
        self.value(Kind::S64, "mov.u64", "zeros")
    }

    /// Closes a group of the thread's asynchronous copies.
    pub fn commit_copies(&self) {
        self.line("cp.async.commit_group;");
    }

    /// Waits until at most this many of the thread's latest groups of copies are unfinished.
    pub fn wait_for_copies(&self, unfinished: u32) {
        self.line(format_args!("cp.async.wait_group {unfinished};"));
    }

    /// Makes the thread's earlier stores visible to the whole device before its later ones.
    pub fn fence(&self) {
        self.line("membar.gl;");
    }
}

impl<'c> Value<'c> {
    /// The place in global memory that this pointer names.
    pub fn global(self) -> Address<'c> {
        Address {
            space: "global",
            base: self,
            offset: 0,
        }
    }
}

impl Display for Address<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}+{}]", self.base, self.offset)
    }
}

impl Add<i64> for Address<'_> {
    type Output = Self;

    fn add(self, bytes: i64) -> Self {
        let offset = self.offset + bytes;
        Self { offset, ..self }
    }
}

impl<'c> Add<Value<'c>> for Address<'c> {
    type Output = Self;

    fn add(self, bytes: Value<'c>) -> Self {
        let base = self.base + bytes;
        Self { base, ..self }
    }
}

fn vector(count: usize) -> &'static str {
    ["", ".v2", ".v4"][count.ilog2() as usize]
}

impl<'c> Address<'c> {
    /// The number here, in its working type.
    pub fn load(self, real: Real) -> Value<'c> {
        match real {
            Real::F16 | Real::Bf16 => self.load_vector(Kind::Half, 1)[0].widened(real),
            Real::I8 => {
                let opcode = format_args!("ld.{}.s8", self.space);
                self.base.code.value(Kind::S32, opcode, self)
            }
            _ => self.load_vector(Kind::of(real), 1)[0],
        }
    }

    pub fn store(self, real: Real, value: Value<'c>) {
        let (space, value) = (self.space, value.narrowed(real));
        match real {
            Real::I8 => (value.code).line(format_args!("st.{space}.s8 {self}, {value};")),
            _ => self.store_vector(&[value]),
        }
    }

    /// One, two or four registers, of 16 bytes at most. The address is a multiple of their size.
    pub fn load_vector(self, kind: Kind, count: usize) -> Vec<Value<'c>> {
        let (code, space, vector) = (self.base.code, self.space, vector(count));
        let values = code.registers(kind, count);
        let names = list(&values);
        code.line(format_args!("ld.{space}{vector}.{kind} {names}, {self};"));
        values
    }

    pub fn store_vector(self, values: &[Value<'c>]) {
        let (space, vector, names) = (self.space, vector(values.len()), list(values));
        let Value { code, kind, .. } = values[0];
        code.line(format_args!("st.{space}{vector}.{kind} {self}, {names};"));
    }

    /// A power of two of adjacent numbers, in their working type, by the widest loads. The address is a
    /// multiple of their size, or of 16.
    pub fn load_run(self, real: Real, count: i64) -> Vec<Value<'c>> {
        let bytes = count * real.bytes();
        if bytes < 4 {
            let numbers = (0..count).map(|at| (self + at * real.bytes()).load(real));
            return numbers.collect();
        }
        let is_packed = real.bytes() < 4;
        let kind = if is_packed { Kind::S32 } else { Kind::of(real) };
        let width = (bytes.min(16) / real.bytes().max(4)) as usize;
        let starts = (0..bytes).step_by(16);
        let loaded = starts.flat_map(|start| (self + start).load_vector(kind, width));
        if is_packed {
            loaded.flat_map(|word| word.unpacked(real)).collect()
        } else {
            loaded.collect()
        }
    }

    /// The counterpart of [`load_run`](Self::load_run).
    pub fn store_run(self, real: Real, numbers: &[Value<'c>]) {
        let size = real.bytes() as usize;
        if numbers.len() * size < 4 {
            let places = (0..).map(|at| self + at * real.bytes());
            return (places.zip(numbers)).for_each(|(place, &number)| place.store(real, number));
        }
        let registers = numbers.chunks((4 / size).max(1)).map(|group| match group {
            [only] => only.narrowed(real),
            _ => Value::packed(group, real),
        });
        let registers: Vec<_> = registers.collect();
        for (at, vector) in (0..).zip(registers.chunks(16 / size.max(4))) {
            (self + 16 * at).store_vector(vector);
        }
    }

    /// Gives the value that was here before.
    pub fn atomic(self, operation: Atomic, value: Value<'c>) -> Value<'c> {
        let name = ["add", "min", "max", "and", "or", "exch"][operation as usize];
        let kind = match (operation, value.kind) {
            (Atomic::And | Atomic::Or | Atomic::Exchange, kind) => kind.bits_name(),
            (Atomic::Add, Kind::S64) => "u64",
            (_, kind) => kind.name(),
        };
        let opcode = format_args!("atom.{}.{name}.{kind}", self.space);
        (value.code).value(value.kind, opcode, format_args!("{self}, {value}"))
    }

    /// Starts to copy 4, 8 or 16 bytes from global memory to this place in shared memory. Only the first
    /// `present` are read, and the rest become zero.
    pub fn copy_from(self, source: Self, bytes: i64, present: Option<Value<'c>>) {
        let level = if bytes == 16 { "cg" } else { "ca" };
        let present = present.map_or(String::new(), |count| format!(", {}", count.to(Kind::S32)));
        self.base.code.line(format_args!(
            "cp.async.{level}.shared.global {self}, {source}, {bytes}{present};"
        ));
    }

    /// The warp loads four 8x8 matrices of 16-bit numbers from shared memory. Each lane names one row.
    pub fn load_fragments(self, transposed: bool) -> Vec<Value<'c>> {
        let (code, order) = (self.base.code, if transposed { ".trans" } else { "" });
        let words = code.registers(Kind::S32, 4);
        let names = list(&words);
        code.line(format_args!(
            "ldmatrix.sync.aligned.m8n8.x4{order}.shared.b16 {names}, {self};"
        ));
        words
    }
}
