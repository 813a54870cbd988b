//! Running the commands of a merge's tasks on its result: in one checkout, and each command once.

use st_gates::Stage;
use st_graph::SubjectId;
use st_worktree::{Checkout, CommitId, TreeId};

use crate::model::{Error, Result, Task};
use crate::services::{Borrow, Fresh, Services, Work};
use crate::sys::Intent;
use crate::verify::{self, Change, SharedCheckout, SharedPasses, Verification};

/// What a merge would leave. No branch has it yet.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub checkout: &'a Checkout,
    pub onto: &'a CommitId,
    pub commit: &'a CommitId,
    pub tree: &'a TreeId,
    /// What to call the place that it goes to.
    pub into: &'a str,
}

/// A task whose commands have to pass.
#[derive(Clone, Copy)]
pub(super) struct Judge<'t> {
    pub task: &'t Task,
    /// Its commit was never verified, as when a hook rewrote it, and so may have changed the checks.
    pub compares: bool,
}

impl<'t> Judge<'t> {
    /// For a task whose work has passed, or which has none in the merge.
    pub(super) fn plain(task: &'t Task) -> Self {
        Self {
            task,
            compares: false,
        }
    }
}

/// Keeps candidates apart that are tested at the same time.
#[derive(Clone, Copy)]
pub(super) struct Lane {
    /// The task whose repair removes the checkout after a kill.
    pub owner: SubjectId,
    pub number: usize,
    pub port: u16,
}

impl Lane {
    pub(super) fn of(task: &Task) -> Result<Self> {
        Ok(Self {
            owner: task.key,
            number: 0,
            port: task.worker()?.port,
        })
    }
}

pub(super) fn has_passed(services: &Services, task: &Task, tree: &TreeId) -> Result<bool> {
    let open = verify::open_gates(services, task, Some(tree))?;
    Ok(open.iter().all(|gate| gate.stage() != Stage::Command))
}

/// Runs only those that have not passed that very tree. The last of `judges` has the newest work.
pub(super) async fn require_commands(
    services: &Services,
    judges: &[Judge<'_>],
    candidate: Candidate<'_>,
    lane: Lane,
) -> Result<()> {
    let mut open = Vec::new();
    for judge in judges.iter().rev() {
        if !has_passed(services, judge.task, candidate.tree)? {
            open.push(*judge);
        }
    }
    if !open.is_empty() {
        let _intent = Intent::Judge(services.store.task(lane.owner)?.id).note(&services.home)?;
        Box::pin(run_commands(services, open, candidate, lane)).await?;
    }
    for Judge { task, .. } in judges {
        if verify::removes_unapproved_tests(services, task, candidate.tree)? {
            return Err(Error::Outdated(task.id.clone()));
        }
    }
    Ok(())
}

async fn run_commands(
    services: &Services,
    mut judges: Vec<Judge<'_>>,
    candidate: Candidate<'_>,
    lane: Lane,
) -> Result<()> {
    let Candidate {
        checkout,
        commit,
        tree,
        ..
    } = candidate;
    let newest = judges[0].task;
    // Tasks that begin with the same commands follow each other, while what those have built is still there.
    judges.sort_by_cached_key(|it| format!("{:?}", it.task.spec.gates));
    let (mut passes, mut folder) = (
        SharedPasses::new(services, checkout, tree),
        None::<SharedCheckout>,
    );
    for (number, judge) in judges.iter().enumerate() {
        if !judge.compares {
            passes.give_to(judge.task)?;
        }
        if has_passed(services, judge.task, tree)? {
            continue;
        }
        let mut task = judge.task.clone();
        task.worker_mut()?.port = lane.port;
        let _intent = Intent::Judge(task.id.clone()).note(&services.home)?;
        let change = change_of(*judge, candidate)?;
        if folder.take_if(|it| !it.suits(&task)).is_some() {
            passes = SharedPasses::new(services, checkout, tree);
        }
        if verify::runs_commands_here(services, &task, &services.gates_of(&task.spec)?)? {
            let folder = match &folder {
                Some(used) => used.restore_files().map(|()| used)?,
                None => {
                    let (path, is_stale) = (
                        services.home.lane(lane.owner, lane.number),
                        change.may_outdate_output(true),
                    );
                    let made =
                        SharedCheckout::new(services, &task, (checkout, commit), path, is_stale)
                            .await?;
                    if newest.key != task.key && made.suits(newest) {
                        made.admit(newest, checkout, tree)?;
                    }
                    &*folder.insert(made)
                }
            };
            folder.admit(&task, checkout, tree)?;
        }
        verify_result(services, &task, &change, candidate, folder.as_ref()).await?;
        if !judge.compares && number + 1 < judges.len() {
            passes.take_from(&task)?;
        }
    }
    folder.into_iter().for_each(SharedCheckout::passed);
    Ok(())
}

fn change_of<'a>(judge: Judge<'_>, candidate: Candidate<'a>) -> Result<Change<'a>> {
    let Candidate {
        checkout,
        onto,
        commit,
        tree,
        ..
    } = candidate;
    // What the worker was given is not its change, though the checkout may not have it yet.
    let given = judge.task.tree().map(|it| it.base.clone());
    let head = match judge.task.tree() {
        Some(own) => own.against(onto.clone(), None)?.stand_in().clone(),
        None => onto.clone(),
    };
    let start = match checkout.combine(&head, given.as_slice(), "Given") {
        Err(st_worktree::Error::Conflict { .. }) => given.unwrap_or(head),
        start => start?,
    };
    let change = Change::new(checkout, start, commit, tree)?;
    Ok(if judge.compares {
        change
    } else {
        change.without_comparing()
    })
}

async fn verify_result(
    services: &Services,
    task: &Task,
    change: &Change<'_>,
    candidate: Candidate<'_>,
    folder: Option<&SharedCheckout>,
) -> Result<()> {
    let borrow = if task.spec.checks.fresh {
        Borrow::Nothing
    } else {
        Borrow::Dependencies
    };
    let result = Work {
        dir: &task.worker()?.dir,
        tree: Some(candidate.tree),
        merged: true,
        fresh: Some(Fresh {
            head: candidate.commit,
            borrow,
            is_trial: false,
        }),
        checkout: Some(candidate.checkout),
        checked_out: folder.map(SharedCheckout::root),
    };
    let judgement = match verify::verify_work(services, task, result, Some(change)).await? {
        Verification::Passed(_) => return Ok(()),
        Verification::Edited => return Err(Error::Outdated(task.id.clone())),
        Verification::Failed(failed) => *failed,
        Verification::Pending(mut pending) => pending.judgements.remove(0),
    };
    Err(Error::MergedResultFailed {
        id: task.id.clone(),
        branch: candidate.into.to_owned(),
        why: judgement.failure().reason,
        evidence: judgement.outcome.evidence.to_string(),
    })
}
