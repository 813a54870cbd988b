//! The structure of a KDL text: nodes, entries and comments.
//!
//! Nothing that KDL 1 allows means something else in KDL 2, so one grammar reads both, and a file
//! may mix them.
//!
//! The `kdl` crate is only the reference in tests. When it recovers from an error inside a node that
//! `/-` comments out, its time and memory can double with each such node, even in a small, flat file:
//! see `tests/inputs/postponed-steps.kdl`.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use serde_json::Value;

use super::MAX_DEPTH;

#[derive(Debug, Default)]
pub(super) struct RawNode {
    pub name: Box<str>,
    pub name_span: Range<usize>,
    pub span: Range<usize>,
    pub entries: Box<[RawEntry]>,
    pub children: Box<[RawNode]>,
    pub used: Cell<bool>,
    /// The children and properties that were looked for, which is what a typo may have meant.
    pub looked_up: RefCell<Vec<Lookup>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lookup {
    Child(&'static str),
    Property(&'static str),
}

#[derive(Debug)]
pub(super) struct RawEntry {
    pub key: Option<Box<str>>,
    pub value: Value,
    pub span: Range<usize>,
    pub used: Cell<bool>,
}

/// Where reading stopped, why, and what to do.
#[derive(Debug)]
pub(super) struct SyntaxError(pub Range<usize>, pub String, pub &'static str);

pub(super) type Parsed<T> = Result<T, SyntaxError>;

pub(super) struct Parser<'a> {
    pub text: &'a str,
    pub at: usize,
    /// How many nodes it has read, at any depth.
    count: usize,
}

/// A node takes far more memory than its text, so the file's size alone is no bound.
const MOST_NODES: usize = 500_000;

pub(super) fn read(text: &str) -> Parsed<Box<[RawNode]>> {
    let mut parser = Parser {
        text,
        at: 0,
        count: 0,
    };
    if let Some((at, c)) = text.char_indices().find(|&(_, c)| is_forbidden(c)) {
        let (code, help) = (u32::from(c), "remove it, or write it as \\u{…} in a string");
        let message = format!("the character U+{code:04X} is not allowed");
        return Err(SyntaxError(at..at + c.len_utf8(), message, help));
    }
    let nodes = parser.nodes(0)?;
    match parser.peek() {
        None => Ok(nodes),
        Some(_) => Err(parser.error("this `}` closes nothing", "remove it")),
    }
}

pub(super) fn is_newline(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

pub(super) fn is_space(c: char) -> bool {
    (c.is_whitespace() && !is_newline(c)) || c == '\u{feff}'
}

/// Control characters, and those that make an editor show text in another order than it has.
fn is_forbidden(c: char) -> bool {
    matches!(c, '\0'..='\u{8}' | '\u{e}'..='\u{1f}' | '\u{7f}')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl<'a> Parser<'a> {
    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub(super) fn next(&mut self) -> Option<char> {
        self.peek().inspect(|c| self.at += c.len_utf8())
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    pub(super) fn eat_while(&mut self, accepts: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !accepts(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    pub(super) fn eat_newline(&mut self) -> bool {
        self.eat("\r\n") || (self.peek().is_some_and(is_newline) && self.next().is_some())
    }

    /// An error at the next character.
    pub(super) fn error(&self, message: &str, help: &'static str) -> SyntaxError {
        let end = self.at + self.peek().map_or(0, char::len_utf8);
        SyntaxError(self.at..end, message.to_owned(), help)
    }

    /// Reads up to a `}` or the end.
    fn nodes(&mut self, depth: usize) -> Parsed<Box<[RawNode]>> {
        let mut nodes = Vec::new();
        loop {
            self.blank_lines()?;
            if self.eat(";") {
                continue;
            } else if matches!(self.peek(), None | Some('}')) {
                return Ok(nodes.into());
            }
            let dropped = self.slashdash()?;
            let node = self.node(depth)?;
            nodes.extend((!dropped).then_some(node));
        }
    }

    fn node(&mut self, depth: usize) -> Parsed<RawNode> {
        let start = self.at;
        let Value::String(name) = self.value()? else {
            let help = "a node starts with its name, like `step`";
            return Err(SyntaxError(start..self.at, "this is no name".into(), help));
        };
        self.count += 1;
        if self.count > MOST_NODES {
            let message = format!("the file is over the limit of {MOST_NODES} nodes");
            return Err(SyntaxError(start..self.at, message, "split it"));
        }
        let (name_span, mut end) = (start..self.at, self.at);
        let (mut entries, mut children) = (Vec::new(), None);
        loop {
            let before = self.at;
            self.spaces()?;
            if self.at_end_of_node() {
                break;
            }
            let dropped = self.slashdash()?;
            if self.peek() == Some('{') && (dropped || children.is_none()) {
                let block = self.block(depth)?;
                children = children.or((!dropped).then_some(block));
            } else if children.is_some() {
                let help = "end the node before it with `;` or a new line";
                return Err(self.error("nothing may follow a node's `}`", help));
            } else if self.at == before {
                let help = "put a space before it, or quotes around the whole text";
                return Err(self.error("this was not expected", help));
            } else {
                let entry = self.entry()?;
                entries.extend((!dropped).then_some(entry));
            }
            end = self.at;
        }
        Ok(RawNode {
            name: name.into(),
            name_span,
            span: start..end,
            entries: entries.into(),
            children: children.unwrap_or_default(),
            ..RawNode::default()
        })
    }

    pub(super) fn at_end_of_node(&self) -> bool {
        let ends = |c| is_newline(c) || matches!(c, ';' | '}');
        self.peek().is_none_or(ends) || self.rest().starts_with("//")
    }

    fn block(&mut self, depth: usize) -> Parsed<Box<[RawNode]>> {
        if depth == MAX_DEPTH {
            let message = format!("nodes are nested deeper than the limit of {MAX_DEPTH}");
            return Err(self.error(&message, "close a `{` before this one"));
        }
        let start = self.at;
        self.eat("{");
        let nodes = self.nodes(depth + 1)?;
        if !self.eat("}") {
            let message = "this `{` is never closed".into();
            return Err(SyntaxError(
                start..start + 1,
                message,
                "add the missing `}`",
            ));
        }
        Ok(nodes)
    }

    fn entry(&mut self) -> Parsed<RawEntry> {
        let start = self.at;
        let (mut key, mut value) = (None, self.value()?);
        let after = self.at;
        self.spaces()?;
        match &value {
            Value::String(name) if self.eat("=") => {
                key = Some(name.as_str().into());
                self.spaces()?;
                value = self.value()?;
            }
            _ => self.at = after,
        }
        Ok(RawEntry {
            key,
            value,
            span: start..self.at,
            used: Cell::new(false),
        })
    }

    fn slashdash(&mut self) -> Parsed<bool> {
        let found = self.eat("/-");
        if found {
            self.blank_lines()?;
        }
        Ok(found)
    }

    fn blank_lines(&mut self) -> Parsed<()> {
        loop {
            self.spaces()?;
            if !self.line_end() {
                return Ok(());
            }
        }
    }

    fn line_end(&mut self) -> bool {
        if self.eat("//") {
            self.eat_while(|c| !is_newline(c));
            self.eat_newline();
            return true;
        }
        self.eat_newline()
    }

    /// Skips spaces, block comments, and line ends after a `\`.
    fn spaces(&mut self) -> Parsed<()> {
        let mut continued = false;
        loop {
            self.eat_while(is_space);
            if self.rest().starts_with("/*") {
                self.block_comment()?;
            } else if continued {
                if !self.line_end() && self.peek().is_some() {
                    let help = "outside a string, only a line end may follow `\\`";
                    return Err(self.error("this was not expected", help));
                }
                continued = false;
            } else if self.eat("\\") {
                continued = true;
            } else {
                return Ok(());
            }
        }
    }

    fn block_comment(&mut self) -> Parsed<()> {
        let (start, mut open) = (self.at, 0_usize);
        loop {
            if self.eat("/*") {
                open += 1;
            } else if self.eat("*/") {
                open -= 1;
                if open == 0 {
                    return Ok(());
                }
            } else if self.next().is_none() {
                let help = "add `*/`; a path with `/*` in it needs quotes";
                let message = "this comment is never closed".into();
                return Err(SyntaxError(start..start + 2, message, help));
            }
        }
    }
}
