//! A program gets its arguments as one line, and splits that by its own rules. Most use the C library's.

const QUOTE: u16 = b'"' as u16;
const BACKSLASH: u16 = b'\\' as u16;

fn is_blank(unit: u16) -> bool {
    unit == b' '.into() || unit == b'\t'.into()
}

/// What follows the first `count` words, exactly as it was written.
pub fn after(mut line: &[u16], count: usize) -> &[u16] {
    for word in 0..count {
        let (mut is_quoted, mut is_escaped) = (false, false);
        let end = line.iter().position(|&unit| {
            is_quoted ^= unit == QUOTE && !is_escaped;
            // The program's own name has no escapes.
            is_escaped = unit == BACKSLASH && !is_escaped && word > 0;
            is_blank(unit) && !is_quoted
        });
        line = &line[end.unwrap_or(line.len())..];
        line = &line[line.iter().take_while(|&&unit| is_blank(unit)).count()..];
    }
    line
}

#[test]
fn the_rest_keeps_its_quotes_and_blanks() {
    let rest = |line: &str, count| {
        String::from_utf16_lossy(after(&Vec::from_iter(line.encode_utf16()), count))
    };
    assert_eq!(
        rest(r#"zluda run -- a.exe /x:"b  c"  "d"#, 4),
        r#"/x:"b  c"  "d"#
    );
    assert_eq!(rest(r#""C:\a b\"z.exe  run "p \" q" r"#, 3), "r");
    assert_eq!(rest(r#"z "a\\" "" "b""c d" e"#, 4), "e");
    assert_eq!(rest("z a", 5), "");
}
