//! `agent` nodes, and the seats that they fill.

use std::collections::HashMap;

use st_gates::kdl::{Entry, Node};

use super::daemon::{refuse, refuse_daemon_nodes};
use super::values::{boolean, read_machine, template, values};
use crate::mission::plan::Folder;
use crate::model::Seat;

/// A seat, with all that its `agent` node says.
#[derive(Clone, Debug, Default)]
pub(super) struct FilledSeat {
    pub seat: Seat,
    pub folder: Option<Folder>,
    pub machine: Option<String>,
    pub constraints: Vec<String>,
}

/// By their names and identities.
#[derive(Clone, Default)]
pub(super) struct Agents<'a>(HashMap<&'a str, FilledSeat>);

impl<'a> Agents<'a> {
    /// Reads the `agent` nodes directly in `parent`.
    pub(super) fn read(&mut self, parent: Node<'a>) {
        for node in parent.children(&["agent"]) {
            let (name, seat) = (
                node.argument("a name").and_then(Entry::text),
                read_agent(node),
            );
            let identity = node
                .child("identity")
                .and_then(|it| it.argument("a name")?.text());
            let identity = identity.map(|it| it.strip_prefix("agent/").unwrap_or(it));
            for name in name
                .into_iter()
                .chain(identity.filter(|it| Some(*it) != name))
            {
                if self.0.insert(name, seat.clone()).is_some() {
                    node.problem(format!("the agent `{name}` is declared twice"), "keep one");
                }
            }
        }
    }

    /// Also those in steps and loops, which any step of the mission may name.
    pub(super) fn read_all(&mut self, parent: Node<'a>) {
        self.read(parent);
        for child in super::steps::holders_of_steps(parent) {
            self.read_all(child);
        }
    }

    /// The seats that `parent` names, or else the inherited ones.
    pub(super) fn seats_or(&self, parent: Node<'_>, inherited: &[FilledSeat]) -> Vec<FilledSeat> {
        let one = parent.child("assigned-to");
        let one = one.and_then(|node| node.argument("\"agent/NAME\""));
        let several = values(parent, "available-to", "\"agent/NAME\"");
        let own = Vec::from_iter(
            one.into_iter()
                .chain(several)
                .filter_map(|it| self.fill(it)),
        );
        if own.is_empty() {
            inherited.to_vec()
        } else {
            own
        }
    }

    fn fill(&self, entry: Entry<'_>) -> Option<FilledSeat> {
        let subject = template(entry)?;
        if subject.strip_prefix("agent/").is_none_or(str::is_empty) {
            entry.problem("a seat is `agent/NAME`", "start it with `agent/`");
        }
        // Find the declared agent whose name is the longest suffix of the subject.
        let starts = subject.match_indices(['/', '.']).map(|(at, _)| at + 1);
        let declared =
            ([0].into_iter().chain(starts)).find_map(|start| self.0.get(&subject[start..]));
        let mut filled = declared.cloned().unwrap_or_default();
        filled.seat.subject = subject;
        Some(filled)
    }
}

fn read_agent(node: Node<'_>) -> FilledSeat {
    refuse_daemon_nodes(node);
    let in_config = "put it under [agents.NAME] in your config.toml";
    (node.find(&["command", "env"]).into_iter()).for_each(|it| refuse(it, in_config));
    // Each step gets a new conversation, and each attempt a new process.
    node.child("fresh-context");
    if let Some(policy) = node
        .child("restart")
        .and_then(|it| it.argument("\"always\""))
    {
        policy.one_of(&["always", "never", "on-failure"]);
    }
    let harness = node.required_child("harness", "\"codex\"");
    for other in harness.iter().flat_map(|it| it.find(&["args", "prompt"])) {
        let is_prompt = other.name() == "prompt";
        refuse(
            other,
            if is_prompt {
                "write it as a `constraint` of the agent"
            } else {
                in_config
            },
        );
    }
    let setting = |name| template(harness?.child(name)?.argument("a name")?);
    let constraints = node.children(&["constraint"]).into_iter();
    FilledSeat {
        seat: Seat {
            subject: String::new(),
            agent: harness
                .and_then(|it| it.argument("a name")?.text())
                .map(String::from),
            model: setting("model"),
            effort: setting("effort"),
        },
        folder: read_folder(node),
        machine: node
            .child("host")
            .and_then(read_machine)
            .filter(|it| it != "local"),
        constraints: Vec::from_iter(
            constraints.filter_map(|it| template(it.argument("text in quotes")?)),
        ),
    }
}

fn read_folder(agent: Node<'_>) -> Option<Folder> {
    let workspace = agent.child("workspace").and_then(|node| {
        Some(Folder {
            is_made_if_missing: node.property("create").and_then(boolean) == Some(true),
            path: template(node.argument("a folder")?)?,
            ..Folder::default()
        })
    });
    let Some(checkout) = agent.child("checkout") else {
        return workspace;
    };
    if let Some(entry) = checkout
        .find_property("remove-at-run-end")
        .filter(|it| boolean(*it) == Some(true))
    {
        let help = "remove it; `clean = true` under [merge] in st.toml removes a worktree once it is merged";
        entry.problem("st keeps a worktree until its work is merged", help);
    }
    // The worktrees lie in ST_HOME, so they have no use for the workspace's path.
    Some(Folder {
        base: checkout.property("base").and_then(template),
        branch: checkout.property("branch").and_then(template),
        path: checkout
            .arguments()
            .next()
            .map_or(Some(".".to_owned()), template)?,
        has_worktree: true,
        is_made_if_missing: false,
    })
}
