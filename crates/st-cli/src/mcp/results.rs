//! The tools' output schemas. They describe the top of each result, below which is the command line's JSON.
//!
//! No key is required and others are allowed, since any call may end as still-running, and a later release may add keys.

use std::sync::Arc;

use rmcp::model::JsonObject;
use serde_json::{Value, json};

/// Each key's name, its types with `|` between them, and its meaning.
type Keys = &'static [(&'static str, &'static str, &'static str)];

pub(super) fn schema(keys: Keys) -> Arc<JsonObject> {
    let properties = [OUTCOME].iter().chain(keys).map(|(name, types, meaning)| {
        let types = if types.contains('|') {
            types.split('|').collect()
        } else {
            json!(types)
        };
        (*name, json!({ "type": types, "description": meaning }))
    });
    let parts = [
        ("type", json!("object")),
        ("properties", Value::from_iter(properties)),
    ];
    Arc::new(
        parts
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect(),
    )
}

const OUTCOME: (&str, &str, &str) = (
    "outcome",
    "string",
    "`still-running` if the time to wait ran out. The work carries on.",
);
const RUN: (&str, &str, &str) = ("run", "string|null", "The run's name.");
const COUNTS: (&str, &str, &str) = ("counts", "object", "How many tasks are in each state.");
const ATTENTION: (&str, &str, &str) = (
    "attention",
    "array",
    "What needs a person, each with `id`, `kind`, `task` and `question`.",
);
const PULL_REQUESTS: (&str, &str, &str) = (
    "pull_requests",
    "array",
    "The run's pull requests, each with `url`, `state` and `tasks`.",
);
const NEEDS: (&str, &str, &str) = (
    "needs",
    "array",
    "What keeps work out of a pull request or from being mended, each with what to do.",
);
const NAME: (&str, &str, &str) = ("name", "string", "Its name in the run.");
const ID: (&str, &str, &str) = ("id", "string", "`<run>/<name>`.");
const STATE: (&str, &str, &str) = (
    "state",
    "string",
    "waiting, ready, running, verifying, done, failed or cancelled.",
);
const PROOF: (&str, &str, &str) = (
    "proof",
    "string|null",
    "What its pass is worth, once it is done.",
);
const WORKERS: (&str, &str, &str) = (
    "workers",
    "array",
    "Each with `id`, `state`, `agent`, `summary`, `failure`, `needs`, `paused` and `until`.",
);

pub(super) const STATUS: Keys = &[
    RUN,
    COUNTS,
    (
        "tasks",
        "array",
        "Each with `name`, `state`, `deps` and `proof`.",
    ),
    WORKERS,
    (
        "refusals",
        "array",
        "The paths that workers were kept from changing.",
    ),
    ATTENTION,
    ("tokens", "object", "What the agents have used."),
    ("spending", "object", "Tokens and cost, with the judges'."),
];

pub(super) const RUN_REPORT: Keys = &[
    RUN,
    COUNTS,
    ATTENTION,
    (
        "tasks",
        "array",
        "Each with `name`, `state`, `concerns`, `proof`, `files`, `commits`, `attempts`, `time`, `tokens` and `cost_usd`.",
    ),
    ("tokens", "object|null", "Null if unknown."),
    ("cost_usd", "number|null", "Null if unknown."),
];

pub(super) const TASK_CREATE: Keys = &[
    NAME,
    STATE,
    (
        "deps",
        "array",
        "The names of the tasks that it depends on.",
    ),
    (
        "worker",
        "string|null",
        "Its worker's id, once it has been started.",
    ),
    PROOF,
];
pub(super) const TASK_IMPORT: Keys = &[
    ("added", "array", "The names of the new tasks."),
    ("known", "array", "Those that the run had already."),
    ("skipped", "array", "Those that are ticked or closed."),
];
pub(super) const TASK_RM: Keys = &[
    ("removed", "array", "The tasks' names."),
    ("trashed", "array", "The workers that can be restored."),
];
pub(super) const TASK_CANCEL: Keys = TASK_CREATE;
pub(super) const TASK_RETRY: Keys = &[
    NAME,
    STATE,
    (
        "tasks",
        "array",
        "With `failed`, the tasks that were retried.",
    ),
];

pub(super) const TASK_RUN: Keys = &[
    RUN,
    ("done", "boolean", "Whether every task is done."),
    COUNTS,
    (
        "failed",
        "array",
        "The tasks that failed or were cancelled.",
    ),
    ("picks", "array", "The fans that wait for worker_pick."),
    ("broken", "array", "The tasks with a gate that cannot run."),
    (
        "paused",
        "array",
        "The tasks that wait for an answer, a login or a higher budget.",
    ),
    ("refused", "array", "Why tasks could not start."),
    PULL_REQUESTS,
    NEEDS,
    ATTENTION,
];

pub(super) const TASK_WAIT: Keys = &[
    (
        "outcome",
        "string",
        "ready, done, held-back, blocked or still-running.",
    ),
    ("name", "string|null", "The task that can start."),
    ("failed", "array", "The tasks that hold back the rest."),
    ("blocked", "array", "Each obstacle, with `why` and `fix`."),
];

pub(super) const TASK_SHOW: Keys = &[
    ID,
    STATE,
    PROOF,
    ("text", "string", "What the worker is asked to do."),
    (
        "waiting_for",
        "array",
        "What has to happen before it can move on.",
    ),
    (
        "gates",
        "array",
        "Each gate, with its latest `verdict`, `reason` and `evidence`.",
    ),
    (
        "attempts",
        "array",
        "Each with its `summary`, `failure` and `gates`.",
    ),
    (
        "rounds",
        "array",
        "For a loop, each round's `outcome` and `score`.",
    ),
    ("history", "array", "What happened to it, in order."),
];

pub(super) const TASK_START: Keys = &[WORKERS];
pub(super) const WORKER_START: Keys = &[WORKERS];
pub(super) const WORKER_WAIT: Keys = &[WORKERS];
pub(super) const WORKER_FAN: Keys = &[WORKERS];
pub(super) const WORKER_READ: Keys = &[("output", "string", "The end of its log.")];
pub(super) const WORKER_SEND: Keys = &[ID, ("state", "string", "The worker's state.")];
pub(super) const WORKER_CLEAN: Keys = &[("cleaned", "array", "The worktrees that were removed.")];

pub(super) const WORKER_DIFF: Keys = &[
    (
        "tree",
        "string",
        "Names exactly these files, for worker_merge.",
    ),
    ("files", "array", "Each with `path`, `added` and `removed`."),
    ("diff", "string", "The patch."),
    ("cut", "boolean", "Whether some is left out."),
];

pub(super) const WORKER_RESOLVE: Keys = &[
    ("id", "string", "The worker that resolves it."),
    ("with", "string", "What is being merged."),
    ("conflicts", "array", "The files in conflict."),
    (
        "by_hand",
        "string|null",
        "For a script, the worktree in which the user has to resolve it.",
    ),
];

pub(super) const TASK_REVERT: Keys = &[
    ("tasks", "array", "The tasks whose work is out."),
    ("from", "string", "The branch."),
    ("files", "array", "The files that changed there."),
    (
        "dependents",
        "array",
        "The tasks that were built on that work.",
    ),
];

pub(super) const WORKER_PR: Keys = &[
    ("number", "number", "Its number on the forge."),
    ("url", "string", "Its page."),
    ("state", "string", "open or merged."),
    ("tasks", "array", "The tasks whose work it holds."),
    ("branch", "string", "Its branch on the remote."),
    ("base", "string", "The branch that it goes into."),
    ("head", "string", "The commit that was pushed."),
];

pub(super) const RUN_FOLLOW: Keys = &[
    ("merged", "boolean", "Whether all have been merged."),
    PULL_REQUESTS,
    NEEDS,
    ATTENTION,
];

pub(super) const WORKER_MERGE: Keys = &[
    ID,
    ("into", "string", "The branch."),
    (
        "merged",
        "boolean",
        "False if the branch had the work already.",
    ),
    ("files", "array", "The paths that changed."),
    ("uncommitted", "array", "The paths that were left out."),
];

pub(super) const WORKER_PICK: Keys = &[
    ID,
    ("why", "string|null", "Why it was the best."),
    (
        "merge",
        "object|null",
        "As from worker_merge; null until a person has approved it.",
    ),
    ("removed", "array", "The workers that went to the trash."),
    ("kept", "array", "Those that were left."),
];
