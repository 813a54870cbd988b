//! A parsed file, which remembers what has been read of it, so that nothing is ignored in silence.

use std::cell::RefCell;
use std::ops::Range;

use super::problems::{Problems, SpanProblem, suggest};
use super::syntax::{self, Lookup, RawNode, SyntaxError};
use super::{LONGEST, Node};

/// A KDL text to take [`Node`]s from. Problems are collected on the way, and
/// [`finish`](Self::finish) gives them all at once.
#[derive(Debug)]
pub struct Source {
    name: String,
    pub(super) text: String,
    root: RawNode,
    problems: RefCell<Vec<SpanProblem>>,
    /// `None` allows any.
    pub(super) variables: RefCell<Option<Vec<String>>>,
}

impl Source {
    /// Parses KDL 1 or 2. Problems call it `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, Problems> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let nodes = if text.len() > LONGEST {
            let message = format!("the file is over the limit of {} MiB", LONGEST >> 20);
            Err(SyntaxError(0..0, message, "split it"))
        } else {
            syntax::read(text)
        };
        let children = nodes.map_err(|SyntaxError(span, message, help)| {
            let help = help.to_owned();
            let problem = SpanProblem {
                span,
                message,
                help,
            };
            Problems::new(name, text, vec![problem])
        })?;
        let source = Self {
            name: name.to_owned(),
            text: text.to_owned(),
            root: RawNode {
                children,
                ..RawNode::default()
            },
            problems: RefCell::default(),
            variables: RefCell::default(),
        };
        let version = source.root().child("version");
        if let Some(version) = version.and_then(|node| node.argument("2"))
            && version
                .number()
                .is_some_and(|number| !matches!(number, 1 | 2))
        {
            version.problem("this version is not supported", "write `version 2`");
        }
        Ok(source)
    }

    /// The node whose children are the top of the file.
    pub fn root(&self) -> Node<'_> {
        Node::new(self, &self.root)
    }

    /// From now on, `${NAME}` is a problem unless `NAME` is one of `names`.
    pub fn allow_variables(&self, names: impl IntoIterator<Item: Into<String>>) {
        let mut names = Vec::from_iter(names.into_iter().map(Into::into));
        names.sort();
        self.variables.replace(Some(names));
    }

    /// Fails with every problem that was noted, and one for each thing that nobody read.
    pub fn finish(self) -> Result<(), Problems> {
        self.note_bare_fractions(&self.root);
        self.finish_stored()
    }

    /// For a gate that was stored, perhaps by a release that took `.5` for text.
    pub(super) fn finish_stored(self) -> Result<(), Problems> {
        self.note_unread(&self.root);
        match self.problems.into_inner() {
            problems if problems.is_empty() => Ok(()),
            problems => Err(Problems::new(&self.name, &self.text, problems)),
        }
    }

    /// Stops reading at `node`: the problems so far and this one, with none for what is still unread.
    pub fn refuse(
        &self,
        node: Node<'_>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Problems {
        node.problem(message, help);
        Problems::new(&self.name, &self.text, self.problems.take())
    }

    pub(super) fn has_problems(&self) -> bool {
        !self.problems.borrow().is_empty()
    }

    pub(super) fn note(&self, span: &Range<usize>, message: String, help: String) {
        let span = span.clone();
        self.problems.borrow_mut().push(SpanProblem {
            span,
            message,
            help,
        });
    }

    /// `.5` is neither a number nor a word in KDL.
    fn note_bare_fractions(&self, node: &RawNode) {
        for entry in &node.entries {
            let Some(word) = entry.value.as_str() else {
                continue;
            };
            let fraction = word
                .strip_prefix(['+', '-'])
                .unwrap_or(word)
                .strip_prefix('.');
            if fraction.is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
                && !self.text[entry.span.clone()].ends_with(['"', '#'])
            {
                let help = format!(
                    "write {}, or put text in quotes",
                    word.replacen('.', "0.", 1)
                );
                self.note(&entry.span, format!("`{word}` is not a number"), help);
            }
        }
        (node.children.iter()).for_each(|child| self.note_bare_fractions(child));
    }

    fn note_unread(&self, node: &RawNode) {
        let (mut children, mut properties) = (Vec::new(), Vec::new());
        for lookup in node.looked_up.borrow().iter() {
            match *lookup {
                Lookup::Child(name) => children.push(name),
                Lookup::Property(name) => properties.push(name),
            }
        }
        for entry in node.entries.iter().filter(|entry| !entry.used.get()) {
            let (message, help) = match entry.key.as_deref() {
                None => (
                    format!("`{}` has no use for this value", node.name),
                    "remove it; text with spaces needs quotes, and nodes on one line need `;`"
                        .to_owned(),
                ),
                Some(key) => (
                    format!("`{}` has no property `{key}`", node.name),
                    if children.contains(&key) {
                        format!("write it inside the braces, as `{key} VALUE`")
                    } else {
                        suggest(key, &properties)
                    },
                ),
            };
            self.note(&entry.span, message, help);
        }
        for child in &node.children {
            let name = &*child.name;
            if child.used.get() {
                self.note_unread(child);
                continue;
            }
            let message = match &*node.name {
                "" => format!("unknown node `{name}`"),
                parent => format!("unknown node `{name}` in `{parent}`"),
            };
            let help = if properties.contains(&name) {
                format!("write it before the braces, as `{name}=VALUE`")
            } else {
                suggest(name, &children)
            };
            self.note(&child.name_span, message, help);
        }
    }
}
