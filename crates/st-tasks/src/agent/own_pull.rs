//! What `checks-pass` sees of a task's own pull request. The push is not the gate's doing, so until then it waits.

use std::sync::Arc;
use std::time::Duration;

use st_forge::{CheckState, Kind};
use st_gates::github::{ChecksPass, GitHub, OwnPullRequest};
use st_gates::{Context, Evidence, Gate, Outcome, Verdict, async_trait};
use st_worktree::TreeId;

use crate::config::repository_at;
use crate::model::{NOT_PUSHED, OpenedPull, Push, Result, Task, last_lines, listed};
use crate::services::{Services, Work};
use crate::store::pulls;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const OUTPUT_CHARS: usize = 8_000;
const MOST_OUTPUTS: usize = 5;

struct TaskPull {
    services: Services,
    task: Task,
    /// The files that are being judged.
    tree: TreeId,
}

/// Only a task with a worktree of its own can have a pull request.
pub(super) fn with_own_pull(
    services: &Services,
    task: &Task,
    work: Work<'_>,
    context: Context,
) -> Context {
    match work.tree.filter(|_| task.tree().is_some()) {
        Some(tree) => context.with_own_pull_request(Arc::new(TaskPull {
            services: services.clone(),
            task: task.clone(),
            tree: tree.clone(),
        })),
        None => context,
    }
}

#[async_trait]
impl OwnPullRequest for TaskPull {
    async fn checks(&self, context: &Context) -> Outcome {
        // None of this is the work's fault, so it costs no attempt.
        self.try_checks(context).await.unwrap_or_else(|error| {
            let wait = error.forge_outage().unwrap_or(LONGEST_PAUSE);
            Outcome::pending(format!("its checks cannot be read: {error}"))
                .with_retry_after(wait.max(5 * SHORTEST_PAUSE))
        })
    }
}

impl TaskPull {
    async fn try_checks(&self, context: &Context) -> Result<Outcome> {
        let id = self.task.fan_id().unwrap_or_else(|| self.task.id.clone());
        let record =
            (self.services.store).read(|view| pulls::load(view, id.run(), Some(id.name())))?;
        let pushed = record.pushed().filter(|it| it.tree == self.tree);
        let Some((pushed, pull)) = pushed.zip(record.pull.as_ref()) else {
            // Whoever pushes it wakes the supervisor.
            return Ok(Outcome::pending(NOT_PUSHED));
        };
        let outcome = self.ask_forge(pushed, pull, context).await?;
        let pause =
            (pushed.at.elapsed().unwrap_or_default() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let pause = pause.max(outcome.retry_after.unwrap_or_default());
        Ok(match outcome.verdict {
            Verdict::Pending => outcome.with_retry_after(pause),
            Verdict::Pass | Verdict::Fail => outcome,
        })
    }

    async fn ask_forge(
        &self,
        pushed: &Push,
        pull: &OpenedPull,
        context: &Context,
    ) -> Result<Outcome> {
        let tree = self.task.require_tree()?;
        let branch = &tree.branch_to_merge_into()?.unwrap_or_default();
        let (_, repository) =
            repository_at(tree.worktree.checkout(), branch, &self.services.config_file)?;
        let token = repository.token().await?;
        let (forge, head) = (repository.connect(&token)?, pushed.head.as_str());
        let checks = forge.checks(head).await?;
        let named = |states: &[CheckState]| {
            let found = checks.iter().filter(|it| states.contains(&it.state));
            Some(listed(&Vec::from_iter(found.map(|it| &it.name)))).filter(|it| !it.is_empty())
        };
        let on = format!("#{} at {}", pull.number, pushed.head.short());
        let mut outcome = if repository.kind() == Kind::GitHub {
            // There, only suites and workflows tell whether CI is complete, which the gate for any pull request reads.
            let github = GitHub::new(repository.api_url(), Some(token.expose().to_owned()));
            let gate = ChecksPass::new("", &format!("{}#{}", repository.full_name(), pull.number));
            match gate
                .check(&context.clone().with_github(Arc::new(github)))
                .await
            {
                outcome if outcome.evidence["head"] == head => outcome,
                outcome if outcome.evidence["head"].is_null() => Outcome::pending(outcome.reason)
                    .with_retry_after(outcome.retry_after.unwrap_or_default()),
                _ => Outcome::pending(format!("the pull request is not {on}")),
            }
        } else if let Some(names) = named(&[CheckState::Failed, CheckState::Cancelled]) {
            Outcome::fail(format!("checks on {on} failed: {names}"))
        } else if let Some(names) = named(&[CheckState::Pending]) {
            Outcome::pending(format!("checks on {on} still run: {names}"))
        } else if let Some(names) = named(&[CheckState::Passed]) {
            Outcome::pass(format!("the checks on {on} passed: {names}"))
        } else {
            Outcome::pending(format!("{on} has no checks yet"))
        };

        let mut output = String::new();
        let failed = checks.iter().filter(|it| it.state == CheckState::Failed);
        for check in failed
            .filter(|_| outcome.verdict == Verdict::Fail)
            .take(MOST_OUTPUTS)
        {
            let text = forge.output(head, check).await?;
            output += &format!("{}:\n{}\n", check.name, last_lines(&text, OUTPUT_CHARS));
        }
        let evidence: Evidence = std::mem::take(&mut outcome.evidence);
        let evidence = evidence.with("pull_request", &*pull.url).with("head", head);
        Ok(outcome.with_evidence(evidence.with("output", output)))
    }
}
