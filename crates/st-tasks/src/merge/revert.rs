//! Taking merged work out of the user's branch again, by a merge like any other.

use std::collections::BTreeSet;
use std::time::SystemTime;

use serde::Serialize;
use st_graph::{SubjectId, View};
use st_worktree::{Checkout, CommitId, MergeStyle};

use super::apply::{Judged, lock_checkout};
use super::destination::{name_of, require_own_branch};
use super::error::explain_git;
use super::gates::{Candidate, Judge, Lane, require_commands};
use crate::config::Config;
use crate::control::{self, CleanOptions};
use crate::model::{
    Delivery, Error, Event, GateSpec, Id, MergedChange, Result, Task, TaskState, Tree,
};
use crate::services::Services;
use crate::store::{self, Scope, fans, news};
use crate::sys::Intent;
use crate::workspace::{MergedWork, Message};

/// How to revert.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RevertOptions {
    /// Revert whatever the gates say. This is recorded.
    pub no_gates: bool,
}

/// What a revert did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Reverted {
    /// The tasks whose work is out. They are cancelled, and can be retried.
    pub tasks: Vec<Id>,
    /// The branch that it was taken out of, as in [`Merged::into`](crate::Merged::into).
    pub from: String,
    /// The files that changed there. There are none if the user had undone the work already.
    pub files: Vec<String>,
    /// The other tasks that depend on one of them. Their own work stays as it is.
    pub dependents: Vec<Id>,
}

fn tree_of(task: &Task) -> Result<&Tree> {
    let tree = task.worker.as_ref().and_then(|it| it.tree.as_ref());
    tree.filter(|it| it.merged.is_some())
        .ok_or_else(|| Error::NotMerged(task.id.clone()))
}

/// What has been merged of the task, newest first.
fn changes_of(task: &Task) -> Result<Vec<MergedChange>> {
    let mut changes = Vec::from_iter(tree_of(task)?.delivery.merges.iter().rev().cloned());
    if let (true, Some(merged)) = (changes.is_empty(), MergedWork::in_repository(task)) {
        changes.push(MergedChange {
            start: merged.base.clone(),
            head: merged.head.clone(),
            at: task.attempt.ended.unwrap_or(SystemTime::UNIX_EPOCH),
        });
    }
    Ok(changes)
}

/// Reverts all that went into one branch, or none of it. There is a result for each branch.
pub(crate) async fn revert(
    services: &Services,
    tasks: Vec<Task>,
    options: &RevertOptions,
) -> Result<Vec<Reverted>> {
    let mut sorted = Vec::new();
    for task in tasks {
        let task = services
            .store
            .read(|view| fans::picked_or_self(view, task))?;
        if task.state().is_active() {
            return Err(task.refuse("revert"));
        }
        let tree = tree_of(&task)?;
        let place = (
            tree.worktree.checkout().git_dir().to_owned(),
            tree.branch_to_merge_into()?,
        );
        sorted.push((
            (place, changes_of(&task)?.first().map(|it| it.at), task.key),
            task,
        ));
    }
    sorted.sort_by(|a, b| b.0.cmp(&a.0));
    sorted.dedup_by_key(|it| it.1.key);
    let mut all = Vec::new();
    for group in sorted.chunk_by(|a, b| a.0.0 == b.0.0) {
        let tasks = Vec::from_iter(group.iter().map(|it| &it.1));
        let take_out = async |_| take_out(services, &tasks, options).await;
        all.push(control::while_idle(services, tasks[0].key, "revert", take_out).await?);
        // A retry is to start afresh, and the trash keeps whatever else a worktree holds.
        for task in tasks.iter().filter(|it| it.tree().is_some()) {
            control::clean_one(services, task.key, &CleanOptions::FORCE).await?;
        }
    }
    Ok(all)
}

/// `tasks` are in the order of their merges, newest first.
async fn take_out(
    services: &Services,
    tasks: &[&Task],
    options: &RevertOptions,
) -> Result<Reverted> {
    let checkout = tree_of(tasks[0])?.worktree.checkout();
    require_commits(checkout, tasks)?;
    let ids = Vec::from_iter(tasks.iter().map(|it| it.id.clone()));
    let (from, files, _intent) = loop {
        let lock = lock_checkout(&services.store, tasks[0], checkout).await?;
        tasks
            .iter()
            .try_for_each(|it| require_own_branch(it, None))?;
        checkout.recover()?;
        checkout.refresh(true, &drop)?;
        let (from, head) = (name_of(checkout)?, checkout.head()?);
        let commit = revert_commits(services, checkout, &head, tasks)?;
        let intent = Intent::Revert(ids.clone(), commit.clone()).note(&services.home)?;
        let apply = async {
            let Some(prepared) = lock.prepare(&commit, "Revert", MergeStyle::Commit)? else {
                return require_not_staged(checkout, tasks).map(|()| None);
            };
            if !checkout.is_shadow() && *prepared.onto() != head {
                return Err(st_worktree::Error::Moved.into());
            }
            let judges = if options.no_gates {
                Vec::new()
            } else {
                find_judges(services, checkout, tasks).await?
            };
            let judges = Vec::from_iter(judges.iter().map(Judge::plain));
            let judged = Judged::new(
                services,
                (checkout, prepared),
                &judges,
                Lane::of(tasks[0])?,
                &from,
            )
            .await?;
            Ok(judged.apply(&from)?.moved)
        };
        let applied = apply.await;
        tasks
            .iter()
            .try_for_each(|it| services.store.set_checking(it.key, None))?;
        match applied {
            Ok(moved) => break (from, moved.map(|it| it.files).unwrap_or_default(), intent),
            Err(Error::Git(st_worktree::Error::Moved)) => {}
            Err(Error::Git(error)) => return Err(explain_git(error, tasks[0], &from)),
            Err(Error::MergedResultFailed { why, evidence, .. }) => {
                return Err(Error::RevertFailed { ids, why, evidence });
            }
            Err(error) => return Err(error),
        }
    };
    let how = if options.no_gates {
        ", with --no-gates"
    } else {
        ""
    };
    let tasks = record(
        services,
        &ids,
        &format!("its work was taken out of {from}{how}"),
    )?;
    let dependents = services.store.read(|view| dependents_of(view, &tasks))?;
    let tasks = Vec::from_iter(tasks.into_iter().rev().map(|it| it.id));
    Ok(Reverted {
        tasks,
        from,
        files,
        dependents,
    })
}

fn require_commits(checkout: &Checkout, tasks: &[&Task]) -> Result<()> {
    for task in tasks {
        if changes_of(task)?
            .iter()
            .any(|it| checkout.tree_of(&it.head).is_err())
        {
            let why = if checkout.is_shadow() {
                "a folder without git keeps that only while it has a worktree"
            } else {
                "git no longer has the commits"
            };
            let why = format!("{why}; st worker diff {} shows what it changed", task.id);
            return Err(Error::unusable(
                &format!("the history of {}", task.id.name()),
                why,
            ));
        }
    }
    Ok(())
}

/// Work that `--squash` has staged is in no commit to take it out of.
fn require_not_staged(checkout: &Checkout, tasks: &[&Task]) -> Result<()> {
    for task in tasks {
        let staged = tree_of(task)?.result.as_ref().and_then(|it| it.staged());
        let mut files = if staged.is_some() {
            checkout.uncommitted()?
        } else {
            Vec::new()
        };
        files.retain(|file| staged.into_iter().flatten().any(|it| file == it));
        if !files.is_empty() {
            return Err(Error::InTheWay {
                id: task.id.clone(),
                files,
            });
        }
    }
    Ok(())
}

/// One commit for each task.
fn revert_commits(
    services: &Services,
    checkout: &Checkout,
    head: &CommitId,
    tasks: &[&Task],
) -> Result<CommitId> {
    tasks.iter().try_fold(head.clone(), |onto, task| {
        let changes = Vec::from_iter(changes_of(task)?.into_iter().map(|it| (it.start, it.head)));
        match checkout.revert_commit(&onto, &changes, &Message::of(services, task)?.of_revert()) {
            Err(st_worktree::Error::Conflict { files }) => Err(Error::RevertConflict {
                id: task.id.clone(),
                together: with_later_tasks(services, checkout, tasks, task, &files)?,
                files,
            }),
            commit => Ok(commit?),
        }
    })
}

/// `tasks`, and those that changed one of `files` after `task`. It is empty if none did.
fn with_later_tasks(
    services: &Services,
    checkout: &Checkout,
    tasks: &[&Task],
    task: &Task,
    files: &[std::path::PathBuf],
) -> Result<Box<[Id]>> {
    let since = changes_of(task)?.last().map(|it| it.at);
    let touches = |it: &MergedChange| {
        let changed =
            || checkout.changed(&checkout.tree_of(&it.start)?, &checkout.tree_of(&it.head)?);
        Some(it.at) > since
            && changed().is_ok_and(|changed| changed.iter().any(|it| files.contains(it)))
    };
    let mut later = services
        .store
        .read(|view| store::tasks(view, Scope::All, Some(task.id.run()), &TaskState::ALL))?;
    later.retain(|it| {
        tasks.iter().all(|named| named.key != it.key)
            && changes_of(it).is_ok_and(|it| it.iter().any(touches))
    });
    let named = tasks.iter().copied().filter(|_| !later.is_empty());
    Ok(named.chain(&later).map(|it| it.id.clone()).collect())
}

/// Stand-ins for the tasks, with the commands that have to pass without their work: the project's, and those of
/// their own that passed before it. The others ask for the very thing that is being taken out.
async fn find_judges(
    services: &Services,
    checkout: &Checkout,
    tasks: &[&Task],
) -> Result<Vec<Task>> {
    let (mut judges, mut known) = (Vec::new(), BTreeSet::new());
    for task in tasks {
        let with = |gates| {
            let mut judge = (*task).clone().into_judge();
            (judge.spec.gates, judge.spec.checks.must_pass) = (gates, Vec::new());
            judge
        };
        let (defaults, own): (Vec<_>, Vec<_>) = task
            .spec
            .gates
            .iter()
            .cloned()
            .partition(|it| matches!(it, GateSpec::Default(_)));
        let mut gates = match Config::load(&task.spec.top, &services.config_file)?.gates {
            now if now.is_empty() => defaults,
            now => now.into_iter().map(GateSpec::Default).collect(),
        };
        let Some(start) = changes_of(task)?.pop().map(|it| it.start) else {
            continue;
        };
        let (tree, lane) = (checkout.tree_of(&start)?, Lane::of(tasks[0])?);
        let before = Candidate {
            checkout,
            onto: &start,
            commit: &start,
            tree: &tree,
            into: "its start",
        };
        let mut passed = Vec::new();
        for gate in own {
            let name = format!("{:?}", (&task.spec.dir, &passed, &gate));
            let trial = with([&passed[..], std::slice::from_ref(&gate)].concat());
            // Gates of other kinds pass this without running, as they do on the result.
            if known.contains(&name)
                || require_commands(services, &[Judge::plain(&trial)], before, lane)
                    .await
                    .is_ok()
            {
                known.insert(name);
                passed.push(gate);
            }
        }
        gates.append(&mut passed);
        judges.push(with(gates));
    }
    Ok(judges)
}

/// Forgets that the tasks were merged, and cancels them. It gives them as the plan has them: a fan for its pick.
fn record(services: &Services, ids: &[Id], line: &str) -> Result<Vec<Task>> {
    services.store.write(|change| {
        let mut planned = Vec::new();
        for id in ids {
            let Some(mut task) = store::load_id(change, id)?.filter(Task::has_merged_work) else {
                continue;
            };
            let tree = task.tree_mut()?;
            (tree.merged, tree.result, tree.delivery) = (None, None, Delivery::default());
            task.worker_mut()?.merge_into = None;
            task.set_pick(None);
            let fan = fans::parent(change, &task)?;
            let mut both = Vec::from_iter([task].into_iter().chain(fan));
            for task in &mut both {
                news::add(change, task, line.to_owned())?;
                if task.state() == TaskState::Done {
                    store::apply(change, task, Event::Revert, "revert")?;
                }
                store::save(change, task)?;
            }
            planned.extend(both.pop());
        }
        Ok(planned)
    })
}

/// Finishes a revert whose process was killed after the branch had moved to `commit`.
pub(crate) fn record_if_reverted(services: &Services, ids: &[Id], commit: &CommitId) -> Result<()> {
    let first = ids
        .first()
        .map(|id| services.store.find_task(id))
        .transpose()?
        .flatten();
    let Some(tree) = first.as_ref().and_then(|it| tree_of(it).ok()) else {
        return Ok(());
    };
    let checkout = tree.worktree.checkout();
    checkout.recover()?;
    if checkout.contains(&tree.tip_to_merge_into()?, commit)? {
        record(
            services,
            ids,
            "its revert was cut short, and has been finished",
        )?;
    }
    Ok(())
}

fn dependents_of(view: &View<'_>, tasks: &[Task]) -> Result<Vec<Id>> {
    let mut open = Vec::<SubjectId>::from_iter(tasks.iter().map(|it| it.key));
    let (mut seen, mut found) = (BTreeSet::from_iter(open.clone()), Vec::new());
    while let Some(key) = open.pop() {
        for dependent in view.dependents(key)? {
            if store::is_planned(&dependent) && seen.insert(dependent.id) {
                open.push(dependent.id);
                found.push((dependent.id, store::id_of(&dependent)?));
            }
        }
    }
    found.sort_by_key(|it| it.0);
    Ok(found.into_iter().map(|it| it.1).collect())
}
