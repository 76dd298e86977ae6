//! `printf` and `assert`, which write the records of [`ptx_abi::services::record`].

use super::{parameter, service, setting};
use ptx_abi::services::{self, Fault, record};
use ptx_ir::{Access, Builder, End, EndKind, Expr, Op, Order, Scope, Space, Type, Variable};

/// Goes over a record's items twice: to measure them and then, with room reserved, to write them.
struct Record<'a> {
    b: &'a Builder,
    /// 0 while measuring.
    address: Variable,
    size: Variable,
}

impl<'a> Record<'a> {
    fn write(b: &'a Builder, kind: u32, items: impl FnOnce(&Self)) {
        let record = Self {
            b,
            address: b.variable(b.i64(0)),
            size: b.add_variable(Type::I64),
        };
        let reserved = b.variable(b.i64(0));
        b.repeat(|| {
            b.set(record.size, b.i64(0));
            record.put(b.get(reserved).low().concat(b.i32(kind)));
            items(&record);
            let measuring = b.get(record.address).equals(0);
            b.when(measuring, || {
                b.set(reserved, b.get(record.size));
                b.set(record.address, reserve(b, b.get(reserved)));
            });
            measuring & b.get(record.address).differs(0)
        });
    }

    fn put(&self, value: Expr<'a>) {
        let (address, size) = (self.b.get(self.address), self.b.get(self.size));
        self.b.when(address.differs(0), || {
            self.b.store(Space::Global, address + size, value)
        });
        self.b.set(self.size, size + value.ty().bytes());
    }

    fn put_string(&self, text: Expr<'a>) {
        let b = self.b;
        let null = b.i64(u64::from_le_bytes(*b"(null)\0\0"));
        let next = b.variable(b.i64(0));
        b.repeat(|| {
            let at = b.get(next);
            let byte = b.choose(
                text.equals(0),
                || (null >> (at << 3)).to(Type::I8),
                || b.load(Space::Generic, Type::I8, text + at),
            );
            self.put(byte);
            b.set(next, at + 1);
            byte.differs(0)
        });
        b.set(self.size, (b.get(self.size) + 7) & !7);
    }
}

/// The address of that many bytes of the output buffer, or 0 if it is full.
fn reserve<'a>(b: &'a Builder, bytes: Expr<'a>) -> Expr<'a> {
    let [counter, origin, capacity] = [
        services::OUTPUT_COUNTER,
        services::OUTPUT_ORIGIN,
        services::OUTPUT_CAPACITY,
    ]
    .map(|field| setting(b, field));
    let access = Access::ordered(Space::Global, Type::I64, Order::Relaxed, Scope::Device);
    let start = b.variable(origin);
    let end = || b.get(start) - origin + bytes;
    let fits = || !capacity.below(end());
    b.repeat(|| {
        let expected = b.get(start);
        b.when(fits(), || {
            b.set(
                start,
                b.op(
                    Op::CompareSwap(access),
                    Type::I64,
                    &[counter, expected, expected + bytes],
                ),
            )
        });
        b.get(start).differs(expected)
    });
    b.when(fits(), || {
        b.effect(
            Op::Store(access),
            &[service(b, services::OUTPUT_USED), end()],
        );
    });
    fits().select(setting(b, services::OUTPUT) + b.get(start) - origin, 0)
}

fn is_any<'a>(byte: Expr<'a>, characters: &str) -> Expr<'a> {
    characters
        .bytes()
        .fold(byte.builder.bool(false), |any, character| {
            any | byte.equals(u32::from(character))
        })
}

/// `vprintf(format, arguments)`, which gives the number of arguments, or -1 for a null format.
pub fn print(b: &Builder, has_short_long: bool) -> Expr<'_> {
    let (format, arguments) = (parameter(b, Type::I64), parameter(b, Type::I64));
    let count = b.variable(b.i32(u32::MAX));
    b.when(format.differs(0), || {
        Record::write(b, record::PRINTF, |record| {
            record.put_string(format);
            b.set(count, b.i32(0));
            let (cursor, consumed) = (b.variable(format), b.variable(b.i64(0)));
            let (in_conversion, long) = (b.variable(b.bool(false)), b.variable(b.bool(false)));
            b.repeat(|| {
                let byte = b.load(Space::Generic, Type::I8, b.get(cursor));
                let (inside, is_length) = (b.get(in_conversion), is_any(byte, "hlLqjzt"));
                let converts = ((byte | 0x20) - u32::from(b'a')).below(26) & !is_length;
                b.when(inside & (converts | is_any(byte, "*")), || {
                    let wide =
                        b.get(long) & is_any(byte | 0x20, "dioux") | is_any(byte | 0x20, "aefgnps");
                    let size = wide.select(b.i64(8), 4);
                    let at = (b.get(consumed) + size - 1) & -size;
                    let load = |ty| b.load(Space::Generic, ty, arguments + at).to(Type::I64);
                    let narrow = || match has_short_long {
                        // The host prints every `long` with 64 bits.
                        true => {
                            let bits = load(Type::I32);
                            is_any(byte, "di").select(bits.field(0, 32, ptx_ir::Sign::Signed), bits)
                        }
                        false => load(Type::I32),
                    };
                    let value = b.choose(wide, || load(Type::I64), narrow);
                    b.when(is_any(byte, "s"), || record.put_string(value));
                    b.when(!is_any(byte, "s"), || record.put(value));
                    b.set(consumed, at + size);
                    b.set(count, b.get(count) + 1);
                });
                let mut widens = is_length & !is_any(byte, "h");
                if has_short_long {
                    let before = || b.load(Space::Generic, Type::I8, b.get(cursor) - 1);
                    let is_second = || is_any(before(), "l");
                    widens = b.choose(inside & is_any(byte, "l"), is_second, || widens);
                }
                b.set(long, inside & (b.get(long) | widens));
                b.set(in_conversion, (inside ^ is_any(byte, "%")) & !converts);
                b.set(cursor, b.get(cursor) + 1);
                byte.differs(0)
            });
        });
    });
    b.get(count)
}

/// `__assertfail(condition, file, line, function, character size)`.
pub fn fail_assertion(b: &Builder) -> Vec<Expr<'_>> {
    let [condition, file, line, function, _] =
        [Type::I64, Type::I64, Type::I32, Type::I64, Type::I64].map(|ty| parameter(b, ty));
    Record::write(b, record::ASSERT, |record| {
        record.put(line.to(Type::I64));
        for op in [Op::BlockId, Op::ThreadId]
            .into_iter()
            .flat_map(|id| (0..3).map(id))
        {
            record.put(b.op(op, Type::I32, &[]).to(Type::I64));
        }
        let strings = b.variable(b.i32(0));
        b.repeat(|| {
            let index = b.get(strings);
            record.put_string(
                index
                    .equals(0)
                    .select(file, index.equals(1).select(function, condition)),
            );
            b.set(strings, index + 1);
            index.below(2)
        });
    });
    b.leave(End::new(EndKind::Abort(Fault::Assert), &[], &[]));
    Vec::new()
}
