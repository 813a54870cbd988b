//! Where a command runs. The rule is that a fresh clone passes it, so the worker's folder will do only for
//! as long as nothing in it could give another verdict.

use std::collections::HashMap;
use std::sync::Arc;

use st_gates::{Gate, Outcome, Verdict};
use st_worktree::{CommitId, TreeId};

use crate::model::{Result, Task};
use crate::services::{Borrow, Caution, Fresh, GateExecutor, GateOwner, GateRun, Services, Work};

/// One machine's part in a verification.
pub(super) struct Place<'a> {
    services: &'a Services,
    task: &'a Task,
    pub host: String,
    work: Work<'a>,
    folder: Box<dyn GateExecutor + 'a>,
    /// Takes the folder's place once that has proved unfit.
    fresh: Option<Box<dyn GateExecutor + 'a>>,
    /// Whether the folder is the worker's own, and has yet to be looked through.
    caution: Option<Caution>,
    /// What the work's own run has of the worker's folder.
    borrow: Borrow,
    /// How it differs from the commit.
    pub differences: Vec<String>,
    /// The commands so far whose files a later one may need.
    pub builders: Vec<Arc<dyn Gate>>,
}

pub(super) type Places<'a> = HashMap<String, Place<'a>>;

impl<'a> Place<'a> {
    /// With a `caution`, the folder of `work` is the worker's own.
    pub(super) fn new(
        services: &'a Services,
        task: &'a Task,
        host: &str,
        work: Work<'a>,
        caution: Option<Caution>,
    ) -> Self {
        Self {
            services,
            task,
            host: host.to_owned(),
            work,
            folder: services
                .executors
                .for_gates(services, host, GateOwner::Task(task), work),
            fresh: None,
            caution,
            borrow: work.fresh.map_or(Borrow::Output, |it| it.borrow),
            differences: Vec::new(),
            builders: Vec::new(),
        }
    }

    /// Whether others than the gate may write where it runs.
    pub(super) fn is_workers_folder(&self) -> bool {
        self.caution.is_some() && self.fresh.is_none()
    }

    /// Runs a command on the work, whose commit is `head`.
    pub(super) async fn run(
        &mut self,
        gate: &dyn Gate,
        head: Option<&'a CommitId>,
    ) -> Result<GateRun> {
        if self.fresh.is_none() {
            let caution = self
                .caution
                .as_mut()
                .map(std::mem::take)
                .unwrap_or_default();
            let run = retrying(self.task, &mut *self.folder, gate, caution).await?;
            let Some(head) = head.filter(|_| !run.folder.differences.is_empty()) else {
                return Ok(run);
            };
            let borrow = if run.folder.is_stale {
                Borrow::Dependencies
            } else {
                Borrow::Output
            };
            self.differences = run.folder.differences;
            self.leave_folder(head, borrow).await?;
        }
        let executor = self.fresh.as_mut().unwrap_or(&mut self.folder);
        retrying(self.task, &mut **executor, gate, Caution::Never).await
    }

    /// Has this and the later commands run in a fresh checkout.
    pub(super) async fn leave_folder(&mut self, head: &'a CommitId, borrow: Borrow) -> Result<()> {
        let fresh = Some(Fresh {
            head,
            borrow,
            is_trial: false,
        });
        self.borrow = borrow;
        self.fresh = Some(
            self.check_out(self.task, Work { fresh, ..self.work })
                .await?,
        );
        Ok(())
    }

    /// Runs a command in the folder whatever that holds, to tell why it failed in the fresh checkout.
    pub(super) async fn run_in_folder(&mut self, gate: &dyn Gate) -> Result<Outcome> {
        for builder in &self.builders {
            self.folder.check(&**builder, Caution::Never).await?;
        }
        Ok(self.folder.check(gate, Caution::Never).await?.outcome)
    }

    /// Runs a command on other files than the work's, to compare. The `start` gets no second try.
    pub(super) async fn trial(
        &self,
        gate: &dyn Gate,
        head: &CommitId,
        tree: &TreeId,
        is_start: bool,
    ) -> Result<Outcome> {
        // The worker's build output is that of its own code, so the start gets none of it.
        let borrow = match self.borrow {
            Borrow::Output if is_start => Borrow::Dependencies,
            borrow => borrow,
        };
        // A comparison needs the result of every test, as this option does.
        let mut task = self.task.clone();
        task.spec.checks.known_failures = true;
        let work = Work {
            tree: Some(tree),
            fresh: Some(Fresh {
                head,
                borrow,
                is_trial: true,
            }),
            ..self.work
        };
        let mut executor = self.check_out(&task, work).await?;
        Ok(if is_start {
            executor.check(gate, Caution::Never).await?.outcome
        } else {
            retrying(self.task, &mut *executor, gate, Caution::Never)
                .await?
                .outcome
        })
    }

    async fn check_out<'w>(
        &self,
        task: &'w Task,
        work: Work<'w>,
    ) -> Result<Box<dyn GateExecutor + 'w>>
    where
        'a: 'w,
    {
        let (services, owner) = (self.services, GateOwner::Task(task));
        let mut executor = services
            .executors
            .for_gates(services, &self.host, owner, work);
        for builder in &self.builders {
            executor.check(&**builder, Caution::Never).await?;
        }
        Ok(executor)
    }
}

/// Runs a command that fails again, as often as the task allows, and marks a pass after that as flaky.
async fn retrying(
    task: &Task,
    executor: &mut (dyn GateExecutor + '_),
    gate: &dyn Gate,
    caution: Caution,
) -> Result<GateRun> {
    let mut run = executor.check(gate, caution).await?;
    for failures in 1..=task.spec.checks.retries {
        if run.outcome.verdict != Verdict::Fail
            || run.outcome.evidence.get("missing_program").is_some()
        {
            break;
        }
        let earlier = std::mem::replace(&mut run, executor.check(gate, Caution::Never).await?);
        run.folder.touched.extend(earlier.folder.touched);
        run.folder.rewritten.extend(earlier.folder.rewritten);
        if run.outcome.verdict == Verdict::Pass {
            run.outcome.reason += &format!(
                " on run {}, so it is flaky; before, {}",
                failures + 1,
                earlier.outcome.reason
            );
            run.outcome.evidence = run.outcome.evidence.with("flaky", true);
        }
    }
    Ok(run)
}
