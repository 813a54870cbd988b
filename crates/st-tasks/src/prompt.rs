//! What a coding agent is told: its task, its bounds, what came before, and how to report.

use std::path::Path;

use st_agents::Host;
use st_gates::Variables;

use crate::error::Result;
use crate::facts::command_to_set;
use crate::machine::TaskState;
use crate::task::{Task, Worker};
use crate::text::{cut, quoted};

/// A dependency's summary is context, and must not crowd out the task.
const SUMMARY_CHARS: usize = 4_000;

/// The first message of an attempt. `st` is the path of the program on the worker's `PATH`.
pub(crate) fn compose(
    task: &Task,
    worker: &Worker,
    text: &str,
    reports: Option<String>,
    variables: &Variables,
    st: &Path,
) -> Result<String> {
    let sections = [
        ("Your task", Some(text.to_owned())),
        ("What went wrong before", feedback(task)),
        ("What you own", Some(bounds(task, worker))),
        ("What your dependencies reported", reports),
        ("When it counts as done", Some(gates(task, variables)?)),
        ("How to report", Some(reporting(worker, st))),
    ];
    let mut prompt = format!(
        "You are the worker {}, one of several on this project.\n",
        task.id
    );
    for (title, body) in sections {
        if let Some(body) = body {
            let end = if body.ends_with('\n') { "" } else { "\n" };
            prompt += &format!("\n# {title}\n\n{body}{end}");
        }
    }
    Ok(prompt)
}

fn feedback(task: &Task) -> Option<String> {
    Some(format!(
        "This is attempt {}. The files are as the last attempt left them.\n\n{}",
        task.progress.attempt,
        task.attempt.feedback.as_ref()?
    ))
}

fn bounds(task: &Task, worker: &Worker) -> String {
    let files = match task.spec.owns.as_slice() {
        [] => "Every file".to_owned(),
        owns => format!("Only {}", owns.join(", ")),
    };
    let place = match &worker.tree {
        Some(tree) => format!(
            "{files} in your git worktree {}, on the branch {}. Stay on that branch, and commit \
             when you are done. Do not change {} or any other checkout, and do not push unless the \
             task says so.",
            tree.worktree.path().display(),
            tree.worktree.branch(),
            tree.worktree.checkout().root().display(),
        ),
        None => format!(
            "{files} in {}. Others may be working there too, so change only what your task \
             needs, and never stash, reset or revert what is not yours.",
            worker.dir.display()
        ),
    };
    match task.spec.owns.is_empty() {
        true => place,
        false => format!(
            "{place}\nAny other write there is refused, from a command too, with \"Permission denied\". \
             Do not work around that: say in your answer what you needed. Scratch files go outside \
             the folder, and ignored build folders are free."
        ),
    }
}

pub(crate) fn reports(deps: &[Task]) -> Option<String> {
    let line = |needed: &Task| {
        let said = match (&needed.remarks.accepted, needed.attempt.summary()) {
            _ if needed.state() != TaskState::Done => match &needed.attempt.failure {
                Some(failure) => {
                    format!("{}, so its work may be missing: {failure}", needed.state())
                }
                None => format!("{}, so its work may be missing", needed.state()),
            },
            (Some(reason), _) => format!("accepted without its gates: {reason}"),
            (None, summary) => summary.unwrap_or("done, with no summary").to_owned(),
        };
        format!(
            "- {}: {}\n",
            needed.id.name(),
            cut(&said, SUMMARY_CHARS).replace('\n', "\n  ")
        )
    };
    let lines: String = deps.iter().map(line).collect();
    (!deps.is_empty()).then(|| format!("Their work is in your folder.\n\n{lines}"))
}

fn gates(task: &Task, variables: &Variables) -> Result<String> {
    let gates = crate::gates::of(&task.spec)?;
    let line = |gate: &std::sync::Arc<dyn st_gates::Gate>| {
        let demand = gate.describe(variables);
        match gate.promise(variables) {
            Some((subject, fields)) => {
                let command = command_to_set(&subject, &fields);
                format!("- you have produced {demand}; once that is so, run `{command}`\n")
            }
            None => format!("- {demand}\n"),
        }
    };
    Ok(match gates.is_empty() {
        true => "The task has no gates, so check the work yourself.".to_owned(),
        false => format!(
            "After you report, each of these is checked, the commands in your folder. Your word \
             does not decide it. Run the commands yourself first, and never weaken what they \
             check.\n\n{}",
            String::from_iter(gates.iter().map(line))
        ),
    })
}

fn reporting(worker: &Worker, st: &Path) -> String {
    let done = match worker.host {
        Host::Headless => "When you are done, end with a short summary of what you changed.",
        _ => {
            "When you are done, run `st worker done --summary \"what you changed\"` and end your \
             turn. Nothing is checked until you do."
        }
    };
    format!(
        "{done} Tasks that depend on yours will read the summary. If you cannot do the task, run \
         `st worker fail --reason \"why\"`. If your shell does not find st, it is {}.\n\
         If you start a server, use the ports from {} to {}.",
        quoted(&st.to_string_lossy()),
        worker.port,
        worker.port + 9,
    )
}
