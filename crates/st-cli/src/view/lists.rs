//! Tables of tasks, workers, runs and worktrees.

use st_tasks::{
    Finding, RunSummary, Status, TaskState, TaskSummary, Trashed, TreeSummary, WorkerSummary,
};

use super::refusals::refusals;
use super::{cell, counts, first_of, joined, proof, table, task_state, tokens, worker_state};
use crate::ui::{BOLD, GREEN, YELLOW, paint, plain};

/// How many rows of each table `status` shows.
const MAX_ROWS: usize = 20;

pub(crate) fn tasks(tasks: &[TaskSummary]) -> String {
    let row = |task: &TaskSummary| {
        [
            task.name.to_string(),
            task_state(task.state),
            joined(&task.deps),
        ]
    };
    table(["TASK", "STATE", "DEPENDS ON"], tasks.iter().map(row))
}

fn worker_row(worker: &WorkerSummary) -> [String; 6] {
    let note = [
        &worker.unreachable,
        &worker.needs,
        &worker.checking,
        &worker.failure,
        &worker.summary,
    ];
    [
        worker.name.to_string(),
        worker_state(worker.state),
        super::agent(worker),
        worker.attempt.to_string(),
        super::token_count(worker),
        first_of(&note),
    ]
}

pub(crate) fn workers(workers: &[WorkerSummary]) -> String {
    table(
        ["WORKER", "STATE", "AGENT", "ATTEMPT", "TOKENS", "NOTE"],
        workers.iter().map(worker_row),
    )
}

/// As [`workers`], with a column for the proof once any has passed.
fn workers_with_proof(all: &[WorkerSummary]) -> String {
    if all.iter().all(|it| it.proof.is_none()) {
        return workers(all);
    }
    let row = |worker: &WorkerSummary| {
        let [name, state, agent, attempt, tokens, note] = worker_row(worker);
        [
            name,
            state,
            agent,
            attempt,
            tokens,
            proof(worker.proof, worker.flaky),
            note,
        ]
    };
    table(
        [
            "WORKER", "STATE", "AGENT", "ATTEMPT", "TOKENS", "PROOF", "NOTE",
        ],
        all.iter().map(row),
    )
}

pub(crate) fn runs(runs: &[RunSummary]) -> String {
    let mark = |run: &RunSummary| if run.current { '*' } else { ' ' };
    let row = |run: &RunSummary| [format!("{} {}", mark(run), run.name), counts(&run.tasks)];
    table(["  RUN", "TASKS"], runs.iter().map(row))
}

pub(crate) fn trees(trees: &[TreeSummary]) -> String {
    let row = |tree: &TreeSummary| {
        let path = plain(tree.path.display());
        [
            tree.id.to_string(),
            worker_state(tree.state),
            tree.branch.clone(),
            path,
        ]
    };
    table(["WORKER", "STATE", "BRANCH", "PATH"], trees.iter().map(row))
}

pub(crate) fn trash(items: &[Trashed]) -> String {
    let row = |item: &Trashed| {
        [
            item.item.clone(),
            item.removed.clone(),
            item.expires.clone(),
            cell(item.summary.as_deref().unwrap_or_default()),
        ]
    };
    table(
        ["WORKER", "REMOVED", "EXPIRES", "SUMMARY"],
        items.iter().map(row),
    )
}

pub(crate) fn findings(findings: &[Finding]) -> String {
    let row = |it: &Finding| {
        let mark = if it.ok {
            paint(GREEN, "yes")
        } else {
            paint(YELLOW, "no")
        };
        [
            it.name.clone(),
            mark,
            plain(&it.detail).replace(['\n', '\t'], " "),
        ]
    };
    table(["WHAT", "OK", "DETAIL"], findings.iter().map(row))
}

pub(crate) fn status(status: &Status) -> String {
    let Some(run) = &status.run else {
        return "No run yet. `st task create` or `st worker start` opens one.".to_owned();
    };
    let title = format!(
        "{}: {}",
        paint(BOLD, format!("run {run}")),
        counts(&status.counts)
    );
    // Finished tasks matter least, so a long list leaves them out first.
    let open_tasks = |task: &TaskSummary| match task.state {
        TaskState::Done => 2,
        TaskState::Waiting | TaskState::Ready => 1,
        _ => 0,
    };
    let open_workers =
        |worker: &WorkerSummary| u8::from(worker.state == st_tasks::WorkerState::Passed);
    let titled = |title, body: String| {
        if body.is_empty() {
            body
        } else {
            format!("{}\n{body}", paint(YELLOW, title))
        }
    };
    let sections = [
        format!("{title}\n{}\n", spending(status)),
        screenful(&status.tasks, open_tasks, tasks, "st task list"),
        screenful(
            &status.workers,
            open_workers,
            workers_with_proof,
            "st worker list",
        ),
        titled(
            "Refused writes:",
            refusals(&status.refusals, true, MAX_ROWS / 2),
        ),
        titled("Needs a person:", super::inbox(&status.attention)),
    ];
    Vec::from_iter(sections.into_iter().filter(|section| !section.is_empty())).join("\n")
}

fn spending(status: &Status) -> String {
    let (used, budget) = (
        &status.spending,
        status.budget.map(|it| format!(", of a budget of {it}")),
    );
    let line = match used.tokens {
        Some(known) if used.tokens_complete && used.cost_usd.is_none_or(|it| it == 0.0) => {
            tokens(known)
        }
        _ => super::report::spending(used),
    };
    line + &budget.unwrap_or_default()
}

fn screenful<T: Clone>(
    all: &[T],
    rank: impl Fn(&T) -> u8,
    view: fn(&[T]) -> String,
    more: &str,
) -> String {
    if all.len() <= MAX_ROWS {
        return view(all);
    }
    let mut rows = all.to_vec();
    rows.sort_by_key(rank);
    format!(
        "{}and {} more: {more}\n",
        view(&rows[..MAX_ROWS]),
        all.len() - MAX_ROWS
    )
}
