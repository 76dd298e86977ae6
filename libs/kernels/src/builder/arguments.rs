//! A kernel's parameter. It holds only those fields of the arguments that the kernel uses, since Vulkan
//! passes a short one much more cheaply.

use super::{Builder, Kind, Value};
use std::collections::HashMap;
use std::ops::Range;

/// Stands in the text for the place of a field, until all of them are known.
const MARK: &str = "[arguments+";

impl Builder {
    fn field(&self, kind: Kind, stored: &str, bytes: Range<usize>) -> Value<'_> {
        let place = format_args!("{MARK}{}:{}]", bytes.start, bytes.end);
        self.value(kind, format_args!("ld.param.{stored}"), place)
    }

    /// The field at this offset in the kernel's arguments.
    pub fn argument(&self, kind: Kind, offset: usize) -> Value<'_> {
        let bytes = kind.real().bytes() as usize;
        self.field(kind, kind.name(), offset..offset + bytes)
    }

    /// A `bool` among the arguments.
    pub fn flag(&self, offset: usize) -> Value<'_> {
        !self.field(Kind::S32, "u8", offset..offset + 1).equals(0)
    }
}

/// The register that a line loads from the arguments, and the bytes that it reads.
fn read_by(line: &str) -> Option<(&str, Range<usize>)> {
    let (start, place) = line.split_once(MARK)?;
    let (first, end) = place.strip_suffix("];")?.split_once(':')?;
    Some((start, first.parse().ok()?..end.parse().ok()?))
}

fn registers(text: &str) -> impl Iterator<Item = &str> {
    let names = text.split("%v").skip(1);
    names.filter_map(|rest| rest.split(|it: char| !it.is_ascii_digit()).next())
}

/// Drops a body's unused reads, and gives the others their places. The parameter is the returned fields of the
/// arguments, one after another.
pub(super) fn pack(body: &str) -> (String, Vec<Range<usize>>) {
    let mut mentions = HashMap::<_, u32>::new();
    registers(body).for_each(|name| *mentions.entry(name).or_default() += 1);
    let is_used = |start| registers(start).any(|name| mentions[name] > 1);
    let reads = body.lines().filter_map(read_by);
    let mut fields = Vec::from_iter(reads.filter(|read| is_used(read.0)).map(|read| read.1));
    // With the widest first, each is aligned.
    fields.sort_by_key(|field| (std::cmp::Reverse(field.len()), field.start));
    fields.dedup();
    let mut text = String::with_capacity(body.len());
    for line in body.lines() {
        match read_by(line) {
            None => text.extend([line, "\n"]),
            Some((start, field)) if is_used(start) => {
                let before = fields.iter().take_while(|&other| *other != field);
                let place: usize = before.map(Range::len).sum();
                text += &format!("{start}{MARK}{place}];\n");
            }
            Some(_) => {}
        }
    }
    (text, fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_fields_in_use_are_passed() {
        let code = Builder::default();
        let (flag, word) = (code.flag(3), code.argument(Kind::S32, 4));
        code.argument(Kind::S64, 8);
        let (pointer, again) = (code.argument(Kind::S64, 96), code.argument(Kind::S32, 4));
        code.when(flag, || pointer.global().store_vector(&[word, again]));
        let (text, fields) = pack(&code.body.borrow());
        assert_eq!(fields, [96..104, 4..8, 3..4]);
        let places = text
            .split(MARK)
            .skip(1)
            .filter_map(|it| it.split(']').next());
        assert!(places.eq(["12", "8", "0", "8"]));
    }
}
