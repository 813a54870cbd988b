//! Running a task's gates. Each verdict is stored as it falls, with the definition and the tree
//! that it is about, and counts for nothing else.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use st_gates::{Context, Exec, Gate, LocalRunner, Verdict};
use st_graph::SubjectId;
use st_worktree::{Snapshot, TreeId};

use crate::error::{Error, Result};
use crate::home::make_private;
use crate::project::Project;
use crate::store;
use crate::task::{Delivery, Failure, GateSpec, Judgement, Spec, Task, Tree};
use crate::text::{cut, headline};

const SETUP_TIME_LIMIT: Duration = Duration::from_secs(60 * 60);

/// A task's gates, from cheap to costly.
pub(crate) fn gates(spec: &Spec) -> Vec<Arc<dyn Gate>> {
    let build = |gate: &GateSpec| -> Arc<dyn Gate> {
        let (GateSpec::Default(command) | GateSpec::Command(command)) = gate;
        Arc::new(Exec::new(command, command).time_limit(spec.gate_time_limit))
    };
    spec.gates.iter().map(build).collect()
}

/// What the gates are to look at.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work<'a> {
    pub dir: &'a Path,
    pub tree: Option<&'a TreeId>,
    pub merged: bool,
}

impl Judgement {
    /// Whether this belongs to the task's latest verification.
    pub(crate) fn is_current(&self, task: &Task) -> bool {
        (self.attempt, self.round) == (task.progress.attempt, task.attempt.round)
    }

    pub(crate) fn failure(&self) -> Failure {
        let gate = cut(&headline(&self.gate), 80);
        Failure::new(format!("gate {gate:?} failed: {}", self.outcome.reason))
            .with_detail(self.outcome.evidence.to_string())
    }
}

impl Project {
    /// The gates that have not yet passed this very tree.
    pub(crate) fn open_gates(
        &self,
        task: &Task,
        tree: Option<&TreeId>,
    ) -> Result<Vec<Arc<dyn Gate>>> {
        let mut known = self.store.read(|view| store::judgements(view, task.key))?;
        known.retain(|it| it.is_current(task) && it.tree.as_ref() == tree);
        let mut gates = gates(&task.spec);
        gates.retain(|gate| {
            let definition = gate.definition();
            let latest = known.iter().rfind(|it| it.definition == definition);
            latest.is_none_or(|it| it.outcome.verdict != Verdict::Pass)
        });
        Ok(gates)
    }

    /// Runs the open gates up to the first that does not pass, and returns its judgement.
    pub(crate) async fn judge(&self, task: &Task, work: Work<'_>) -> Result<Option<Judgement>> {
        for gate in self.open_gates(task, work.tree)? {
            let place = if work.merged {
                " on the merged result"
            } else {
                ""
            };
            self.set_checking(
                task.key,
                Some(format!("gate {}{place}", headline(gate.name()))),
            )?;
            let judgement = Judgement {
                gate: gate.name().to_owned(),
                definition: gate.definition(),
                attempt: task.progress.attempt,
                round: task.attempt.round,
                tree: work.tree.cloned(),
                merged: work.merged,
                outcome: gate.check(&self.context(task, work.dir)?).await,
            };
            self.store.update(task.key, |task, change| {
                task.worker_mut()?.life.checking = None;
                store::add_judgement(change, task.key, &judgement)
            })?;
            if judgement.outcome.verdict != Verdict::Pass {
                return Ok(Some(judgement));
            }
        }
        Ok(None)
    }

    pub(crate) fn set_checking(&self, key: SubjectId, what: Option<String>) -> Result<()> {
        self.store.update(key, |task, _| {
            task.worker_mut()?.life.checking = what;
            Ok(())
        })
    }

    /// Makes a new worktree fit to work in: `inner` exists, and the project's setup has run.
    pub(crate) async fn set_up(&self, task: &Task, root: &Path, inner: &Path) -> Result<()> {
        // Git has no empty or ignored folders, and the command may have been given in one.
        make_private(inner)?;
        let Some(command) = &task.spec.setup else {
            return Ok(());
        };
        let setup = Exec::new("setup", command).time_limit(SETUP_TIME_LIMIT);
        let outcome = setup.check(&self.context(task, root)?).await;
        match outcome.verdict {
            Verdict::Pass => Ok(()),
            _ => Err(Error::SetupFailed {
                command: command.clone(),
                output: outcome.evidence["output"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned(),
                reason: outcome.reason,
            }),
        }
    }

    /// Records `work` as the task's result, for dependents to start from.
    pub(crate) fn deliver(&self, task: &Task, tree: &Tree, work: &Snapshot) -> Result<Delivery> {
        let now = match task.spec.gates.is_empty() {
            true => None,
            false => tree.worktree.snapshot().ok().map(|now| now.tree),
        };
        let littered = now.filter(|now| *now != work.tree);
        if let Some(known) = &tree.result
            && known.tree == work.tree
            && [&known.head, &known.commit].contains(&&work.head)
        {
            return Ok(Delivery {
                littered,
                ..known.clone()
            });
        }
        let commit = tree.worktree.record(work, &commit_message(task))?;
        tree.worktree.checkout().keep(&result_ref(task), &commit)?;
        Ok(Delivery {
            commit,
            tree: work.tree.clone(),
            head: work.head.clone(),
            littered,
            built_on: false,
            landed: None,
        })
    }

    /// Ends the gates and the setup that a killed process left running for this task.
    pub(crate) fn sweep(&self, key: SubjectId) {
        LocalRunner::sweep(&self.mark(key));
    }

    fn mark(&self, key: SubjectId) -> String {
        self.home.lock(key).display().to_string()
    }

    fn context(&self, task: &Task, dir: &Path) -> Result<Context> {
        let runner = Arc::new(LocalRunner::marked(&self.mark(task.key)));
        Ok(Context::new(dir)
            .with_env(self.variables(task, dir)?)
            .with_runner(runner))
    }
}

/// The name under `refs/st/` that keeps a task's result from being collected.
pub(crate) fn result_ref(task: &Task) -> String {
    format!("results/{}", task.id)
}

/// The message for what a worker left uncommitted.
pub(crate) fn commit_message(task: &Task) -> String {
    let summary = task.attempt.summary().unwrap_or_default().trim();
    let summary = summary.replace(|c: char| c.is_control() && c != '\n', " ");
    let name = task.id.name();
    match cut(&headline(&summary), 60) {
        line if line.is_empty() => format!("Finish {name}"),
        line if line == summary => format!("{name}: {line}"),
        line => format!("{name}: {line}\n\n{}", cut(&summary, 4_000)),
    }
}
