//! From the text that a person types to a checked list of patterns, and back.

use std::str::FromStr;

use crate::braces;
use crate::error::{Error, MAX_PATTERNS, MAX_WILDCARDS};

/// Separates two patterns even between braces. No character escapes another, so this is the only way
/// to list a name with a lone `{` before a name with a lone `}`.
const HARD_SEPARATOR: &str = " ,, ";

/// One or more patterns, read from a text that separates them with commas.
///
/// None is empty, and none holds a comma: alternatives in braces have become patterns of their own.
/// Spaces around a pattern or an alternative are dropped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patterns(Vec<String>);

impl Patterns {
    /// The patterns, in the order of writing.
    pub fn as_slice(&self) -> &[String] {
        &self.0
    }

    /// The patterns, for storing.
    pub fn into_vec(self) -> Vec<String> {
        self.0
    }
}

impl FromStr for Patterns {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut patterns = Vec::new();
        for section in text.split(HARD_SEPARATOR) {
            let expanded = braces::expand(section)?;
            patterns.extend(expanded.iter().map(|pattern| pattern.trim().to_owned()));
            if patterns.len() > MAX_PATTERNS {
                return Err(Error::TooMany);
            }
        }
        let too_wild = |pattern: &String| pattern.matches(['*', '?']).count() > MAX_WILDCARDS;
        if patterns.iter().any(String::is_empty) {
            Err(Error::Empty)
        } else if text.contains(char::is_control) {
            Err(Error::ControlCharacter)
        } else if patterns.iter().any(too_wild) {
            Err(Error::TooLong)
        } else {
            Ok(Self(patterns))
        }
    }
}

/// The narrowest pattern that matches `path`.
///
/// A comma, a `*` or a control character cannot be written literally, so `?` stands in for it.
///
/// ```
/// assert_eq!(st_owns::literal("app/[id]/{slug}.ts"), "app/[id]/{slug}.ts");
/// assert_eq!(st_owns::literal("a,b.txt"), "a?b.txt");
/// ```
pub fn literal(path: &str) -> String {
    let mut pattern = path.replace(|c: char| matches!(c, ',' | '*') || c.is_control(), "?");
    // Parsing drops spaces at either end, and these additions do not change the meaning.
    if pattern.is_empty() || pattern.starts_with(char::is_whitespace) {
        pattern.insert_str(0, "./");
    }
    if pattern.ends_with(char::is_whitespace) {
        pattern.push('/');
    }
    pattern
}

/// The text that parses to these patterns, each of which came from [`Patterns`] or [`literal`].
///
/// ```
/// assert_eq!(st_owns::join(["src/**", "docs"]), "src/**,docs");
/// // With a plain comma, these two would read as alternatives.
/// assert_eq!(st_owns::join(["a{", "b}"]), "a{ ,, b}");
/// ```
pub fn join(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let (mut text, mut separator) = (String::new(), "");
    for pattern in patterns {
        let pattern = pattern.as_ref();
        text.extend([separator, pattern]);
        separator = if braces::leaves_open(pattern) {
            HARD_SEPARATOR
        } else {
            ","
        };
    }
    text
}
