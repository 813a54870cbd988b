//! What commands say that set up, fill or change a plan.

use st_tasks::{Draft, Imported, Initialized, Name, RemovedTasks, Revision};

use super::{count, gates, indented, joined};
use crate::ui::{CYAN, GREEN, RED, paint, plain};

/// How many names a line has before it only counts the rest.
const MOST_NAMED: usize = 20;

fn named(names: &[Name]) -> String {
    let more = (names.len() > MOST_NAMED).then(|| format!("and {} more", names.len() - MOST_NAMED));
    joined(
        names
            .iter()
            .take(MOST_NAMED)
            .map(Name::to_string)
            .chain(more),
    )
}

pub(crate) fn initialized(it: &Initialized) -> String {
    let mut text = match &it.written_for {
        Some(kind) => format!("wrote st.toml for {kind}\n"),
        None => "st.toml exists, and was left as it is\n".to_owned(),
    };
    if !it.ignored.is_empty() {
        text += &format!(
            "added what its commands write to .git/info/exclude: {}\n",
            plain(joined(&it.ignored))
        );
    }
    let (verdict, hint) = match &it.setup_failure {
        _ if it.green => (
            paint(GREEN, "the gate is green"),
            "list your tasks in a file, then `st task import FILE`",
        ),
        Some(why) => {
            text += &indented(why, 2);
            (
                paint(RED, "the gate could not be tried"),
                "mend `setup` in st.toml, then `st init` tries it again",
            )
        }
        None if it.check.gates.is_empty() => (
            paint(RED, "there is no gate"),
            "add a line like gates = [\"make test\"] to st.toml, then `st init` tries it",
        ),
        None => {
            text += &gates(&it.check.gates);
            (
                paint(RED, "the gate is red"),
                "mend `gates` or `setup` in st.toml, then `st init` tries them again; for tests that fail already, add `known-failures = true` under [defaults]",
            )
        }
    };
    format!(
        "{text}{verdict} in a fresh worktree\n{} {hint}",
        paint(CYAN, "hint:")
    )
}

pub(crate) fn imported(it: &Imported) -> String {
    let mut text = match it.added.len() {
        0 => "added no task".to_owned(),
        added => format!("added {}: {}", count(added, "task"), named(&it.added)),
    };
    for (names, what) in [(&it.known, "the run has already"), (&it.skipped, "skipped")] {
        text.extend((!names.is_empty()).then(|| format!("\n{what}: {}", named(names))));
    }
    text
}

pub(crate) fn removed(it: &RemovedTasks) -> String {
    let mut text = format!("removed {}", named(&it.removed));
    text.extend(
        (!it.dependents.is_empty())
            .then(|| format!("\nwaiting for that no longer: {}", named(&it.dependents))),
    );
    text.extend(
        it.trashed
            .iter()
            .map(|id| format!("\nhint: st worker restore {id} brings its work back")),
    );
    text
}

pub(crate) fn drafted(draft: &Draft) -> String {
    let file = draft.file.to_string_lossy();
    let word = shlex::try_quote(&file).unwrap_or_else(|_| file.clone());
    let inputs = String::from_iter(
        draft
            .mission
            .inputs
            .iter()
            .map(|it| format!(" --input {it}=VALUE")),
    );
    format!(
        "drafted {}: {}; nothing has been run\nhint: read it, then st mission run {word}{inputs} --merge",
        draft.mission.mission,
        count(draft.mission.steps.len(), "step")
    )
}

pub(crate) fn revision(it: &Revision) -> String {
    if it.is_empty() {
        return format!("run {} has the mission as the file says", it.run);
    }
    let mut lines = Vec::from_iter(
        (!it.mission.is_empty()).then(|| format!("~ the mission: {}", joined(&it.mission))),
    );
    lines.extend(it.added.iter().map(|name| format!("+ {name}: added")));
    for step in &it.changed {
        let again = if step.runs_again {
            "; it runs again"
        } else {
            ""
        };
        lines.push(format!(
            "~ {}: changed {}{again}",
            step.name,
            joined(&step.what)
        ));
    }
    lines.extend(
        it.rebuilt
            .iter()
            .map(|name| format!("~ {name}: built on what has changed; it runs again")),
    );
    lines.extend(
        it.removed
            .iter()
            .map(|name| format!("- {name}: removed; it is cancelled")),
    );
    let kept = format!("{} unchanged", count(it.unchanged, "step"));
    lines.push(if it.applied {
        format!(
            "revised run {0}; {kept}\nhint: unless it is being driven, st task run --run {0}",
            it.run
        )
    } else {
        format!("{kept}; this was a dry run")
    });
    lines.join("\n")
}
