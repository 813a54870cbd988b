//! The nodes of smalltalk's language that only make sense with its daemon, and what to write instead.

use st_gates::kdl::Node;

const ONLY_PEOPLE_REVISE: &str =
    "remove it; only a person can revise a run, with `st mission apply`";

const NODES: [(&str, &str); 16] = [
    (
        "schedule",
        "have cron or a systemd timer call `st mission run`",
    ),
    (
        "subscription",
        "have a webhook or a timer call `st mission run` with an `--input`",
    ),
    (
        "produces-mission",
        "draft the mission with `st plan`, read it, and run it",
    ),
    (
        "uses-mission",
        "put that `mission` inside this step, or wait for a run of it with `after-run`",
    ),
    (
        "terminal",
        "write `exec \"NAME\" { command \"…\" }` in a step",
    ),
    ("pty", "write `exec \"NAME\" { command \"…\" }` in a step"),
    ("stop", "remove it; an agent ends with its step"),
    (
        "render",
        "remove it; st writes no files of its own there, and `setup` in st.toml can write yours",
    ),
    ("under", "remove it; `depends-on` orders the work"),
    (
        "mission-run",
        "start a run with `st mission run`, and end it with `st run cancel`",
    ),
    ("mission-authority", ONLY_PEOPLE_REVISE),
    (
        "queue-authority",
        "remove it; `priority` on a step orders the work",
    ),
    ("revision", ONLY_PEOPLE_REVISE),
    ("revisions", ONLY_PEOPLE_REVISE),
    ("revision-reviewer", ONLY_PEOPLE_REVISE),
    ("revision-cutover", ONLY_PEOPLE_REVISE),
];

fn message(name: &str) -> String {
    format!("`{name}` needs smalltalk's daemon, and st has none")
}

/// Refuses such children and properties of `parent`.
pub(super) fn refuse_daemon_nodes(parent: Node<'_>) {
    for node in parent.find(&NODES.map(|it| it.0)) {
        let help = NODES
            .iter()
            .find(|it| it.0 == node.name())
            .map_or("", |it| it.1);
        refuse(node, help);
    }
    for name in ["revisions", "revision-reviewer", "revision-cutover"] {
        if let Some(entry) = parent.find_property(name) {
            entry.problem(message(name), ONLY_PEOPLE_REVISE);
        }
    }
}

pub(super) fn refuse(node: Node<'_>, help: &str) {
    node.reject(message(node.name()), help);
}
