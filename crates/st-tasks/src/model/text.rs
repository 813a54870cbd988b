//! Text that users hand in, and shaping text for messages and shell commands.

use std::path::PathBuf;
use std::time::SystemTime;

use super::error::{Error, Result};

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
            Err(Error::unusable(what, "it is empty"))
        } else if text.len() > Self::MAX_BYTES {
            Err(too_long(what, Self::MAX_BYTES))
        } else {
            Ok(Self(text))
        }
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub(crate) fn too_long(what: &str, limit: usize) -> Error {
    Error::unusable(what, format!("it is over the limit of {} MiB", limit >> 20))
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

/// As many whole lines from the end of `text` as fit in about `chars`, or else the end of its last.
pub(crate) fn last_lines(text: &str, chars: usize) -> String {
    let text = text.trim_end();
    let Some((start, _)) = text.char_indices().rev().nth(chars) else {
        return text.to_owned();
    };
    let tail = &text[start..];
    format!("…\n{}", tail.split_once('\n').map_or(tail, |it| it.1))
}

/// `text` as one word of a shell command that the user is to paste.
pub(crate) fn quoted(text: &str) -> String {
    let text = text.replace('\0', "");
    shlex::try_quote(&text).map_or_else(|_| text.clone(), Into::into)
}

/// A command for the user to paste.
pub(crate) fn command_line(argv: &[String]) -> String {
    Vec::from_iter(argv.iter().map(|word| quoted(word))).join(" ")
}

pub(crate) fn path_strings(files: &[PathBuf]) -> Vec<String> {
    files
        .iter()
        .map(|file| file.display().to_string())
        .collect()
}

pub(crate) fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Times in this form sort as text.
pub(crate) fn timestamp(at: SystemTime) -> String {
    humantime::format_rfc3339_seconds(at).to_string()
}

/// The first few of `items` for a sentence, as in `a, b, c and 4 more`.
pub(crate) fn listed(items: &[impl std::fmt::Display]) -> String {
    let shown = Vec::from_iter(items.iter().take(5).map(|it| cut(&it.to_string(), 200)));
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A time as the user's clock shows it.
pub(crate) fn local_time(at: SystemTime) -> String {
    jiff::ZonedDateTime::try_from(at)
        .map_or_else(|_| timestamp(at), |it| it.strftime("%F %T %Z").to_string())
}
