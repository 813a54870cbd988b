//! What check runs alone do not tell: CI that has yet to begin or could not, and runs that newer ones replaced.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::Verdict;

/// GitHub queues a suite for every app that may make checks, and most never make one.
const WAIT_FOR_AN_APP: Duration = Duration::from_secs(5 * 60);

/// GitHub's records of one commit.
pub(super) struct Records<'v> {
    pub runs: Vec<&'v Value>,
    pub suites: Vec<&'v Value>,
    /// The runs of Actions workflows, each of which is one suite. Empty where the token may not read them.
    pub workflows: Vec<&'v Value>,
}

pub(super) fn is_cancelled(record: &Value) -> bool {
    record["conclusion"] == "cancelled"
}

pub(super) fn is_of_actions(record: &Value) -> bool {
    record["app"]["slug"] == "github-actions"
}

/// Whether `new` came after `old`, and does the work in its place.
fn follows(new: &Value, old: &Value) -> bool {
    new["id"].as_u64() > old["id"].as_u64() && new["conclusion"] != "skipped"
}

impl<'v> Records<'v> {
    /// Whether a run of Actions was cancelled, and nothing tells which workflow it was.
    pub(super) fn lacks_workflows(&self) -> bool {
        let is_in_doubt = |suite: &&Value| is_of_actions(suite) && is_cancelled(suite);
        self.workflows.is_empty() && self.suites.iter().any(is_in_doubt)
    }

    /// The check runs that count.
    pub(super) fn current_runs(&self) -> impl Iterator<Item = &'v Value> {
        self.runs.iter().copied().filter(|run| {
            let replaced = self.is_workflow_replaced(&run["check_suite"]["id"]);
            !replaced.unwrap_or_else(|| self.seems_replaced(run))
        })
    }

    /// The suites that say more than their runs do, each with its state.
    pub(super) fn telling_suites(&self) -> impl Iterator<Item = (&'v Value, &'v str, Verdict)> {
        self.suites.iter().filter_map(|&suite| {
            let (state, verdict) = self.judge(suite)?;
            Some((suite, state, verdict))
        })
    }

    fn judge(&self, suite: &'v Value) -> Option<(&'v str, Verdict)> {
        let is_its = |run: &&&Value| run["check_suite"]["id"] == suite["id"];
        let runs = Vec::from_iter(self.runs.iter().filter(is_its));
        let status = suite["status"].as_str().unwrap_or("unknown");
        if status != "completed" {
            // Between two jobs of a workflow, the second has no run yet.
            let awaited = runs.iter().all(|run| run["status"] == "completed")
                && (is_of_actions(suite) || status != "queued" || is_new(suite));
            return awaited.then_some((status, Verdict::Pending));
        }
        match suite["conclusion"].as_str()? {
            end @ "startup_failure" => Some((end, Verdict::Fail)),
            _ if !runs.is_empty() => None,
            // A stale suite is one that its app never took up.
            "success" | "skipped" | "neutral" | "stale" => None,
            end @ "action_required" => Some((end, Verdict::Pending)),
            "cancelled" if self.is_empty_suite_replaced(suite) => None,
            end => Some((end, Verdict::Fail)),
        }
    }

    /// Whether the suite is a cancelled run of a workflow that has run again. `None` if its workflow is not known.
    fn is_workflow_replaced(&self, suite: &Value) -> Option<bool> {
        let old = self
            .workflows
            .iter()
            .find(|it| it["check_suite_id"] == *suite)?;
        let replaces = |new: &&Value| new["workflow_id"] == old["workflow_id"] && follows(new, old);
        Some(is_cancelled(old) && self.workflows.iter().any(replaces))
    }

    /// Whether a cancelled run has a newer one of its name, or a newer suite that may yet bring one.
    fn seems_replaced(&self, old: &'v Value) -> bool {
        let same_app = |new: &Value| new["app"]["id"] == old["app"]["id"];
        // In Actions, a job of this name in another suite may be another workflow's.
        let same_job = |new: &Value| {
            new["name"] == old["name"]
                && (!is_of_actions(old) || new["check_suite"]["id"] == old["check_suite"]["id"])
        };
        let replaces = |new: &&Value| same_job(new) && same_app(new) && follows(new, old);
        let may_replace = |new: &&Value| {
            is_of_actions(new)
                && same_app(new)
                && new["status"] != "completed"
                && follows(new, &old["check_suite"])
        };
        is_cancelled(old) && (self.runs.iter().any(replaces) || self.suites.iter().any(may_replace))
    }

    fn is_empty_suite_replaced(&self, old: &Value) -> bool {
        self.is_workflow_replaced(&old["id"]).unwrap_or_else(|| {
            let replaces = |new: &&Value| new["app"]["id"] == old["app"]["id"] && follows(new, old);
            !is_of_actions(old) && self.suites.iter().any(replaces)
        })
    }
}

fn is_new(suite: &Value) -> bool {
    let made = suite["created_at"].as_str().map(humantime::parse_rfc3339);
    made.and_then(Result::ok)
        .is_none_or(|made| SystemTime::now() < made + WAIT_FOR_AN_APP)
}
