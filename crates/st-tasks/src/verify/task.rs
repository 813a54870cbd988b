//! Verifying a task's work. Each verdict is stored at once, and applies only to the gate definition
//! and the tree that it was given for.

use std::collections::BTreeSet;
use std::sync::Arc;

use st_gates::{Gate, Human, Outcome, Stage, Verdict};
use st_worktree::TreeId;
use tracing::debug;

use super::{Change, GateLog, Verifier};
use crate::model::{Findings, Judgement, Proof, Result, Task, TaskKind, cut, headline};
use crate::services::{GateOwner, Services, Work};
use crate::store::{self, Store};

pub(crate) enum Verification {
    Passed(Pass),
    Failed(Box<Judgement>),
    Pending(Pending),
    /// Something other than the gates changed the worktree while they ran.
    Edited,
}

/// What the gates' passes add up to.
#[derive(Clone, Default)]
pub(crate) struct Pass {
    pub proof: Option<Proof>,
    /// The tests whose removal a person has approved.
    pub removed_tests: Vec<String>,
    pub is_flaky: bool,
}

/// The gates of one stage that have no verdict yet.
pub(crate) struct Pending {
    pub stage: Stage,
    pub judgements: Vec<Judgement>,
}

/// The verdicts of the latest verification on this very tree.
pub(super) fn verdicts(
    store: &Store,
    task: &Task,
    tree: Option<&TreeId>,
) -> Result<Vec<Judgement>> {
    let mut known = store.read(|view| store::judgements(view, task.key))?;
    known.retain(|it| it.is_current(task) && it.tree.as_ref() == tree);
    Ok(known)
}

/// The gates that have not yet passed this very tree.
pub(crate) fn open_gates(
    services: &Services,
    task: &Task,
    tree: Option<&TreeId>,
) -> Result<Vec<Arc<dyn Gate>>> {
    let known = verdicts(&services.store, task, tree)?;
    let mut gates = services.gates_of(&task.spec)?;
    gates.extend(removal_gate(&gates, &known));
    gates.retain(|gate| !latest(&known, &**gate).is_some_and(|it| holds(task, it, gate.stage())));
    Ok(gates)
}

/// Whether the commands passed `tree` although it removes tests that the task's own pass did not.
pub(crate) fn removes_unapproved_tests(
    services: &Services,
    task: &Task,
    tree: &TreeId,
) -> Result<bool> {
    let known = verdicts(&services.store, task, Some(tree))?;
    let removed = removed_tests(&passes(&services.gates_of(&task.spec)?, &known));
    Ok(!removed
        .iter()
        .all(|it| task.attempt.removed_tests.contains(it)))
}

/// The latest passes of `gates`.
fn passes<'k>(gates: &[Arc<dyn Gate>], known: &'k [Judgement]) -> Vec<&'k Judgement> {
    Vec::from_iter(gates.iter().filter_map(|it| latest_pass(known, &**it)))
}

pub(super) fn latest_pass<'k>(known: &'k [Judgement], gate: &dyn Gate) -> Option<&'k Judgement> {
    latest(known, gate).filter(|it| passed(it))
}

fn removed_tests(passes: &[&Judgement]) -> Vec<String> {
    let all = passes
        .iter()
        .flat_map(|it| it.findings.removed_tests.iter().cloned());
    BTreeSet::from_iter(all).into_iter().collect()
}

/// The question for a person, if the work broke tests and removed them. It is a gate like a declared one, so
/// the answer belongs to this very work.
fn removal_gate(gates: &[Arc<dyn Gate>], known: &[Judgement]) -> Option<Arc<dyn Gate>> {
    let passes = passes(gates, known);
    let reviewer = passes
        .iter()
        .find_map(|it| it.findings.reviewer.as_deref())?;
    let tests = cut(&removed_tests(&passes).join(", "), 2_000);
    let question = format!("Tests that passed at the start no longer run: {tests}. May they go?");
    Some(Arc::new(Human::new("removed tests", reviewer, &question)))
}

/// Whether a verdict spares its gate from running again.
fn holds(task: &Task, judgement: &Judgement, stage: Stage) -> bool {
    let needs_fresh = task.spec.checks.fresh && stage == Stage::Command && judgement.tree.is_some();
    passed(judgement) && (judgement.findings.is_fresh || !needs_fresh)
}

fn latest<'k>(known: &'k [Judgement], gate: &dyn Gate) -> Option<&'k Judgement> {
    let definition = gate.definition();
    known.iter().rfind(|it| it.definition == definition)
}

fn passed(judgement: &Judgement) -> bool {
    judgement.outcome.verdict == Verdict::Pass
}

/// Runs the task's gates on `work`. With a `change`, its commands are compared with its start.
///
/// A command, a model or a person that has passed this work is not asked again. Facts change under the
/// work, so they are read every time.
pub(crate) async fn verify_work(
    services: &Services,
    task: &Task,
    work: Work<'_>,
    change: Option<&Change<'_>>,
) -> Result<Verification> {
    let mut gates = services.gates_of(&task.spec)?;
    gates.retain(|gate| applies(task, gate.stage(), work.merged));
    let mut log = TaskLog {
        store: &services.store,
        task,
        work,
        known: verdicts(&services.store, task, work.tree)?,
        not_passed: Vec::new(),
    };
    let mut verifier = Verifier::new(services, GateOwner::Task(task), work, change);
    let (others, people) = gates.split_at(gates.partition_point(|it| it.stage() < Stage::Person));
    let mut order = verifier.run(others, &mut log).await?;
    if log.known.iter().any(|it| it.findings.was_edited) {
        return Ok(Verification::Edited);
    } else if order.admits(Stage::Person) {
        // A loop discards a round that removes tests, and does not wait all night for an answer.
        let asks = applies(task, Stage::Person, work.merged) && task.spec.round.is_none();
        let removal = removal_gate(others, &log.known).filter(|_| asks);
        order = verifier
            .run(
                &[Vec::from_iter(removal), people.to_vec()].concat(),
                &mut log,
            )
            .await?;
    }
    let mut judgements = log.not_passed;
    let failed = judgements.pop_if(|it| it.outcome.verdict == Verdict::Fail);
    let passes = passes(&gates, &log.known);
    Ok(match (failed, order.pending_stage()) {
        (Some(failed), _) => Verification::Failed(Box::new(failed)),
        (None, Some(stage)) => Verification::Pending(Pending { stage, judgements }),
        (None, None) => Verification::Passed(Pass {
            proof: (!task.spec.gates.is_empty())
                .then(|| Proof::of_all(passes.iter().filter_map(|it| it.findings.proof))),
            removed_tests: removed_tests(&passes),
            is_flaky: passes.iter().any(|it| it.outcome.evidence["flaky"] == true),
        }),
    })
}

/// Whether gates of this stage run on the task's own work or, if `is_merged`, on the result of its
/// merge.
fn applies(task: &Task, stage: Stage, is_merged: bool) -> bool {
    match task.spec.kind() {
        _ if is_merged => stage == Stage::Command,
        // Of a fan's members, only the picked one is sent to a person for review.
        TaskKind::FanMember => stage != Stage::Person || task.is_picked(),
        TaskKind::Agent | TaskKind::Agentless | TaskKind::Fan(_) | TaskKind::Loop => true,
    }
}

fn is_slow(gate: &dyn Gate) -> bool {
    matches!(gate.stage(), Stage::Command | Stage::Model)
}

struct TaskLog<'a> {
    store: &'a Store,
    task: &'a Task,
    work: Work<'a>,
    known: Vec<Judgement>,
    not_passed: Vec<Judgement>,
}

impl GateLog for TaskLog<'_> {
    fn begin(&mut self, gate: &dyn Gate) -> Result<Option<Findings>> {
        let known = latest(&self.known, gate).filter(|it| holds(self.task, it, gate.stage()));
        if let Some(known) = known.filter(|_| gate.stage() > Stage::Graph) {
            debug!(gate = gate.name(), "it has passed this work already");
            return Ok(Some(known.findings.clone()));
        }
        if is_slow(gate) {
            let place = if self.work.merged {
                " on the merged result"
            } else {
                ""
            };
            let what = format!("gate {}{place}", headline(gate.name()));
            self.store.update(self.task.key, |task, _| {
                let activity = &mut task.worker_mut()?.activity;
                activity.checking = Some(what);
                // `worker merge` may run while the supervisor waits for a person. That wait must
                // stay on record.
                if !self.work.merged {
                    activity.clear_waits();
                }
                Ok(())
            })?;
        }
        Ok(None)
    }

    fn end(&mut self, gate: &dyn Gate, mut outcome: Outcome, findings: Findings) -> Result<()> {
        // The evidence has the counts and the failures. Every name would make the record huge.
        outcome.tests = None;
        let is_same = |it: &Judgement| {
            (it.outcome.verdict, &it.outcome.reason) == (outcome.verdict, &outcome.reason)
        };
        let is_news = is_slow(gate) || !latest(&self.known, gate).is_some_and(is_same);
        let judgement = Judgement {
            gate: gate.name().to_owned(),
            definition: gate.definition(),
            attempt: self.task.progress.attempt,
            round: self.task.attempt.round,
            tree: self.work.tree.cloned(),
            merged: self.work.merged,
            outcome,
            findings,
        };
        if is_news {
            self.store.update(self.task.key, |task, change| {
                task.worker_mut()?.activity.checking = None;
                store::add_judgement(change, task.key, &judgement)
            })?;
        }
        self.not_passed
            .extend((!passed(&judgement)).then(|| judgement.clone()));
        self.known.push(judgement);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Member, Pick, Spec};
    use crate::store::testing::{START, TestRun, spec};
    use st_gates::Exec;

    fn tree(digit: &str) -> TreeId {
        digit.repeat(40).parse().unwrap()
    }

    /// Whether the verifier would run `gate` on `tree`. If so, `outcome` is recorded as its verdict.
    fn runs(run: &TestRun, gate: &dyn Gate, tree: &TreeId, outcome: Outcome) -> bool {
        let task = run.task("a");
        let mut log = TaskLog {
            store: &run.store,
            task: &task,
            work: Work::in_folder(&task.spec.dir, Some(tree)),
            known: verdicts(&run.store, &task, Some(tree)).unwrap(),
            not_passed: Vec::new(),
        };
        let runs = log.begin(gate).unwrap().is_none();
        if runs {
            log.end(gate, outcome, Findings::default()).unwrap();
        }
        runs
    }

    fn started() -> TestRun {
        let run = TestRun::new();
        run.add("a", &[], spec());
        run.play("a", &START);
        run
    }

    #[test]
    fn a_pass_holds_only_for_its_tree_its_definition_and_its_round() {
        let run = started();
        let runs = |command: &str, digit| {
            runs(
                &run,
                &Exec::new("test", command),
                &tree(digit),
                Outcome::pass("ok"),
            )
        };
        assert!(runs("make", "1"));
        assert!(!runs("make", "1"));
        assert!(runs("make", "2"), "another tree");
        assert!(runs("make all", "1"), "another command under the same name");
        assert!(!runs("make", "1"), "the first pass still holds");
        run.edit("a", |task| task.attempt.renew());
        assert!(runs("make", "1"), "another round");
    }

    #[test]
    fn a_gate_runs_again_until_it_passes() {
        let (run, gate) = (started(), Exec::new("test", "make"));
        let outcomes = [
            Outcome::fail("no"),
            Outcome::pending("later"),
            Outcome::pass("ok"),
            Outcome::fail("no"),
        ];
        let ran = outcomes.map(|outcome| runs(&run, &gate, &tree("1"), outcome));
        assert_eq!(ran, [true, true, true, false]);
    }

    #[test]
    fn a_merged_result_gets_only_commands_and_a_person_only_the_pick() {
        let all = [Stage::Graph, Stage::Command, Stage::Model, Stage::Person];
        let stages = |task: &Task, is_merged| all.map(|stage| applies(task, stage, is_merged));
        let mut task = started().task("a");
        assert_eq!(stages(&task, false), [true; 4]);
        assert_eq!(stages(&task, true), [false, true, false, false]);

        let member = Member {
            fan: "fan".parse().unwrap(),
            pick: None,
        };
        task.spec = Spec {
            member: Some(member),
            ..spec()
        };
        assert_eq!(stages(&task, false), [true, true, true, false]);
        task.set_pick(Some(Pick { clear: true }));
        assert_eq!(stages(&task, false), [true; 4]);
    }
}
