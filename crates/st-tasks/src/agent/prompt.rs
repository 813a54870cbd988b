//! What a coding agent is told: its task, its bounds, what came before, and how to report.

use std::path::Path;
use std::sync::Arc;

use st_agents::Host;
use st_gates::{Gate, Stage, Variables};

use crate::model::{Result, Task, TaskState, Worker, cut, quoted};
use crate::store::facts;

/// A dependency's summary is context, and must not crowd out the task.
const SUMMARY_CHARS: usize = 4_000;

/// The first message of an attempt. `st` is the path of the program on the worker's `PATH`.
pub(super) fn compose_prompt(
    task: &Task,
    gates: &[Arc<dyn Gate>],
    text: &str,
    reports: Option<String>,
    variables: &Variables,
    st: &Path,
) -> Result<String> {
    let worker = task.worker()?;
    let sections = [
        ("Your task", Some(text.to_owned())),
        ("This round", round(task, text)),
        ("What went wrong before", feedback(task)),
        ("What you were sent back for", review(task, worker)),
        ("Questions that have been answered", answers(worker)),
        ("What you own", Some(bounds(task, worker))),
        ("What your dependencies reported", reports),
        ("When it counts as done", Some(when_done(gates, variables))),
        ("What does not count", rules(task, gates)),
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

fn round(task: &Task, text: &str) -> Option<String> {
    let round = task.spec.round.as_ref()?;
    // A mission's goal may have them already.
    Some(if text.contains(&round.feedback) {
        round.rules.clone()
    } else {
        format!(
            "{}\n\nWhat was tried before:\n{}",
            round.rules, round.feedback
        )
    })
}

fn feedback(task: &Task) -> Option<String> {
    let files = match (task.planned_tree(), &task.spec.seed) {
        (Some(_), None) => "It starts in a new worktree.",
        _ => "The files are as the last attempt left them.",
    };
    let (attempt, why) = (task.progress.attempt, task.attempt.feedback.as_ref()?);
    Some(format!("This is attempt {attempt}. {files}\n\n{why}"))
}

/// The first time, it comes as a message.
fn review(task: &Task, worker: &Worker) -> Option<String> {
    (task.remarks.review.clone()).filter(|it| !worker.activity.messages.contains(it))
}

fn answers(worker: &Worker) -> Option<String> {
    let answers = worker.activity.answers.iter();
    let pairs = Vec::from_iter(
        answers.map(|it| format!("Question: {}\nAnswer: {}", it.question, it.answer)),
    );
    (!pairs.is_empty()).then(|| pairs.join("\n\n"))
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
    if task.spec.owns.is_empty() {
        place
    } else {
        format!(
            "{place}\nAny other write there is refused, from a command too, with \"Permission denied\". \
         Do not work around that: say in your answer what you needed. Scratch files go outside \
         the folder, and ignored build folders are free."
        )
    }
}

pub(crate) fn dependency_reports(deps: &[Task]) -> Option<String> {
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

fn when_done(gates: &[Arc<dyn Gate>], variables: &Variables) -> String {
    let line = |gate: &Arc<dyn Gate>| {
        let demand = gate.describe(variables);
        match gate.promise(variables) {
            Some((subject, fields)) => {
                let command = facts::command_to_set(&subject, &fields);
                format!("- you have produced {demand}; once that is so, run `{command}`\n")
            }
            None => format!("- {demand}\n"),
        }
    };
    if gates.is_empty() {
        return "The task has no gates, so check the work yourself.".to_owned();
    }
    format!(
        "After you report, each of these is checked, the commands in your folder. Your word \
         does not decide it. Run the commands yourself first, and never weaken what they \
         check.\n\n{}",
        String::from_iter(gates.iter().map(line))
    )
}

/// The rules by which a pass is refused, so that the worker does not learn them from a failed attempt.
fn rules(task: &Task, gates: &[Arc<dyn Gate>]) -> Option<String> {
    task.worker.as_ref()?.tree.as_ref()?;
    let (checks, has_commands) = (
        &task.spec.checks,
        gates.iter().any(|it| it.stage() == Stage::Command),
    );
    let must_pass = format!("These tests must pass: {}.", checks.must_pass.join(", "));
    let rules = [
        (
            has_commands && !checks.may_edit,
            "The commands also run with the original tests, fixtures, scripts and runner settings. Deleting, \
             skipping or rewriting a test that fails now does not pass, and neither does changing how the tests \
             are run. You may add tests, and update passing ones to follow your change; removing one that you \
             broke needs a person's approval. If a test is wrong, say so and fail.",
        ),
        (
            has_commands,
            "Your commit is judged, not your folder: a fresh clone has to pass. Do not rely on ignored files or \
             empty folders, and commit what a formatter or a generator writes.",
        ),
        (
            has_commands && checks.known_failures,
            "Tests that fail now may still fail. No other may.",
        ),
        (!checks.must_pass.is_empty(), &must_pass),
        (true, "Leave no conflict markers."),
        (
            true,
            "Changing nothing fails, unless you run `st worker done --no-change \"why\"`.",
        ),
    ];
    Some(
        rules
            .iter()
            .filter(|it| it.0)
            .map(|it| format!("- {}\n", it.1))
            .collect(),
    )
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
         `st worker fail --reason \"why\"`. If you need a decision that only a person can make, run \
         `st worker block --question \"what you need to know\"` and end your turn; you go on with the answer. \
         If your shell does not find st, it is {}.\n\
         If you start a server, use the ports from {} to {}.",
        quoted(&st.to_string_lossy()),
        worker.port,
        worker.port + 9,
    )
}
