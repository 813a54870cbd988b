//! Taking checked values out of a file. A method that finds a problem notes it and gives `None`.

use std::time::Duration;

use serde_json::Value;

use super::syntax::{Lookup, RawEntry, RawNode};
use super::{Source, suggest};
use crate::Template;

/// A node of a [`Source`]. Whatever is not taken from it counts as a problem.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    source: &'a Source,
    raw: &'a RawNode,
}

impl<'a> Node<'a> {
    pub(super) fn new(source: &'a Source, raw: &'a RawNode) -> Self {
        raw.used.set(true);
        Self { source, raw }
    }

    /// Its name.
    pub fn name(self) -> &'a str {
        &self.raw.name
    }

    /// The node as it is written, children and all.
    pub fn text(self) -> &'a str {
        &self.source.text[self.raw.span.clone()]
    }

    /// Notes a problem here.
    pub fn problem(self, message: impl Into<String>, help: impl Into<String>) {
        let span = &self.raw.name_span;
        self.source.note(span, message.into(), help.into());
    }

    /// Notes a problem here, and spares the user those that would follow from it inside the node.
    pub fn reject(self, message: impl Into<String>, help: impl Into<String>) {
        self.problem(message, help);
        self.skip();
    }

    pub(super) fn source_has_problems(self) -> bool {
        self.source.has_problems()
    }

    /// Counts all of it as read, for a part of the file that the caller has no use for.
    pub fn skip(self) {
        (self.raw.entries.iter()).for_each(|entry| entry.used.set(true));
        self.all_children().for_each(Self::skip);
    }

    /// Whether it has no children.
    pub fn is_leaf(self) -> bool {
        self.raw.children.is_empty()
    }

    /// Every child, whatever its name.
    pub fn all_children(self) -> impl Iterator<Item = Node<'a>> {
        let children = self.raw.children.iter();
        children.map(move |raw| Self::new(self.source, raw))
    }

    /// The children that have one of these names, in order.
    pub fn children(self, names: &[&'static str]) -> Vec<Node<'a>> {
        names
            .iter()
            .for_each(|name| self.note_lookup(Lookup::Child(name)));
        self.find(names)
    }

    /// As [`children`](Self::children), for names that are never to be suggested.
    pub fn find(self, names: &[&str]) -> Vec<Node<'a>> {
        let children = self.raw.children.iter();
        let named = children.filter(|raw| names.contains(&&*raw.name));
        named.map(|raw| Self::new(self.source, raw)).collect()
    }

    /// The child of this name. A second one is a problem.
    pub fn child(self, name: &'static str) -> Option<Node<'a>> {
        let mut children = self.children(&[name]).into_iter();
        let first = children.next();
        children.for_each(|again| again.reject(format!("`{name}` is given twice"), "keep one"));
        first
    }

    /// As [`child`](Self::child), and a problem if there is none. `example` is a value for it.
    pub fn required_child(self, name: &'static str, example: &str) -> Option<Node<'a>> {
        self.child(name).or_else(|| {
            let message = format!("this {} lacks `{name}`", self.name());
            self.problem(message, format!("add `{name} {example}`"));
            None
        })
    }

    /// The next argument, and a problem if there is none. `what` says what it should be.
    pub fn argument(self, what: &str) -> Option<Entry<'a>> {
        self.arguments().next().or_else(|| {
            let message = format!("`{}` lacks a value", self.name());
            self.problem(message, format!("give it {what}"));
            None
        })
    }

    /// The arguments that have not been taken.
    pub fn arguments(self) -> impl Iterator<Item = Entry<'a>> {
        let entries = self.raw.entries.iter();
        let open = entries.filter(|raw| raw.key.is_none() && !raw.used.get());
        open.map(move |raw| self.entry(raw))
    }

    /// The property of this name. A second one is a problem.
    pub fn property(self, name: &'static str) -> Option<Entry<'a>> {
        self.note_lookup(Lookup::Property(name));
        self.find_property(name)
    }

    /// As [`property`](Self::property), for a name that is never to be suggested.
    pub fn find_property(self, name: &str) -> Option<Entry<'a>> {
        let entries = self.raw.entries.iter();
        let named = entries.filter(|raw| raw.key.as_deref() == Some(name));
        let mut named = named.map(|raw| self.entry(raw));
        let first = named.next();
        named.for_each(|again| again.problem(format!("`{name}` is given twice"), "keep one"));
        first
    }

    /// The next argument, as a time limit.
    pub fn duration(self) -> Option<Duration> {
        self.argument("a duration, like \"10m\"")?.limit()
    }

    pub(crate) fn host(self) -> Option<Template> {
        let entry = self.child("host")?.argument("a machine's name")?;
        if entry.text()?.starts_with('-') {
            entry.problem(
                "this would read as an option",
                "name a machine, or \"local\"",
            );
        }
        entry.filled_template()
    }

    pub(crate) fn workspace(self) -> Option<Template> {
        let workspace = self.child("workspace")?;
        workspace.argument("a folder")?.filled_template()
    }

    fn entry(self, raw: &'a RawEntry) -> Entry<'a> {
        raw.used.set(true);
        let source = self.source;
        Entry { source, raw }
    }

    fn note_lookup(self, lookup: Lookup) {
        let mut known = self.raw.looked_up.borrow_mut();
        if !known.contains(&lookup) {
            known.push(lookup);
        }
    }
}

/// An argument or a property of a [`Node`].
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    source: &'a Source,
    raw: &'a RawEntry,
}

impl<'a> Entry<'a> {
    /// Notes a problem here.
    pub fn problem(self, message: impl Into<String>, help: impl Into<String>) {
        let span = &self.raw.span;
        self.source.note(span, message.into(), help.into());
    }

    fn refuse<T>(self, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        self.problem(message, help);
        None
    }

    pub(super) fn source_text(self) -> &'a str {
        &self.source.text[self.raw.span.clone()]
    }

    /// Its value: a string, a number, a boolean or null.
    pub fn value(self) -> &'a Value {
        &self.raw.value
    }

    /// A string.
    pub fn text(self) -> Option<&'a str> {
        match self.value() {
            Value::String(text) if text.contains('\0') => {
                self.refuse("text cannot hold a NUL", "remove it")
            }
            Value::String(text) => Some(text),
            other => self.refuse("text belongs here", format!("write \"{other}\"")),
        }
    }

    /// One of `words`.
    pub fn one_of(self, words: &[&str]) -> Option<&'a str> {
        match self.text()? {
            word if words.contains(&word) => Some(word),
            word => self.refuse(format!("`{word}` is not known here"), suggest(word, words)),
        }
    }

    /// A whole number that is not negative.
    pub fn number(self) -> Option<u64> {
        let help = "write digits without quotes, like 3";
        (self.value().as_u64()).or_else(|| self.refuse("a whole number belongs here", help))
    }

    /// A duration such as `"1h30m"`, of up to a hundred years.
    pub fn duration(self) -> Option<Duration> {
        const CENTURY: Duration = Duration::from_secs(100 * 366 * 24 * 60 * 60);
        let help = "write it like \"90s\", \"45m\" or \"1h30m\"";
        match self.value().as_str().map(humantime::parse_duration) {
            Some(Ok(duration)) if duration <= CENTURY => Some(duration),
            _ => self.refuse(format!("{} is not a duration", self.value()), help),
        }
    }

    /// A duration that is not zero.
    pub fn limit(self) -> Option<Duration> {
        match self.duration()? {
            Duration::ZERO => self.refuse("a limit must be longer than zero", "try \"10m\""),
            limit => Some(limit),
        }
    }

    /// A string in which the file's variables expand.
    pub fn template(self) -> Option<Template> {
        let template = match self.text()?.parse::<Template>() {
            Ok(template) => template,
            Err(error) => return self.refuse(error.to_string(), "write `$${` for a literal `${`"),
        };
        let Some(known) = &*self.source.variables.borrow() else {
            return Some(template);
        };
        for name in template.names() {
            if known.binary_search_by(|it| it.as_str().cmp(name)).is_err() {
                let help = format!("{} (`$${{{name}}}` is literal)", suggest(name, known));
                self.problem(format!("unknown variable `{name}`"), help);
            }
        }
        Some(template)
    }

    /// A [`template`](Self::template) that is not blank.
    pub fn filled_template(self) -> Option<Template> {
        match self.text()?.trim() {
            "" => self.refuse("this is empty", "fill it in"),
            _ => self.template(),
        }
    }
}
