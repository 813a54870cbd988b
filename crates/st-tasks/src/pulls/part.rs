//! The tasks of a run as pull requests see them: whose work each is, and which others it builds on.

use std::collections::{BTreeSet, HashSet};

use st_gates::github::OwnChecksPass;
use st_graph::View;

use crate::model::{GateSpec, Id, Name, PullRecord, Result, Task, TaskState};
use crate::services::Services;
use crate::store::{self, Scope, fans, pulls};
use crate::verify;

/// A task that an agent works on.
pub(super) struct Part {
    /// What the user knows it as.
    pub task: Task,
    /// The task whose worktree has the work: itself, or for a fan the member that was picked.
    pub worker: Task,
    /// The parts that it builds on.
    pub parents: BTreeSet<Name>,
    pub record: PullRecord,
}

impl Part {
    pub(super) fn id(&self) -> &Id {
        &self.task.id
    }

    pub(super) fn name(&self) -> &Name {
        self.task.id.name()
    }

    pub(super) fn is_done(&self) -> bool {
        self.task.state() == TaskState::Done && self.worker.state() == TaskState::Done
    }

    /// The command that delivers it again.
    pub(super) fn again(&self) -> String {
        format!("st worker pr {}", self.id())
    }

    /// The same, after its worktree has been changed by hand.
    pub(super) fn verify_again(&self) -> String {
        let verify = format!("st task verify {}", self.worker.id);
        // That exits with 5 while the gate on its pull request is pending.
        let then = if may_have_own_checks(&self.worker) {
            ";"
        } else {
            " &&"
        };
        format!("{verify}{then} {}", self.again())
    }

    /// Whether all that it lacks to be done is a gate on its own pull request.
    pub(super) fn awaits_own_checks(&self, services: &Services) -> Result<bool> {
        let worker = &self.worker;
        let result = worker.tree().and_then(|it| it.result.as_ref());
        let is_waiting = worker.state() == TaskState::Verifying && worker.waits_on_gates();
        let Some(result) = result.filter(|_| is_waiting && may_have_own_checks(worker)) else {
            return Ok(false);
        };
        let open = verify::open_gates(services, worker, Some(&result.tree))?;
        Ok(!open.is_empty() && open.iter().all(|it| OwnChecksPass::is_in(&**it)))
    }
}

/// A quick look, which spares the reading of most tasks' gates.
fn may_have_own_checks(task: &Task) -> bool {
    let names_it =
        |it: &GateSpec| matches!(it, GateSpec::Kdl(text) if text.contains("checks-pass"));
    task.spec.gates.iter().any(names_it)
}

pub(super) fn has_own_checks(services: &Services, task: &Task) -> Result<bool> {
    if !may_have_own_checks(task) {
        return Ok(false);
    }
    let gates = services.gates_of(&task.spec)?;
    Ok(gates.iter().any(|it| OwnChecksPass::is_in(&**it)))
}

/// The task that a pull request of this worker's is for: its fan, if it has one.
pub(crate) fn owner_of(view: &View<'_>, task: Task) -> Result<Task> {
    Ok(fans::parent(view, &task)?.unwrap_or(task))
}

/// Whether it has work of its own, or is yet to. Any other task only stands for its dependencies.
fn is_part(task: &Task) -> bool {
    let has_worked =
        task.has_fanned_out() || task.worker.as_ref().is_some_and(|it| it.agent.is_some());
    let is_own = task.spec.member.is_none() && task.spec.round.is_none();
    let was_passed_over = task.is_skipped() || task.state() == TaskState::Done;
    // One that its run does without has nothing to deliver, unless it had passed before.
    let is_left_out = (task.is_passed_over() && !task.is_skipped() || task.remarks.is_dropped)
        && task.tree().is_none_or(|it| it.result.is_none());
    !task.spec.is_agentless() && is_own && !is_left_out && (has_worked || !was_passed_over)
}

/// Every part of the run, each after those that it builds on.
pub(super) fn parts_of(view: &View<'_>, run: &Name) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for task in store::tasks(view, Scope::All, Some(run), &TaskState::ALL)? {
        if !is_part(&task) {
            continue;
        }
        let record = pulls::load(view, run, Some(task.id.name()))?;
        let members = fans::members(view, &task)?;
        // A member loses the pick when it fails, also if it is only to be sent back.
        let known = |it: &&Task| record.worker.as_ref() == Some(it.id.name());
        let worker = (members.iter().find(|it| it.is_picked())).or(members.iter().find(known));
        let mut parents = parents_of(view, &task)?;
        parents.extend(record.after.iter().cloned());
        parts.push(Part {
            worker: worker.unwrap_or(&task).clone(),
            task,
            parents,
            record,
        });
    }
    Ok(parts)
}

/// Unlike [`order::sources`](store::order::sources), it names a dependency that is at work again, since going without
/// that would take its work out of the task's.
fn parents_of(view: &View<'_>, task: &Task) -> Result<BTreeSet<Name>> {
    let (mut parents, mut seen, mut open) = (BTreeSet::new(), HashSet::new(), vec![task.key]);
    while let Some(key) = open.pop() {
        for needed in store::dependencies(view, key)? {
            if is_part(&needed) {
                parents.insert(needed.id.name().clone());
            } else if seen.insert(needed.key) {
                open.push(needed.key);
            }
        }
    }
    Ok(parents)
}
