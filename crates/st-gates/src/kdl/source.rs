//! A parsed file, which remembers what has been read of it, so that nothing is ignored in silence.

use std::cell::RefCell;
use std::ops::Range;

use super::problems::{Found, Problems, suggest};
use super::syntax::{self, Fault, RawNode, Wanted};
use super::{LONGEST, Node};

/// A KDL text to take [`Node`]s from. Faults are collected on the way, and
/// [`finish`](Self::finish) gives them all at once.
#[derive(Debug)]
pub struct Source {
    name: String,
    pub(super) text: String,
    root: RawNode,
    found: RefCell<Vec<Found>>,
    /// `None` allows any.
    pub(super) variables: RefCell<Option<Vec<String>>>,
}

impl Source {
    /// Parses KDL 1 or 2. Faults call it `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, Problems> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let nodes = match text.len() > LONGEST {
            true => {
                let message = format!("the file is over the limit of {} MiB", LONGEST >> 20);
                Err(Fault(0..0, message, "split it"))
            }
            false => syntax::read(text),
        };
        let children = nodes.map_err(|Fault(span, message, help)| {
            let help = help.to_owned();
            let found = Found {
                span,
                message,
                help,
            };
            Problems::new(name, text, vec![found])
        })?;
        let source = Self {
            name: name.to_owned(),
            text: text.to_owned(),
            root: RawNode {
                children,
                ..RawNode::default()
            },
            found: RefCell::default(),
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

    /// From now on, `${NAME}` is a fault unless `NAME` is one of `names`.
    pub fn allow_variables(&self, names: impl IntoIterator<Item: Into<String>>) {
        let mut names = Vec::from_iter(names.into_iter().map(Into::into));
        names.sort();
        self.variables.replace(Some(names));
    }

    /// Fails with every fault that was noted, and one for each thing that nobody read.
    pub fn finish(self) -> Result<(), Problems> {
        self.note_unread(&self.root);
        match self.found.into_inner() {
            found if found.is_empty() => Ok(()),
            found => Err(Problems::new(&self.name, &self.text, found)),
        }
    }

    pub(super) fn note(&self, span: &Range<usize>, message: String, help: String) {
        let span = span.clone();
        self.found.borrow_mut().push(Found {
            span,
            message,
            help,
        });
    }

    fn note_unread(&self, node: &RawNode) {
        let (mut children, mut properties) = (Vec::new(), Vec::new());
        for wanted in node.wanted.borrow().iter() {
            match *wanted {
                Wanted::Child(name) => children.push(name),
                Wanted::Property(name) => properties.push(name),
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
                    match children.contains(&key) {
                        true => format!("write it inside the braces, as `{key} VALUE`"),
                        false => suggest(key, &properties),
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
            let help = match properties.contains(&name) {
                true => format!("write it before the braces, as `{name}=VALUE`"),
                false => suggest(name, &children),
            };
            self.note(&child.name_span, message, help);
        }
    }
}
