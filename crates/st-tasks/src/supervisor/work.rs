//! Judging an agent's work: the audits, the gates, and the merge where passing means being merged.

use std::time::{Duration, Instant};

use st_gates::Stage;
use st_worktree::Snapshot;

use super::Supervised;
use super::listen::AgentListener;
use super::pending::Waiting;
use super::reminder::Reminder;
use super::verdict::Decision;
use crate::control::inbox;
use crate::merge::{self, Committed, MergeError, Resolution};
use crate::model::{Error, Failure, Proof, Result, Target, Task};
use crate::services::{Services, Work};
use crate::store::news;
use crate::sys::FileWatch;
use crate::verify::{self, Change, Pass, Verification};
use crate::{ownership, workspace};

/// How often the gates start over because the work changed under them.
const RESTARTS: usize = 3;

pub(super) async fn decide_work(
    supervised: &Supervised<'_>,
    agent: &mut Option<AgentListener>,
) -> Result<Decision> {
    let services = supervised.services;
    let began = Instant::now();
    let task = &supervised.task()?;
    let conflicts = workspace::finish_resolving(services, task).await?;
    let is_resolved = conflicts.is_empty();
    if !is_resolved
        && merge::has_free_turn(task)
        && task.progress.last_attempt > 0
        && let Some(again) = Resolution::unfinished(task, conflicts)
    {
        return Ok(Decision::Resolve(Box::new(again)));
    }
    for _ in 0..=RESTARTS {
        let task = &without_gate_writes(supervised)?;
        let uses_machine = services.executor(task).sync_for_gates().await?;
        if is_resolved {
            workspace::note_resolved(&services.store, task)?;
        }
        let task = &supervised.task()?;
        let executor = services.executor(task);
        let work = task.tree().map(|tree| tree.work()).transpose()?;
        let judged = match &work {
            Some(work) if task.is_accepted_at(&work.tree) => {
                Ok(Verification::Passed(Pass::default()))
            }
            Some(work) if owes_a_change(services, task, work)? => return Ok(no_change(task)),
            Some(work) => judge(supervised, task, work).await,
            None => {
                verify::verify_work(
                    services,
                    task,
                    Work::in_folder(&task.worker()?.dir, None),
                    None,
                )
                .await
            }
        };
        if uses_machine
            && !task.spec.gates.is_empty()
            && judged.as_ref().err().is_none_or(Error::puts_off_verdict)
        {
            executor.collect().await?;
        }
        let has_worked = agent
            .as_mut()
            .map(|agent| agent.catch_up(supervised))
            .transpose()?
            == Some(true);
        let waiting = |pending| {
            Decision::Wait(Waiting::Gates(
                pending,
                work.as_ref().map(|it| it.tree.clone()),
            ))
        };
        let decision = match judged {
            Ok(Verification::Edited) => continue,
            // No command has run yet, so there are no generated files to tell apart from the work.
            Ok(Verification::Pending(pending)) if pending.stage < Stage::Command => {
                return Ok(waiting(pending));
            }
            Ok(Verification::Pending(pending)) => waiting(pending),
            Ok(Verification::Passed(pass)) => {
                Decision::Pass(task.worker()?.merge_into.clone(), pass)
            }
            Ok(Verification::Failed(failed)) => {
                note_writes(services, task, work.as_ref().filter(|_| !has_worked))?;
                return Ok(Decision::Fail(failed.failure()));
            }
            Err(error) if error.puts_off_verdict() => {
                note_writes(services, task, work.as_ref().filter(|_| !has_worked))?;
                return Err(error);
            }
            Err(error) => return Err(error),
        };
        let (Some(tree), Some(work)) = (task.tree(), work) else {
            return Ok(decision);
        };
        let result = workspace::record_result(
            task,
            tree,
            &work,
            &workspace::Message::of(supervised.services, task)?,
        )?;
        if let Some(after) = &result.after_gates {
            if has_worked {
                continue;
            }
            workspace::record_gate_writes(&services.store, task, &work, after)?;
        }
        let task = services.store.update(task.key, |task, _| {
            task.tree_mut()?.result = Some(result);
            if let Decision::Pass(_, pass) = &decision {
                // The merge asks no one again about these.
                task.attempt.removed_tests.clone_from(&pass.removed_tests);
            }
            Ok(task.clone())
        })?;
        let Decision::Pass(_, pass) = decision else {
            return Ok(decision);
        };
        let target = task.worker()?.merge_into.clone();
        let Some(into) = &target else {
            let tree = task.require_tree()?;
            (tree.worktree).show_on_branch(tree.result.as_ref().map(|it| &it.commit))?;
            workspace::show_on_seats_branch(&services.store, &task)?;
            return Ok(Decision::Pass(None, pass));
        };
        return match Box::pin(merge_when_possible(
            supervised,
            &task,
            work,
            into,
            began.elapsed(),
        ))
        .await
        {
            Ok(()) => Ok(Decision::Pass(target, pass)),
            // A hook changed the files as they were committed.
            Err(MergeError::Unverified(_)) => Ok(Decision::Again),
            Err(MergeError::Failed(error))
                if error.is_about_a_combination() && merge::has_free_turn(&task) =>
            {
                Ok(Decision::Resolve(Box::new(Resolution::with_branch(
                    &task,
                    Some(&error),
                )?)))
            }
            Err(error) => Err(error.into()),
        };
    }
    Ok(Decision::Fail(Failure::new(
        "its files kept changing while the gates ran",
    )))
}

/// The task, once what earlier gates wrote is out of the way of commands that are to run again.
fn without_gate_writes(supervised: &Supervised<'_>) -> Result<Task> {
    let (services, task) = (supervised.services, supervised.task()?);
    let Some(tree) = task.tree().filter(|it| it.gate_writes.is_some()) else {
        return Ok(task);
    };
    let open = verify::open_gates(services, &task, Some(&tree.work()?.tree))?;
    if open.iter().any(|it| it.stage() == Stage::Command) {
        workspace::undo_gate_writes(&services.store, &task)?;
    }
    supervised.task()
}

fn note_writes(services: &Services, task: &Task, work: Option<&Snapshot>) -> Result<()> {
    // If a gate has broken the worktree, the next verification reports that.
    match work.zip(task.tree().and_then(|it| it.worktree.snapshot().ok())) {
        Some((work, now)) => workspace::record_gate_writes(&services.store, task, work, &now.tree),
        None => Ok(()),
    }
}

async fn judge(supervised: &Supervised<'_>, task: &Task, work: &Snapshot) -> Result<Verification> {
    let (services, tree) = (supervised.services, task.require_tree()?);
    // From the record as it is now, since `worker own` may have come in between.
    ownership::audit(&services.store, &supervised.task()?, &work.tree)?;
    let (checkout, start) = (tree.worktree.checkout(), workspace::given(tree)?);
    verify::require_no_markers(task, checkout, &start, &work.tree)?;
    let is_unchanged = checkout.tree_of(&start)? == work.tree;
    let has_commands = services
        .gates_of(&task.spec)?
        .iter()
        .any(|it| it.stage() == Stage::Command);
    // Or a round could weaken a check, and the next pass by that.
    let origin = task.spec.round.as_ref().and_then(|it| it.origin.clone());
    let start = origin.filter(|_| start == tree.base).unwrap_or(start);
    let change = has_commands
        .then(|| Change::new(checkout, start, &work.head, &work.tree))
        .transpose()?;
    let folder = Work::in_folder(&task.worker()?.dir, Some(&work.tree));
    let mut verification = verify::verify_work(services, task, folder, change.as_ref()).await?;
    if let (Verification::Passed(pass), true) = (&mut verification, is_unchanged) {
        // Work that has been merged is part of the start by now, and keeps what it proved.
        pass.proof = task
            .attempt
            .proof
            .filter(|_| tree.merged.is_some())
            .or(Some(Proof::NoChange));
    }
    Ok(verification)
}

/// Whether an agent has neither changed a file nor said why not. Work that passed before is left alone.
fn owes_a_change(services: &Services, task: &Task, work: &Snapshot) -> Result<bool> {
    let tree = task.require_tree()?;
    if task.attempt.no_change.is_some()
        || tree.merged.is_some()
        || (tree.result.is_some() && task.attempt.ended.is_some())
        || task.worker()?.agent()?.agent.runs_script()
        || services
            .gates_of(&task.spec)?
            .iter()
            .any(|it| it.stage() == Stage::Product)
    {
        return Ok(false);
    }
    let start = workspace::given(tree)?;
    Ok(tree.worktree.checkout().tree_of(&start)? == work.tree)
}

fn no_change(task: &Task) -> Decision {
    if task.attempt.was_told_of_no_change {
        let why = "the worker changed nothing; `st worker done --no-change REASON` allows that";
        Decision::Fail(Failure::new(why))
    } else {
        Decision::Remind(Reminder::NoChange)
    }
}

/// Merges, and tries again for as long as the obstacle is one for the user to remove.
async fn merge_when_possible(
    supervised: &Supervised<'_>,
    task: &Task,
    work: Snapshot,
    target: &Target,
    gate_time: Duration,
) -> Result<(), MergeError> {
    let services = supervised.services;
    let committed =
        Committed::with_everything(task, work, &workspace::Message::of(services, task)?)?;
    let mut files = FileWatch::default();
    loop {
        let part = committed.clone().audit(services)?;
        let (error, paths) = match merge::merge_in_turn(services, part, target, gate_time).await {
            Err(MergeError::Blocked(error, paths)) => (error, paths),
            merged => return merged,
        };
        let needs = error.in_a_line(&format!("then st task verify {}", task.id));
        supervised.advance(task, |task, change| {
            task.worker_mut()?.activity.checking = None;
            match task.worker_mut()?.activity.needs.replace(needs.clone()) {
                Some(before) if before == needs => Ok(()),
                _ => news::add(change, task, format!("needs a person: {needs}")),
            }
        })?;
        inbox::announce(services, task.id.run())?;
        if !files.follow(&paths)? {
            files.changed().await;
        }
    }
}
