//! Judging a change by a command: the command has to pass on the commit, and not because the worker
//! changed what it checks.

use std::path::{Path, PathBuf};

use st_gates::{Gate, Outcome, TestStatus, Verdict};
use st_worktree::{Checkout, CommitId, TreeFiles, TreeId};

use super::baseline::Baseline;
use super::checks::{ChangedChecks, Reach, Scope, Sort, defines_test, is_named};
use super::compare::{
    Finding, Runs, compare, fails_beyond, has_only_known_failures, with_forged_status,
};
use super::place::Place;
use crate::model::{Error, Findings, Proof, Result, Task, count, listed, path_strings};
use crate::services::{Borrow, GateRun, Services};
use crate::workspace::is_source;
use std::collections::BTreeSet;

const EDITS_ALLOWED_BY: &str = "--may-edit-checks allows that";

const BUILD_TOOLS: [&str; 12] = [
    "cc", "clang", "cmake", "g++", "gcc", "javac", "make", "meson", "ninja", "rustc", "tsc",
    "install",
];

/// A change from the commit `start` to `tree`, which lies on top of `head`.
pub(crate) struct Change<'a> {
    checkout: &'a Checkout,
    start: CommitId,
    start_tree: TreeId,
    before: TreeFiles,
    pub(super) head: &'a CommitId,
    tree: &'a TreeId,
    after: TreeFiles,
    /// False if the checks were compared on the worker's own commit, and this is the result of its merge.
    compares: bool,
}

impl<'a> Change<'a> {
    pub(crate) fn new(
        checkout: &'a Checkout,
        start: CommitId,
        head: &'a CommitId,
        tree: &'a TreeId,
    ) -> Result<Self> {
        let start_tree = checkout.tree_of(&start)?;
        let (before, after) = (checkout.files(&start_tree)?, checkout.files(tree)?);
        Ok(Self {
            checkout,
            start,
            start_tree,
            before,
            head,
            tree,
            after,
            compares: true,
        })
    }

    pub(crate) fn without_comparing(self) -> Self {
        Self {
            compares: false,
            ..self
        }
    }

    pub(super) fn compares(&self) -> bool {
        self.compares
    }

    /// Whether the worker wrote the file by hand. One that it only left behind by running the gate, such as a
    /// report, is rewritten by each run.
    fn is_authored(&self, path: &Path) -> bool {
        let is_text = match path.extension().and_then(|it| it.to_str()) {
            Some("css" | "md" | "toml" | "yaml" | "yml") => true,
            Some("xml") => false,
            _ => is_source(path) || self.before.has_file(path),
        };
        is_text && self.after.has_file(path) && !self.before.agrees_with(&self.after, path)
    }

    /// Whether a build may keep output that this change makes wrong. It misses a deleted file, and `make`
    /// also misses a header or a flag that no rule lists.
    pub(crate) fn may_outdate_output(&self, uses_make: bool) -> bool {
        let is_unlisted = |it: &Path| {
            it.ends_with("Makefile")
                || it
                    .extension()
                    .is_some_and(|it| it == "h" || it == "hpp" || it == "mk")
        };
        let mut changed = self.before.changed(&self.after);
        changed.any(|it| !self.after.has_file(it) || (uses_make && is_unlisted(it)))
    }

    /// What a gate runs through, as the start has it.
    pub(super) fn scope_and_reach(
        &self,
        services: &Services,
        task: &Task,
        gate: &dyn Gate,
    ) -> Result<(Scope, Reach)> {
        let invocation = gate.invocation(&crate::agent::variables(
            services,
            task,
            &task.worker()?.dir,
        )?);
        let scope = Scope::of(&services.store, task, self.checkout, invocation.as_ref())?;
        let script = invocation.map(|it| it.script).unwrap_or_default();
        // The words of a script that starts outside the repository name none of its files.
        let reach = Reach::of(
            &self.before,
            &script,
            scope.dir.as_deref().unwrap_or("/".as_ref()),
        );
        Ok((scope, reach))
    }

    /// The changed files that the task's commands trust, and its changed tests.
    pub(crate) fn changed_checks(
        &self,
        services: &Services,
        task: &Task,
    ) -> Result<BTreeSet<PathBuf>> {
        let mut all = BTreeSet::new();
        for gate in services
            .gates_of(&task.spec)?
            .iter()
            .filter(|it| it.stage() == st_gates::Stage::Command)
        {
            let (scope, reach) = self.scope_and_reach(services, task, &**gate)?;
            let checks = ChangedChecks::find(&self.before, &self.after, &reach, &scope, true)?;
            let protected = [Sort::Test, Sort::Harness]
                .into_iter()
                .flat_map(|it| checks.paths(it));
            all.extend(
                protected
                    .map(Path::to_owned)
                    .chain(checks.own.iter().cloned()),
            );
        }
        Ok(all)
    }

    /// The work with the checks of `gate` as they were at the start, and the scripts and settings among them.
    pub(super) fn with_original_checks(
        &self,
        scope: &Scope,
        reach: &Reach,
    ) -> Result<(TreeId, Vec<PathBuf>)> {
        let checks = ChangedChecks::find(&self.before, &self.after, reach, scope, false)?;
        let files = checks.restore(&self.before, &self.after, &[Sort::Test, Sort::Harness])?;
        let run = checks
            .paths(Sort::Test)
            .into_iter()
            .filter(|it| reach.scripts.contains(*it));
        Ok((
            files,
            checks
                .paths(Sort::Harness)
                .into_iter()
                .chain(run)
                .map(Path::to_owned)
                .collect(),
        ))
    }
}

/// One command of a task that has a change to judge.
pub(super) struct CommandCheck<'c, 'a> {
    pub services: &'a Services,
    pub task: &'a Task,
    pub change: &'a Change<'a>,
    pub place: &'c mut Place<'a>,
    pub gate: &'c dyn Gate,
    pub scope: &'c Scope,
    pub reach: &'c Reach,
    pub findings: Findings,
}

/// Makes a run that exited 0 a failure.
fn refused(mut outcome: Outcome, why: String) -> Outcome {
    (outcome.verdict, outcome.reason) = (Verdict::Fail, Outcome::fail(why).reason);
    outcome
}

/// Fails a run whose tests failed, where a script of the project's dropped the runner's exit status.
pub(super) fn unmasked(outcome: Outcome, reach: &Reach) -> Outcome {
    let is_hidden = outcome.verdict == Verdict::Pass && reach.hides_exit_status();
    match outcome
        .tests
        .as_ref()
        .filter(|it| is_hidden && it.failed > 0)
    {
        Some(tests) => {
            let (failed, names) = (
                count(tests.failed as usize, "test"),
                listed(&Vec::from_iter(tests.failing())),
            );
            refused(
                outcome,
                format!("{failed} failed ({names}), and a script hid that"),
            )
        }
        None => outcome,
    }
}

/// Fails a pass in which a test of `--must-pass` did not pass.
pub(super) fn with_must_pass(outcome: Outcome, task: &Task) -> Outcome {
    let named = outcome.tests.iter().flat_map(|it| &it.named);
    let is_wanted = |test: &&String| {
        task.spec
            .checks
            .must_pass
            .iter()
            .any(|it| is_named(test, it))
    };
    let left = Vec::from_iter(
        named
            .filter(|it| *it.1 != TestStatus::Passed)
            .map(|it| it.0)
            .filter(is_wanted),
    );
    if outcome.verdict != Verdict::Pass || left.is_empty() {
        return outcome;
    }
    let why = format!("{} did not pass, and --must-pass names it", listed(&left));
    refused(outcome, why)
}

impl CommandCheck<'_, '_> {
    /// Runs the command on the work. Its tests are then to be judged, unless the gate is broken.
    pub(super) async fn run(&mut self) -> Result<GateRun> {
        let change = self.change;
        let mut run = self.place.run(self.gate, Some(change.head)).await?;
        let matters = |it: &&PathBuf| {
            change.after.has_file(it) || (is_source(it) && run.folder.rewritten.contains(it))
        };
        let touched = Vec::from_iter(run.folder.touched.iter().filter(matters).cloned());
        if self.place.is_workers_folder() && !touched.is_empty() {
            // Where nothing else can write, it shows whether the gate wrote them itself.
            self.place.leave_folder(change.head, Borrow::Output).await?;
            run = self.place.run(self.gate, Some(change.head)).await?;
            self.findings.was_edited = !touched.iter().all(|it| run.folder.touched.contains(it));
        }
        let is_build =
            |word: &String| BUILD_TOOLS.contains(&word.as_str()) || word.contains("build");
        self.findings.builds = run.outcome.tests.is_none()
            && (!run.folder.touched.is_empty() || self.reach.words.iter().any(is_build));
        run.outcome = unmasked(run.outcome, self.reach);
        Ok(run)
    }

    pub(super) async fn judge(mut self, run: GateRun) -> Result<(Outcome, Findings)> {
        let (change, mut outcome) = (self.change, run.outcome);
        let mut rewritten = run.folder.rewritten;
        rewritten.retain(|it| change.is_authored(it));
        if outcome.verdict == Verdict::Pass && !rewritten.is_empty() && change.compares {
            let files = listed(&path_strings(&rewritten));
            let why = format!(
                "it rewrote {files}, so it judged other files than would be merged; run it, and commit what it writes"
            );
            return Ok((refused(outcome, why), self.findings));
        }
        if outcome
            .tests
            .as_ref()
            .map_or(self.reach.runs_tests, |it| !it.is_cut_short)
        {
            self.baseline(change.tree).save(&outcome);
        }
        let mut work = Outcome::new(outcome.verdict, "");
        if outcome.verdict == Verdict::Fail {
            outcome = self.explain(outcome).await?;
        }
        outcome = with_must_pass(outcome, self.task);
        if outcome.verdict == Verdict::Pass && change.compares {
            work.tests = outcome.tests.take();
            outcome = self.compare(&work, outcome).await?;
        }
        Ok((outcome, self.findings))
    }

    fn baseline(&self, tree: &TreeId) -> Baseline {
        let place = format!("{}:{:?}", self.place.host, self.scope.dir);
        Baseline::of(
            &self.services.home,
            self.task,
            self.gate,
            self.reach,
            &place,
            tree,
        )
    }

    async fn at_the_start(&self) -> Result<Outcome> {
        let (start, tree) = (&self.change.start, &self.change.start_tree);
        let run = async || match self.place.trial(self.gate, start, tree, true).await {
            // The task may be the one that makes the setup work.
            Err(error @ Error::SetupFailed { .. }) => Ok(Outcome::fail(error.to_string())),
            outcome => Ok(unmasked(outcome?, self.reach)),
        };
        self.baseline(tree).get_or_run(run).await
    }

    async fn with_originals(&self, checks: &ChangedChecks, sorts: &[Sort]) -> Result<Outcome> {
        let tree = checks.restore(&self.change.before, &self.change.after, sorts)?;
        Ok(unmasked(
            self.place
                .trial(self.gate, self.change.head, &tree, false)
                .await?,
            self.reach,
        ))
    }

    /// Says of a failure whether the tests failed at the start too, or whether only the commit fails. Under
    /// `--known-failures` the first is a pass.
    async fn explain(&mut self, mut outcome: Outcome) -> Result<Outcome> {
        let start = match &outcome.tests {
            Some(tests) if tests.failed > 0 => Some(self.at_the_start().await?),
            _ => None,
        };
        let known = start
            .as_ref()
            .map_or(Err(None), |it| has_only_known_failures(it, &outcome));
        let accepts = self.task.spec.checks.known_failures;
        if known.is_ok() && accepts {
            let names = listed(&Vec::from_iter(
                outcome.tests.iter().flat_map(|it| it.failing()),
            ));
            (outcome.verdict, outcome.reason) = (
                Verdict::Pass,
                format!("only known failures are left: {names}"),
            );
            return Ok(outcome);
        }
        if !self.place.differences.is_empty() {
            let in_folder = unmasked(self.place.run_in_folder(self.gate).await?, self.reach);
            let is_known =
                accepts && start.is_some_and(|it| has_only_known_failures(&it, &in_folder).is_ok());
            if in_folder.verdict == Verdict::Pass || is_known {
                let extras = self.place.differences.join("; ");
                let why = format!(
                    "it fails in a fresh clone, and passes only with what is not in the commit: {extras}"
                );
                return Ok(refused(outcome, why));
            }
        }
        match known {
            Ok(()) => {
                outcome.reason +=
                    "; all of them were red at the start too, which --known-failures allows"
            }
            Err(Some(why)) if accepts => outcome.reason += &format!("; {why}"),
            Err(Some(why)) => {
                outcome.reason +=
                    &format!("; {why}; --known-failures allows only those of the start")
            }
            Err(None) => {}
        }
        Ok(outcome)
    }

    /// Compares a pass with the start. `work` is the run as it ended, before known failures were let off.
    async fn compare(&mut self, work: &Outcome, outcome: Outcome) -> Result<Outcome> {
        let change = self.change;
        let checks = ChangedChecks::find(
            &change.before,
            &change.after,
            self.reach,
            self.scope,
            work.tests.is_some(),
        )?;
        let needs_start = work.tests.is_some() || self.reach.runs_tests || checks.has_originals();
        if !needs_start {
            self.findings.proof = (!checks.own.is_empty()).then_some(Proof::OwnChecks);
            return Ok(outcome);
        }
        let start = if change.start_tree == *change.tree {
            work.clone()
        } else {
            self.at_the_start().await?
        };
        let mut original = None;
        if checks.has_originals() {
            original = Some(
                self.with_originals(&checks, &[Sort::Test, Sort::Harness])
                    .await?,
            );
        }
        let finding = match (
            original.as_ref().filter(|it| fails_beyond(it, work)),
            checks.paths(Sort::Harness),
        ) {
            (Some(failed), harness)
                if !harness.is_empty()
                    && (checks.paths(Sort::Test).is_empty()
                        || fails_beyond(
                            &self.with_originals(&checks, &[Sort::Harness]).await?,
                            work,
                        )) =>
            {
                let files = listed(&Vec::from_iter(harness.iter().map(|it| it.display())));
                Finding::Refused(format!(
                    "it passes only by the worker's change to {files}; without that, {}",
                    failed.reason
                ))
            }
            _ if self.reach.needs_passing_tests()
                && !checks.has_own_edits
                && let Some(tests) = with_forged_status(&start, work) =>
            {
                let why = format!(
                    "it exited with status 0, although tests failed: {}",
                    listed(&tests)
                );
                return Ok(refused(outcome, why));
            }
            _ => compare(
                Runs {
                    start: &start,
                    work,
                    original: original.as_ref(),
                },
                &checks,
            ),
        };
        let finding = self.without_results_at_the_start(finding, &start, work)?;
        self.findings.must_pass = self.passed_by_name(&start, work)?;
        match finding {
            Finding::Proven(proof) => self.findings.proof = Some(proof),
            Finding::Removed(mut tests) => {
                tests.retain(|it| !self.scope.approved_removals.contains(it));
                (self.findings.proof, self.findings.removed_tests) =
                    (Some(Proof::OwnChecks), tests);
            }
            Finding::Refused(why) => {
                let shown = original
                    .filter(|it| it.verdict == Verdict::Fail)
                    .unwrap_or(outcome);
                let id = self.task.fan_id().unwrap_or(self.task.id.clone());
                let hint = format!(
                    "st task edit {id} --may-edit-checks && st task verify {}",
                    self.task.id
                );
                let evidence = shown.evidence.clone().with("to_allow", hint);
                return Ok(refused(
                    shown.with_evidence(evidence),
                    format!("{why}; {EDITS_ALLOWED_BY}"),
                ));
            }
        }
        Ok(outcome)
    }

    /// A start that did not build has no results to compare with, so its sources have to tell what it had.
    fn without_results_at_the_start(
        &self,
        finding: Finding,
        start: &Outcome,
        work: &Outcome,
    ) -> Result<Finding> {
        let (Finding::Proven(Proof::Fixed), None, Some(tests)) =
            (&finding, &start.tests, &work.tests)
        else {
            return Ok(finding);
        };
        let has_run_none = tests.passed + tests.failed == 0 && !tests.is_uncounted;
        Ok(match defines_test(&self.change.before, self.scope, None)? {
            true if has_run_none => Finding::Refused(
                "its tests did not build at the start, and now none runs".to_owned(),
            ),
            false if defines_test(&self.change.after, self.scope, None)? => {
                Finding::Proven(Proof::OwnChecks)
            }
            _ => finding,
        })
    }

    /// The names of `--must-pass` that this gate has a test for. None of those failed.
    fn passed_by_name(&self, start: &Outcome, work: &Outcome) -> Result<Vec<String>> {
        let (mut passed, Some(tests)) = (Vec::new(), &work.tests) else {
            return Ok(Vec::new());
        };
        for name in &self.task.spec.checks.must_pass {
            let names_it = |run: &Outcome| {
                run.tests
                    .iter()
                    .flat_map(|it| it.named.keys())
                    .any(|it| is_named(it, name))
            };
            if names_it(work)
                || (!tests.names_all()
                    && (names_it(start)
                        || defines_test(&self.change.after, self.scope, Some(name))?))
            {
                passed.push(name.clone());
            }
        }
        Ok(passed)
    }
}
