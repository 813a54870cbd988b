//! What commands made of the trees that tasks start from. A tree that one task passed with is the start of
//! the next, so a chain of tasks runs its gate on a starting commit only once.

use std::path::PathBuf;

use serde::Serialize;
use st_gates::{Evidence, Gate, Outcome, TestResults, Verdict};
use st_worktree::TreeId;

use super::checks::Reach;
use crate::model::{Result, Task};
use crate::sys::{Digest, FileLock, Home, load_json, make_private, off_thread, save_json};

/// The record of one command on one tree.
pub(super) struct Baseline(PathBuf);

impl Baseline {
    /// `place` is the command's machine and folder.
    pub(super) fn of(
        home: &Home,
        task: &Task,
        gate: &dyn Gate,
        reach: &Reach,
        place: &str,
        tree: &TreeId,
    ) -> Self {
        // With a variable such as `ST_STEP`, the same command does something else for each task.
        let definition = gate.definition();
        let is_own = definition.contains("ST_")
            || definition.contains("${loop.")
            || reach.words.iter().any(|it| it.contains("ST_"));
        let step = task.fan_id().unwrap_or(task.id.clone());
        let name = Digest::default()
            .text(tree.as_str())
            .text(&definition)
            .text(place)
            .optional(task.spec.setup.as_deref(), Digest::text)
            .optional(is_own.then_some(step.name().as_str()), Digest::text);
        Self(home.baselines(task.id.run()).join(name.finish()))
    }

    /// Of several workers that need it at once, as a fan's do, one runs the command.
    pub(super) async fn get_or_run(
        &self,
        run: impl AsyncFnOnce() -> Result<Outcome>,
    ) -> Result<Outcome> {
        if let Some(known) = self.load() {
            return Ok(known);
        }
        self.0.parent().map_or(Ok(()), make_private)?;
        let path = self.0.with_extension("lock");
        let _lock = off_thread(move || FileLock::take(&path)).await?;
        if let Some(known) = self.load() {
            return Ok(known);
        }
        let outcome = run().await?;
        self.save(&outcome);
        Ok(outcome)
    }

    /// A record that cannot be read only costs another run.
    pub(super) fn load(&self) -> Option<Outcome> {
        load_json(&self.0).ok().flatten()
    }

    pub(super) fn save(&self, outcome: &Outcome) {
        if outcome.evidence["timed_out"] == true {
            return;
        }
        // The parts of an `Outcome` that a comparison uses. A copy of its tests would double their memory.
        #[derive(Serialize)]
        struct Brief<'a> {
            verdict: Verdict,
            reason: &'a str,
            evidence: Evidence,
            tests: &'a Option<TestResults>,
        }
        let evidence = Evidence::new().with("exit_status", outcome.evidence["exit_status"].clone());
        let Outcome {
            verdict,
            reason,
            tests,
            ..
        } = outcome;
        // Two workers with the same tree may save at once, and one record is enough.
        let _ = save_json(
            &self.0,
            &Brief {
                verdict: *verdict,
                reason,
                evidence,
                tests,
            },
        );
    }
}
