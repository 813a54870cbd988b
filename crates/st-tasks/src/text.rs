//! Text that users hand in: tasks, messages and settings. This is the one place where bytes
//! become text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};

/// The text of a task or message: not blank, and at most [`Text::MAX_BYTES`] long.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text(String);

impl Text {
    /// The size above which a text is refused: 4 MiB.
    pub const MAX_BYTES: usize = 4 * 1024 * 1024;

    /// Checks `text`. Errors call it `what`.
    pub fn new(text: impl Into<String>, what: &str) -> Result<Self> {
        let text = text.into();
        if text.trim().is_empty() {
            Err(Error::unreadable(what, "it is empty"))
        } else if text.len() > Self::MAX_BYTES {
            Err(too_long(what, Self::MAX_BYTES))
        } else {
            Ok(Self(text))
        }
    }

    /// Reads UTF-8, or UTF-16 with a byte-order mark, and stops as soon as it is too long.
    pub fn read(source: impl Read, what: &str) -> Result<Self> {
        Self::new(decode(source, what, Self::MAX_BYTES)?, what)
    }

    /// Reads a file, as [`Text::read`] does.
    pub fn from_file(path: &Path) -> Result<Self> {
        Self::new(read_file(path)?, &path.to_string_lossy())
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub(crate) fn read_file(path: &Path) -> Result<String> {
    read_file_up_to(path, Text::MAX_BYTES)
}

pub(crate) fn read_file_up_to(path: &Path, limit: usize) -> Result<String> {
    let what = path.to_string_lossy();
    let file = File::open(path).map_err(|cause| Error::unreadable(&what, cause))?;
    decode(file, &what, limit)
}

fn decode(source: impl Read, what: &str, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    let read = source.take(limit as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|cause| Error::unreadable(what, cause))? > limit {
        return Err(too_long(what, limit));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(Error::unreadable(what, "it is not UTF-8 text")),
    }
}

fn too_long(what: &str, limit: usize) -> Error {
    Error::unreadable(what, format!("it is over the limit of {} MiB", limit >> 20))
}

/// The first line with something on it, cut to a length that fits a list.
pub(crate) fn headline(text: &str) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty());
    cut(line.unwrap_or_default(), 200)
}

pub(crate) fn cut(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `text` as one word of a shell command that the user is to paste.
pub(crate) fn quoted(text: &str) -> String {
    let text = text.replace('\0', "");
    shlex::try_quote(&text).map_or_else(|_| text.clone(), Into::into)
}

/// A command for the user to paste.
pub(crate) fn pasted(argv: &[String]) -> String {
    Vec::from_iter(argv.iter().map(|word| quoted(word))).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_goes_and_line_ends_stay() {
        let utf16: Vec<u8> = "\u{feff}é\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for bytes in ["\u{feff}é\r\n".as_bytes(), &utf16] {
            assert_eq!(Text::read(bytes, "it").unwrap().as_str(), "é\r\n");
        }
    }

    #[test]
    fn endless_input_is_refused_at_the_limit() {
        let error = Text::read(std::io::repeat(b'a'), "the task").unwrap_err();
        assert_eq!(
            error.to_string(),
            "cannot use the task: it is over the limit of 4 MiB"
        );
    }

    #[test]
    fn blank_and_binary_input_is_refused() {
        for bytes in [&b""[..], b"\xef\xbb\xbf \r\n", b"caf\xe9", b"a\0b"] {
            assert!(Text::read(bytes, "it").is_err(), "{bytes:?}");
        }
    }

    proptest::proptest! {
        #[test]
        fn text_survives_each_encoding_and_the_shell(text in "[^\0\u{feff}]{0,20}x") {
            let utf16 = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes));
            for bytes in [text.as_bytes(), &utf16] {
                assert_eq!(Text::read(bytes, "it").unwrap().as_str(), text);
            }
            assert_eq!(shlex::split(&quoted(&text)), Some(vec![text]));
        }
    }
}
