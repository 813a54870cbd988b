//! The kinds of gate that a file may declare, and reading `gate` and `produces` nodes.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;

use super::{Node, Problems, Source};
use crate::predicate::{All, Predicate};
use crate::product::Product;
use crate::{Exec, Gate};

type ReadKind = dyn Fn(&str, Node<'_>) -> Option<Arc<dyn Gate>> + Send + Sync;
type ReadPredicate = dyn Fn(Node<'_>) -> Option<Arc<dyn Gate>> + Send + Sync;

/// A gate from a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Declared {
    /// The gate.
    pub gate: Arc<dyn Gate>,
    /// What to store, for [`Registry::restore`] to make the gate again.
    pub text: String,
}

/// The kinds of gate that a file may declare. A new one knows all of this crate's.
#[derive(Clone)]
pub struct Registry {
    kinds: BTreeMap<&'static str, Arc<ReadKind>>,
    predicates: BTreeMap<&'static str, Arc<ReadPredicate>>,
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.kinds.keys().chain(self.predicates.keys());
        f.debug_set().entries(names).finish()
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl Registry {
    /// The built-in kinds. `checks-pass` needs the feature `github`.
    pub fn new() -> Self {
        let mut registry = Self {
            kinds: BTreeMap::new(),
            predicates: BTreeMap::new(),
        };
        registry.add_kind("mechanical", Exec::read);
        registry.add_kind("llm", crate::llm::Judge::read);
        registry.add_kind("human", crate::Human::read);
        for name in Predicate::NAMES {
            registry.add_predicate(name, Predicate::read);
        }
        #[cfg(feature = "github")]
        registry
            .predicates
            .insert("checks-pass", Arc::new(crate::github::ChecksPass::read));
        registry
    }

    /// Has `read` make the gate of each `gate "NAME" type="KIND" { … }` from its name and node.
    /// If it gives `None`, the file is refused: say why with [`Node::problem`], as the methods of
    /// [`Node`] do when they give `None`. A kind of the same name is replaced.
    pub fn add_kind<G: Gate + 'static>(
        &mut self,
        kind: &'static str,
        read: impl Fn(&str, Node<'_>) -> Option<G> + Send + Sync + 'static,
    ) {
        let read = move |name: &str, node: Node<'_>| or_refuse(read(name, node), node);
        self.kinds.insert(kind, Arc::new(read));
    }

    /// Has `read` make a gate of each node called `name` that stands where `exists` could.
    pub fn add_predicate<G: Gate + 'static>(
        &mut self,
        name: &'static str,
        read: impl Fn(Node<'_>) -> Option<G> + Send + Sync + 'static,
    ) {
        let read = move |node: Node<'_>| or_refuse(read(node), node);
        self.predicates.insert(name, Arc::new(read));
    }

    /// The gates of a file of `gate` and `produces` nodes, which may use these variables.
    pub fn parse(
        &self,
        file: &str,
        text: &str,
        variables: &[&str],
    ) -> Result<Vec<Declared>, Problems> {
        let source = Source::parse(file, text)?;
        source.allow_variables(variables.iter().copied());
        let gates = self.gates(source.root());
        if source.root().children(&["gate", "produces"]).is_empty() {
            let help = "add one, like gate \"tests pass\" { exec \"make test\" }";
            source.root().problem("the file declares no gate", help);
        }
        source.finish().map(|()| gates)
    }

    /// The gate whose [`Declared::text`] this is.
    pub fn restore(&self, text: &str) -> Result<Arc<dyn Gate>, Problems> {
        let source = Source::parse("a stored gate", text)?;
        let mut gates = self.gates(source.root());
        gates.extend(self.predicates(source.root()));
        if gates.len() != 1 {
            source
                .root()
                .problem("this is not one gate", "declare it again");
        }
        source.finish_stored().map(|()| gates.remove(0).gate)
    }

    /// Reads the `gate` and `produces` children of a node.
    pub fn gates(&self, parent: Node<'_>) -> Vec<Declared> {
        let (mut gates, mut names) = (Vec::new(), HashSet::new());
        let mut add = |node: Node<'_>, gate: Arc<dyn Gate>, text| {
            if !names.insert(gate.name().to_owned()) {
                let message = format!("`{}` is declared twice", gate.name());
                node.problem(message, "rename or remove one");
            }
            gates.push(Declared { gate, text });
        };
        for node in parent.children(&["gate", "produces"]) {
            if node.name() == "gate" {
                if let Some(gate) = self.gate(node) {
                    add(node, gate, node.text().to_owned());
                }
                continue;
            } else if node.is_leaf() {
                let help = "write produces { resource \"NAME\" { state \"published\" } }";
                node.reject("`produces` lists nothing", help);
            }
            for child in node.all_children() {
                if let Some(product) = Product::read(child) {
                    let text = format!("produces {{ {} }}", child.text());
                    add(child, Arc::new(product), text);
                }
            }
        }
        gates
    }

    /// Reads a node that has the body of a command gate, as in `metric "time" { exec "./bench" }`. The settings
    /// may also stand inside its `exec`.
    pub fn command(&self, node: Node<'_>) -> Option<Declared> {
        let exec = node.required_child("exec", "\"./bench.sh\"")?;
        let settings = if exec.is_leaf() { node } else { exec };
        let command = exec.argument("a command in quotes")?;
        let gate = Arc::new(Exec::read_settings("command", settings).with_command(command)?);
        let lines = settings.find(&Exec::SETTINGS).into_iter().map(Node::text);
        let first = format!("exec {}", command.source_text());
        let body = Vec::from_iter([&*first].into_iter().chain(lines)).join("\n");
        let text = format!("gate \"command\" {{\n{body}\n}}");
        Some(Declared { gate, text })
    }

    /// Reads the children of a node that are predicates.
    pub fn predicates(&self, parent: Node<'_>) -> Vec<Declared> {
        let read = |node: Node<'_>| {
            let gate = self.predicates[node.name()](node)?;
            let text = node.text().to_owned();
            Some(Declared { gate, text })
        };
        let nodes = parent.children(&Vec::from_iter(self.predicates.keys().copied()));
        nodes.into_iter().filter_map(read).collect()
    }

    fn gate(&self, node: Node<'_>) -> Option<Arc<dyn Gate>> {
        let name = node.argument("a name, like \"tests pass\"");
        let name = name.and_then(|name| name.filled_template().and(name.text()));
        let gate = match node.property("type") {
            Some(kind) => match kind.one_of(&Vec::from_iter(self.kinds.keys().copied())) {
                Some(kind) => self.kinds[kind](name.unwrap_or_default(), node),
                None => {
                    node.skip();
                    None
                }
            },
            None => self.untyped(name.unwrap_or_default(), node),
        };
        name.and(gate)
    }

    fn untyped(&self, name: &str, node: Node<'_>) -> Option<Arc<dyn Gate>> {
        if !node.children(&["exec"]).is_empty() {
            return Some(Arc::new(Exec::read(name, node)?));
        }
        for (signs, kind) in [
            (["model", "prompt"], "llm"),
            (["reviewer", "question"], "human"),
        ] {
            if !node.find(&signs).is_empty() {
                let help = format!("add type=\"{kind}\" after its name");
                node.reject("this gate lacks its type", help);
                return None;
            }
        }
        if node.is_leaf() {
            let help = "give it a body, like { exec \"make test\" }";
            node.problem("this gate checks nothing", help);
        }
        let parts = self.predicates(node).into_iter().map(|part| part.gate);
        Some(Arc::new(All::new(name, parts.collect())))
    }
}

/// Makes sure that a gate which could not be read fails the file. Otherwise a reader that gives `None`
/// without noting why would drop its gate, and the work would pass unchecked.
fn or_refuse<G: Gate + 'static>(gate: Option<G>, node: Node<'_>) -> Option<Arc<dyn Gate>> {
    if gate.is_none() && !node.source_has_problems() {
        node.reject("this gate cannot be read", "check its values");
    }
    Some(Arc::new(gate?))
}
