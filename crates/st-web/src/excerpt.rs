//! Showing a line so that no difference hides: in a part that is cut off, or in characters that draw nothing.

use std::ops::Range;

use maud::{Markup, html};

/// Bytes of a line that are shown at first. Minified code has no use for more.
pub(crate) const LINE_BYTES: usize = 2_000;
/// How many of those come before a difference that lies far into the line.
const LEAD: usize = 200;

/// The bytes in which `line` differs from `other`, from the first such to the last.
pub(crate) fn difference(line: &[u8], other: &[u8]) -> Range<usize> {
    let start = line.iter().zip(other).take_while(|(a, b)| a == b).count();
    let same_end = line[start..]
        .iter()
        .rev()
        .zip(other[start..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let end = (line.len() - same_end..=line.len()).find(|at| is_boundary(line, *at));
    boundary(line, start)..end.unwrap_or(line.len())
}

/// The part of `line` to show, which has the start of its `difference`.
pub(crate) fn window(line: &[u8], difference: Option<&Range<usize>>) -> Range<usize> {
    let start = difference
        .map(|it| it.start)
        .filter(|it| line.len() > LINE_BYTES && *it > LINE_BYTES - LEAD);
    let start = boundary(line, start.map_or(0, |it| it - LEAD));
    start..boundary(line, line.len().min(start + LINE_BYTES))
}

fn is_boundary(line: &[u8], at: usize) -> bool {
    line.get(at).is_none_or(|byte| byte & 0xC0 != 0x80)
}

/// The start of the character that `at` lies in.
fn boundary(line: &[u8], at: usize) -> usize {
    (at.saturating_sub(3)..=at)
        .rfind(|it| is_boundary(line, *it))
        .unwrap_or(at)
}

/// Whether a browser would draw it as nothing or as a plain space, or reorder the text around it.
fn is_hidden(c: char) -> bool {
    let is_format = matches!(c, '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}');
    is_format || ((c.is_control() || c.is_whitespace()) && !matches!(c, ' ' | '\t' | '\u{3000}'))
}

/// `bytes` as text, if all of it can be seen as it is.
pub(crate) fn plain(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes)
        .ok()
        .filter(|it| !it.contains(is_hidden))
}

/// `bytes` with a sign for each hidden character, and for each byte that is not UTF-8.
pub(crate) fn spelled_out(bytes: &[u8]) -> Markup {
    html! {
        @for chunk in bytes.utf8_chunks() {
            @for piece in chunk.valid().split_inclusive(is_hidden) {
                @let hidden = piece.chars().next_back().filter(|it| is_hidden(*it));
                (&piece[..piece.len() - hidden.map_or(0, char::len_utf8)])
                @match hidden {
                    Some('\r') => span.sign { "CR" },
                    Some(other) => span.sign { (format!("U+{:04X}", u32::from(other))) },
                    None => {},
                }
            }
            @for byte in chunk.invalid() { span.sign { (format!("{byte:02X}")) } }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn lines_that_differ_never_look_the_same(lead in 0..3_000_usize, tail in 0..3_000_usize, a in "[a語\r\u{200b}]{0,2}", b in "[a誤\r\u{a0}]{0,2}") {
            let [a, b] = [a, b].map(|it| format!("{}{it}{}", "語".repeat(lead), "é".repeat(tail)).into_bytes());
            let shown = |line: &[u8], other| {
                let part = &line[window(line, Some(&difference(line, other)))];
                assert!(str::from_utf8(part).is_ok());
                spelled_out(part).into_string()
            };
            prop_assert_eq!(a == b, shown(&a, &b) == shown(&b, &a));
        }
    }
}
