//! What a worker is told: goals and constraints, also from files, and documents.

use std::fs;
use std::path::{Path, PathBuf};

use st_gates::kdl::Node;

use super::steps::Reader;
use super::values::template;
use crate::model::{Brief, Document, Text};
use crate::store::facts::{sha256, split_document};
use crate::sys::read_file_up_to;

/// A document goes into the prompt whole.
const LARGEST_DOCUMENT: usize = 1 << 20;

impl Reader<'_> {
    pub(super) fn read_brief(&mut self, parent: Node<'_>) -> Brief {
        let text = |node: Node<'_>| template(node.argument("text in quotes")?);
        let goal = |node: Node<'_>| match node.property("file") {
            None => text(node),
            Some(entry) => {
                let path = self.folder.join(entry.text()?);
                let read = Text::from_file(&path);
                let refuse = |error: &_| {
                    entry.problem(format!("{error}"), "give a path from the mission's folder")
                };
                Some(
                    self.as_template(
                        &read
                            .inspect_err(refuse)
                            .ok()?
                            .as_str()
                            .replace("\r\n", "\n"),
                    ),
                )
            }
        };
        let documents = parent.children(&["document"]).into_iter();
        let brief = Brief {
            title: parent.child("title").and_then(text),
            goals: parent
                .children(&["goal"])
                .into_iter()
                .filter_map(goal)
                .collect(),
            constraints: parent
                .children(&["constraint"])
                .into_iter()
                .filter_map(text)
                .collect(),
            context: Vec::new(),
            documents: documents
                .filter_map(|it| read_document(it, self.folder))
                .collect(),
        };
        (self.documents).extend(
            brief
                .documents
                .iter()
                .map(|it| (it.subject.clone(), it.text.clone())),
        );
        brief
    }

    /// A file was not written for KDL, so what is no variable here, such as `${HOME}`, stays text.
    fn as_template(&self, text: &str) -> String {
        let mut parts = text.split("${");
        let mut escaped = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let is_known = part
                .split_once('}')
                .is_some_and(|it| self.variables.iter().any(|name| name == it.0));
            escaped += if is_known || escaped.ends_with('$') {
                "${"
            } else {
                "$${"
            };
            escaped += part;
        }
        escaped
    }
}

fn read_document(node: Node<'_>, folder: &Path) -> Option<Document> {
    let (entry, file) = (
        node.argument("a name, like \"doc/spec.md\"")?,
        node.property("file"),
    );
    let (name, hash) = split_document(entry.text()?);
    let rest = name.strip_prefix("doc/").unwrap_or(name);
    let subject = format!("doc/{rest}");
    let paths: Vec<PathBuf> = match file {
        Some(file) => vec![folder.join(file.text()?)],
        None => [folder, Path::new("")]
            .iter()
            .flat_map(|it| [it.join(name), it.join(rest)])
            .collect(),
    };
    let path = paths.iter().find(|it| it.is_file()).or(paths.first())?;
    let text = read_file_up_to(path, LARGEST_DOCUMENT)
        .inspect_err(|error| entry.problem(error.to_string(), "name a file, or add file=\"PATH\""))
        .ok()?;
    let found = sha256(fs::read(path).unwrap_or_default());
    if hash.is_some_and(|it| !it.eq_ignore_ascii_case(&found)) {
        let message = format!("{} has changed since this hash was taken", path.display());
        entry.problem(message, format!("write @{found}, or no hash"));
    }
    Some(Document { subject, text })
}
