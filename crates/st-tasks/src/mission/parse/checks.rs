//! The nodes of a mission or a step that say how its commands are judged.

use st_gates::kdl::Node;

use super::values::{read_glob, template, values};
use crate::model::{CheckRules, MOST_RETRIES, Score};

/// A step has the rules of its mission too, but for `must-pass`, which is for the mission's own gates. A
/// step without `has_start` works in a shared folder.
pub(super) fn read_checks(node: Node<'_>, inherited: &CheckRules, has_start: bool) -> CheckRules {
    let needs_start = |name| {
        let found = node.child(name);
        if let Some(found) = found.filter(|_| !has_start) {
            found.problem(
                format!("`{name}` needs a worktree"),
                "add `worktree` to the step",
            );
        }
        found.is_some()
    };
    let retries = node.child("gate-retries").and_then(|it| {
        let entry = it.argument("a number")?;
        let retries = u32::try_from(entry.number()?)
            .ok()
            .filter(|it| *it <= MOST_RETRIES);
        if retries.is_none() {
            entry.problem(format!("this is over the limit of {MOST_RETRIES}"), "try 2");
        }
        retries
    });
    let patterns = values(node, "checks", "a pattern, like \"data/**\"");
    let names = values(node, "must-pass", "a test's name");
    CheckRules {
        patterns: inherited
            .patterns
            .iter()
            .cloned()
            .chain(patterns.into_iter().filter_map(read_glob))
            .collect(),
        may_edit: node.child("may-edit-checks").is_some() || inherited.may_edit,
        fresh: needs_start("fresh-gates") || inherited.fresh,
        known_failures: needs_start("known-failures") || inherited.known_failures,
        must_pass: names.into_iter().filter_map(template).collect(),
        retries: retries.unwrap_or(inherited.retries),
        ..CheckRules::default()
    }
}

pub(super) fn read_score(step: Node<'_>, is_fan: bool) -> Option<Score> {
    let node = step.child("score")?;
    if !is_fan {
        node.problem(
            "only a fan has workers to rank",
            "add `fan 3`, or remove it",
        );
    }
    let better = node
        .property("better")
        .and_then(|it| it.one_of(&["lower", "higher"]));
    Some(Score {
        command: node.argument("a command in quotes")?.text()?.to_owned(),
        higher_wins: better == Some("higher"),
    })
}
