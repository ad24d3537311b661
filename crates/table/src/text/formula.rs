//! Text that a spreadsheet would run.
//!
//! A cell that begins like a formula, and could make a call or a link, gets an apostrophe in front,
//! which reading takes off again. `=USD` and `@O I` can do neither, so they stay as they are.

/// Whether text needs the apostrophe.
pub fn needs_guard(text: &[u8]) -> bool {
    // Apostrophes are passed over too, so that text which already has some can be told apart.
    let start = text
        .iter()
        .position(|byte| !byte.is_ascii_whitespace() && *byte != b'\'')
        .unwrap_or(text.len());
    let begins_formula = |text: &[u8]| {
        matches!(
            text,
            [b'=' | b'+' | b'-' | b'@', ..] | [0xef, 0xbc, 0x9d | 0x8b | 0x8d | 0xa0, ..]
        )
    };
    begins_formula(&text[start..])
        && text.iter().any(|byte| matches!(byte, b'(' | b'|' | b'!' | b'[' | b'#' | b'\\'))
}

/// Text as it was before it was guarded.
#[inline]
pub fn restore(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"'").filter(|rest| needs_guard(rest)).unwrap_or(text)
}
