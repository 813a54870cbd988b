//! Measuring a worker's change by a command that prints a number.

use std::path::PathBuf;
use std::sync::Arc;

use st_gates::{Gate, Verdict};
use st_worktree::{CommitId, TreeId};

use super::Change;
use crate::model::{GateSpec, Result, Task, cut, listed, path_strings};
use crate::services::{Borrow, Caution, Fresh, GateOwner, Services, Work};
use crate::workspace;

/// Why a command gave no number.
#[derive(Debug)]
pub(crate) struct NoScore {
    pub why: String,
    /// The shell found no such program, or could not run it.
    pub is_broken: bool,
}

/// The last number that `command` prints on the task's result, or why there is none. The command's own
/// scripts are those of the start, so a worker cannot write its own score.
pub(crate) async fn score(
    services: &Services,
    task: &Task,
    command: &str,
) -> Result<Result<f64, String>> {
    let tree = task.require_tree()?;
    let (work, start) = (tree.work()?, workspace::given(tree)?);
    let change = Change::new(tree.worktree.checkout(), start, &work.head, &work.tree)?;
    let scorer = Scorer::new(services, task, GateSpec::Command(command.to_owned()))?;
    let files = scorer.with_original_checks(&change)?.0;
    let fresh = Fresh {
        head: &work.head,
        borrow: Borrow::Output,
        is_trial: true,
    };
    Ok(scorer
        .run(Some((fresh, &files)))
        .await?
        .map_err(|it| it.why))
}

/// As [`score`], for a round of the loop `task`, whose work is `commit`. Without one, it is measured in the
/// loop's folder. A round that has changed the command's scripts has no score, since that change would be kept.
pub(crate) async fn score_round(
    services: &Services,
    task: &Task,
    command: &GateSpec,
    commit: Option<&CommitId>,
) -> Result<Result<f64, NoScore>> {
    let scorer = Scorer::new(services, task, command.clone())?;
    let Some(head) = commit else {
        return scorer.run(None).await;
    };
    let tree = task.require_tree()?;
    let (checkout, start) = (
        tree.worktree.checkout(),
        workspace::given_to_round(tree, head)?,
    );
    let files = checkout.tree_of(head)?;
    let (files, changed) =
        scorer.with_original_checks(&Change::new(checkout, start, head, &files)?)?;
    if !changed.is_empty() {
        let why = format!(
            "is a check, and the round changed {}",
            listed(&path_strings(&changed))
        );
        return Ok(Err(NoScore {
            why,
            is_broken: false,
        }));
    }
    // The build output in the loop's worktree is that of another round.
    let fresh = Fresh {
        head,
        borrow: Borrow::Dependencies,
        is_trial: true,
    };
    scorer.run(Some((fresh, &files))).await
}

struct Scorer<'a> {
    services: &'a Services,
    /// With the command as its only gate.
    task: Task,
    gate: Arc<dyn Gate>,
}

impl<'a> Scorer<'a> {
    fn new(services: &'a Services, task: &Task, command: GateSpec) -> Result<Self> {
        let mut task = task.clone();
        (task.spec.gates, task.spec.checks.report) = (vec![command], None);
        // Either would allow an edit to the scripts.
        (task.spec.checks.may_edit, task.spec.owns) = (false, Vec::new());
        let gate = services.gates_of(&task.spec)?.remove(0);
        Ok(Self {
            services,
            task,
            gate,
        })
    }

    fn with_original_checks(&self, change: &Change<'_>) -> Result<(TreeId, Vec<PathBuf>)> {
        let (scope, reach) = change.scope_and_reach(self.services, &self.task, &*self.gate)?;
        change.with_original_checks(&scope, &reach)
    }

    async fn run(&self, files: Option<(Fresh<'_>, &TreeId)>) -> Result<Result<f64, NoScore>> {
        let Self {
            services,
            task,
            gate,
        } = self;
        let work = Work {
            fresh: files.map(|it| it.0),
            ..Work::in_folder(&task.worker()?.dir, files.map(|it| it.1))
        };
        let host = super::host_of(services, task, &**gate)?;
        let mut executor =
            (services.executors).for_gates(services, &host, GateOwner::Task(task), work);
        let outcome = executor.check(&**gate, Caution::Never).await?.outcome;
        let output = outcome.evidence["output"]
            .as_str()
            .unwrap_or_default()
            .trim();
        let why = match (outcome.verdict, last_number(output)) {
            (Verdict::Pass, Some(number)) => return Ok(Ok(number)),
            (Verdict::Pass, None) => format!("printed no number, but {:?}", cut(output, 80)),
            _ => match output.lines().last() {
                Some(line) => format!("{}: {}", outcome.reason, cut(line, 200)),
                None => outcome.reason,
            },
        };
        let is_broken = matches!(outcome.evidence["exit_status"].as_u64(), Some(126 | 127));
        Ok(Err(NoScore { why, is_broken }))
    }
}

/// The last number on the last line that has one. A unit may follow it, as in `12.5ms`.
fn last_number(output: &str) -> Option<f64> {
    let number = |word: &str| {
        word.trim_end_matches(|c: char| !c.is_ascii_digit())
            .replace(',', "")
            .parse()
            .ok()
    };
    output
        .split(|c: char| c.is_whitespace() || "=:(".contains(c))
        .rev()
        .find_map(number)
        .filter(|it: &f64| it.is_finite())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_number_is_the_score() {
        let outputs = [
            "7\n",
            "run 1\ntime=12.5ms\n\n",
            "-3e2",
            "1,024 a.txt",
            "NaN",
            "",
        ];
        assert_eq!(
            outputs.map(super::last_number),
            [
                Some(7.0),
                Some(12.5),
                Some(-300.0),
                Some(1024.0),
                None,
                None
            ]
        );
    }
}
