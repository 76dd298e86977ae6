//! Prints what kernels wrote. The C library formats it, and shares its buffer with the program.

use ptx_abi::services::record;
use std::ffi::{CStr, CString, c_int};
use std::io::Write;

/// One call of the C library's `printf`, whose format we built and so can trust.
#[derive(Debug, PartialEq)]
enum Piece<'a> {
    Text(&'a [u8]),
    Int(CString, c_int),
    Long(CString, i64),
    Double(CString, f64),
    String(CString, &'a CStr),
}

/// The items of a record. A kernel can overwrite them, so any may be missing.
struct Items<'a>(&'a [u8]);

impl<'a> Items<'a> {
    fn number(&mut self) -> Option<u64> {
        let (number, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*number))
    }

    fn string(&mut self) -> Option<&'a CStr> {
        let string = CStr::from_bytes_until_nul(self.0).ok()?;
        self.0 = self
            .0
            .get((string.count_bytes() + 1).next_multiple_of(8)..)?;
        Some(string)
    }

    /// The kind and the items of the next record.
    fn record(&mut self) -> Option<(u32, Self)> {
        let header = self.number()?;
        let (body, rest) = self
            .0
            .split_at_checked((header as u32 as usize).checked_sub(8)?)?;
        self.0 = rest;
        Some(((header >> 32) as u32, Self(body)))
    }
}

pub fn print(records: &[u8]) {
    let mut records = Items(records);
    while let Some((kind, mut items)) = records.record() {
        if kind == record::PRINTF {
            pieces(&mut items).iter().for_each(Piece::print);
        } else if let Some(message) = assertion(&mut items).filter(|_| kind == record::ASSERT) {
            // The context's error tells of the failure even if stderr is closed.
            let _ = std::io::stderr().write_all(message.as_bytes());
        }
    }
    // A program there may have a C library of its own, whose exit does not flush ours.
    if cfg!(windows) {
        // SAFETY: null stands for every stream.
        unsafe { libc::fflush(std::ptr::null_mut()) };
    }
}

fn assertion(items: &mut Items<'_>) -> Option<String> {
    let line = items.number()? as u32;
    let mut index = || {
        Some(format!(
            "[{},{},{}]",
            items.number()? as u32,
            items.number()? as u32,
            items.number()? as u32
        ))
    };
    let (block, thread) = (index()?, index()?);
    let mut text = || items.string().map(CStr::to_string_lossy);
    let (file, function, condition) = (text()?, text()?, text()?);
    Some(format!(
        "{file}:{line}: {function}: block: {block}, thread: {thread} Assertion `{condition}` failed.\n"
    ))
}

fn pieces<'a>(items: &mut Items<'a>) -> Vec<Piece<'a>> {
    let mut format = items.string().unwrap_or_default().to_bytes();
    let mut pieces = Vec::new();
    while !format.is_empty() {
        let text = take(&mut format, |byte| byte != b'%');
        pieces.extend((!text.is_empty()).then_some(Piece::Text(text)));
        let Some(mut rest) = format.get(1..) else {
            break;
        };
        let piece = conversion(&mut rest, items);
        pieces.push(piece.unwrap_or(Piece::Text(&format[..format.len() - rest.len()])));
        format = rest;
    }
    pieces
}

fn take<'a>(text: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|&&byte| wanted(byte)).count());
    taken
}

/// A width or a precision.
fn count(format: &mut &[u8], items: &mut Items<'_>) -> Option<String> {
    if let Some(rest) = format.strip_prefix(b"*") {
        *format = rest;
        return Some((items.number()? as i32).to_string());
    }
    Some(String::from_utf8_lossy(take(format, |byte| byte.is_ascii_digit())).into_owned())
}

/// Reads what follows a `%`. `None` for something that is printed as it stands.
fn conversion<'a>(format: &mut &[u8], items: &mut Items<'a>) -> Option<Piece<'a>> {
    let flags = String::from_utf8_lossy(take(format, |byte| b"-+ #0".contains(&byte)));
    let mut start = format!("%{flags}{}", count(format, items)?);
    if let Some(rest) = format.strip_prefix(b".") {
        *format = rest;
        let precision = count(format, items)?;
        start.extend((!precision.starts_with('-')).then(|| format!(".{precision}")));
    }
    let size = take(format, |byte| b"hlLzjt".contains(&byte));
    let letter = char::from(*format.split_off_first()?);
    let with = |size: &str| CString::new(format!("{start}{size}{letter}")).ok();
    Some(match (letter, size) {
        ('%', _) => Piece::Text(b"%"),
        ('s', _) => Piece::String(with("")?, items.string()?),
        ('c', _) | ('d' | 'i' | 'o' | 'u' | 'x' | 'X', b"") => {
            Piece::Int(with("")?, items.number()? as c_int)
        }
        ('d' | 'i' | 'o' | 'u' | 'x' | 'X', b"h") => {
            Piece::Int(with("h")?, items.number()? as c_int)
        }
        ('d' | 'i' | 'o' | 'u' | 'x' | 'X', b"hh") => {
            Piece::Int(with("hh")?, items.number()? as c_int)
        }
        ('d' | 'i' | 'o' | 'u' | 'x' | 'X', _) => Piece::Long(with("ll")?, items.number()? as i64),
        ('p', _) => Piece::Long(with("")?, items.number()? as i64),
        ('a' | 'A', _) if cfg!(windows) && !start.contains('.') => {
            // Its C library would pad the fraction with zeros.
            let bits = items.number()?;
            let digits = 13 - (bits.trailing_zeros() / 4).min(13);
            Piece::Double(with(&format!(".{digits}"))?, f64::from_bits(bits))
        }
        ('a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G', _) => {
            Piece::Double(with("")?, f64::from_bits(items.number()?))
        }
        _ => return items.number().and(None),
    })
}

impl Piece<'_> {
    fn print(&self) {
        // SAFETY: each format holds one conversion, which takes the arguments given here.
        unsafe {
            match self {
                Self::Text(text) => {
                    libc::printf(c"%.*s".as_ptr(), text.len() as c_int, text.as_ptr())
                }
                Self::Int(format, value) => libc::printf(format.as_ptr(), *value),
                Self::Long(format, value) => libc::printf(format.as_ptr(), *value),
                Self::Double(format, value) => libc::printf(format.as_ptr(), *value),
                Self::String(format, text) => libc::printf(format.as_ptr(), text.as_ptr()),
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(format: &str, numbers: &[i64]) -> Vec<u8> {
        let mut bytes = format.as_bytes().to_vec();
        bytes.resize((bytes.len() + 1).next_multiple_of(8), 0);
        bytes.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
        bytes
    }

    #[test]
    fn stars_and_sizes_are_written_out() {
        let body = body("%*.*d|%zu%%", &[-6, -1, 7, 8]);
        let expected = [
            Piece::Int(c"%-6d".into(), 7),
            Piece::Text(b"|"),
            Piece::Long(c"%llu".into(), 8),
            Piece::Text(b"%"),
        ];
        assert_eq!(pieces(&mut Items(&body)), expected);
    }

    #[test]
    fn what_could_write_or_read_memory_stays_text() {
        let body = body("%n%1$s%s%", &[1]);
        assert!(
            pieces(&mut Items(&body))
                .iter()
                .all(|piece| matches!(piece, Piece::Text(_)))
        );
    }

    #[test]
    fn a_record_with_a_false_size_ends_the_output() {
        for size in [0_u64, 4, 24] {
            assert!(
                Items([size.to_le_bytes(), [0; 8]].as_flattened())
                    .record()
                    .is_none()
            );
        }
    }
}
