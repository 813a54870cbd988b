//! Splits a text at its commas and expands `{a,b}`. Limits are checked before anything is
//! multiplied, so a short text that stands for millions of patterns is refused at once.

use std::collections::BTreeSet;
use std::mem;

use crate::error::{Error, MAX_BYTES, MAX_PATTERNS};

/// The plain patterns that `text` stands for, in the order of writing.
pub(crate) fn expand(text: &str) -> Result<Vec<String>, Error> {
    let (mut list, mut outer_lists) = (List::new(), Vec::new());
    let (mut start, mut starts_item) = (0, true);
    for at in punctuation(text)? {
        let mark = text.as_bytes()[at];
        list.append(&[trim(&text[start..at], starts_item, mark != b'{')])?;
        match mark {
            b'{' => outer_lists.push(mem::replace(&mut list, List::new())),
            b',' => list.end_item()?,
            _ => {
                let outer = outer_lists.pop().expect("only paired braces are listed");
                let alternatives = mem::replace(&mut list, outer).finish()?;
                list.append(&alternatives)?;
            }
        }
        (start, starts_item) = (at + 1, mark != b'}');
    }
    list.append(&[trim(&text[start..], starts_item, true)])?;
    list.finish()
}

/// Whether `pattern` has a `{` that a `}` in some later text would pair with.
pub(crate) fn leaves_open(pattern: &str) -> bool {
    let depth = pattern.chars().fold(0_usize, |depth, c| match c {
        '{' => depth + 1,
        '}' => depth.saturating_sub(1),
        _ => depth,
    });
    depth > 0
}

/// The offsets of every comma, and of each pair of braces that has a comma of its own.
fn punctuation(text: &str) -> Result<BTreeSet<usize>, Error> {
    // Each comma adds at least one pattern.
    if text.matches(',').count() >= MAX_PATTERNS {
        return Err(Error::TooMany);
    }
    let (mut offsets, mut open) = (BTreeSet::new(), Vec::new());
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'{' => open.push((at, false)),
            b',' => {
                offsets.insert(at);
                if let Some((_, has_comma)) = open.last_mut() {
                    *has_comma = true;
                }
            }
            b'}' => {
                if let Some((opening, true)) = open.pop() {
                    offsets.extend([opening, at]);
                }
            }
            _ => {}
        }
    }
    Ok(offsets)
}

fn trim(text: &str, start: bool, end: bool) -> &str {
    let text = if start { text.trim_start() } else { text };
    if end { text.trim_end() } else { text }
}

/// A comma-separated list that is being read: the whole text, or the inside of a pair of braces.
struct List {
    /// The expansions of the items before the last comma.
    finished: Vec<String>,
    /// The expansions of what has been read since.
    item: Vec<String>,
}

impl List {
    fn new() -> Self {
        Self {
            finished: Vec::new(),
            item: vec![String::new()],
        }
    }

    /// Continues the current item with each of the endings.
    fn append(&mut self, endings: &[impl AsRef<str>]) -> Result<(), Error> {
        if self.item.len() * endings.len() > MAX_PATTERNS {
            return Err(Error::TooMany);
        }
        for start in mem::take(&mut self.item) {
            for ending in endings.iter().map(AsRef::as_ref) {
                if start.len() + ending.len() > MAX_BYTES {
                    return Err(Error::TooLong);
                }
                self.item.push([&start, ending].concat());
            }
        }
        Ok(())
    }

    fn end_item(&mut self) -> Result<(), Error> {
        self.finished.append(&mut self.item);
        self.item.push(String::new());
        if self.finished.len() > MAX_PATTERNS {
            return Err(Error::TooMany);
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<String>, Error> {
        self.end_item()?;
        Ok(self.finished)
    }
}
