//! Picking one of a fan's workers. A pick is recorded once it is merged, or its merge has been left
//! to its supervisor. The fan's own supervisor then removes the others, so a crash leaves none
//! behind.

use std::time::{Duration, SystemTime};

use serde::Serialize;
use st_gates::Stage;
use st_graph::Change;
use st_worktree::TreeId;

use super::best::best;
use super::judge::{self, Jury};
use crate::control::{self, Watch};
use crate::merge::{self, MergeOptions, Merged};
use crate::model::{
    Error, Event, Id, MemberStatus, Pick, Proof, Result, Score, Target, Task, TaskKind, TaskState,
    Text,
};
use crate::services::Services;
use crate::store::{self, Store, fans, news, runs};
use crate::sys::{FileLock, Home, Intent, IntentGuard, off_thread};
use crate::verify;

/// How to pick.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PickOptions {
    /// Commit what the worker left uncommitted first.
    pub commit: bool,
    /// Leave the other workers as they are.
    pub keep: bool,
    /// Wait for all, then take the best of those that passed every gate: by proof, score and size.
    pub best: bool,
    /// A command that prints a number for each worker, in place of the task's own. It implies `best`.
    pub score: Option<String>,
    /// The higher score wins, not the lower.
    pub score_higher: bool,
    /// A model that chooses among those that passed. It implies `best`.
    pub judge: Option<String>,
    /// The tokens that the model may use. The default is 100,000.
    pub judge_budget: Option<u64>,
    /// The time that it may take. The default is five minutes.
    pub judge_time_limit: Option<Duration>,
    /// As [`MergeOptions::fresh_gates`].
    pub fresh_gates: bool,
    /// Take it whatever its gates say. This is recorded.
    pub no_gates: bool,
    /// Take it only if its files are still this [`Review::tree`](crate::Review::tree).
    pub tree: Option<TreeId>,
    /// As [`MergeOptions::fingerprint`].
    pub fingerprint: Option<String>,
}

/// What a pick did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Picked {
    /// The worker that was picked.
    pub id: Id,
    /// Why it is the best, if that was asked for, with a line on each of the others.
    pub why: Option<String>,
    /// `None` while it waits for a person's approval, after which it is merged.
    pub merge: Option<Merged>,
    /// The workers whose worktrees went to the trash.
    pub removed: Vec<Id>,
    /// The other workers that still have one.
    pub kept: Vec<Id>,
    /// The other workers whose work was merged before, and is still there.
    pub also_merged: Vec<Id>,
}

/// Merges a member, and removes the others. `why` says what makes it the best.
pub(crate) fn pick(
    services: &Services,
    member: Task,
    why: Option<String>,
    options: &PickOptions,
) -> Result<Picked> {
    let fan = fan_of(&services.store, member.clone())?;
    let lock = services.block_on(None, lock_for_pick(services, &fan, Some(&member)))?;
    require_in_time(&services.store, &member)?;
    let mut others = services.store.read(|view| fans::members(view, &fan))?;
    let merged_before = others
        .iter()
        .filter(|it| it.key != member.key && it.has_merged_work());
    let also_merged = merged_before.map(|it| it.id.clone()).collect();
    others.retain(|it| it.key != member.key && (it.tree().is_some() || it.state().is_active()));
    let member = services.store.task(member.key)?;
    let pick = Pick {
        clear: !options.keep,
    };
    let intent = intend_pick(&services.home, &member, pick)?;
    let (merge, target) = merge_or_defer(services, &member, options).map_err(reword_for_pick)?;
    services.store.update(fan.key, |fan, change| {
        let mut member = store::load_key(change, member.key)?;
        if let Some(target) = target {
            member.spec.checks.fresh |= options.fresh_gates;
            continue_after_pick(change, &mut member, Some(target))?;
        }
        mark_picked(change, fan, member, pick, why.as_deref())
    })?;
    drop((intent, lock));
    control::wake_with_members(services, fan.key)?;

    // A review may take days, so stop waiting once the reviewer has been asked.
    let is_settled = |it: &Task| match it.state() {
        TaskState::Done => it.pick().is_none_or(|pick| !pick.clear),
        state => state != TaskState::Verifying || it.is_held_up(),
    };
    let member = services.block_on(None, async {
        let mut watch = Watch::new(services)?;
        loop {
            match services.store.task(member.key)? {
                member if is_settled(&member) => return Ok(member),
                _ => watch.changed([fan.key]).await?,
            }
        }
    })?;
    if !member.is_picked() {
        return Err(Error::NotPassed {
            state: member.state(),
            id: member.id,
        });
    }
    let (mut removed, mut kept) = (Vec::new(), Vec::new());
    for other in others {
        let has_tree = services.store.task(other.key)?.tree().is_some();
        if has_tree { &mut kept } else { &mut removed }.push(other.id);
    }
    Ok(Picked {
        id: member.id,
        why,
        merge,
        removed,
        kept,
        also_merged,
    })
}

/// Refuses once a mission's time limit has ended the member's fan, or is about to.
fn require_in_time(store: &Store, member: &Task) -> Result<()> {
    let mission = store.read(|view| runs::mission_of(view, member.id.run()))?;
    let is_late = match (mission, fan_of(store, member.clone())?.state()) {
        (Some(mission), TaskState::Cancelled) => mission.timed_out,
        (Some(mission), TaskState::Running | TaskState::Verifying) => {
            mission.deadline.is_some_and(|it| it <= SystemTime::now())
        }
        _ => false,
    };
    if is_late {
        return Err(Error::PickedTooLate(member.id.clone()));
    }
    Ok(())
}

/// Merges the member. If a person has to be asked first, it gives the branch to merge into instead.
fn merge_or_defer(
    services: &Services,
    member: &Task,
    options: &PickOptions,
) -> Result<(Option<Merged>, Option<Target>)> {
    let tree = member.require_tree()?;
    if member.state() != TaskState::Done && !options.no_gates {
        return Err(Error::NotPassed {
            id: member.id.clone(),
            state: member.state(),
        });
    }
    services.executor(member).fetch_work()?;
    let (checkout, work) = (tree.worktree.checkout(), tree.work()?);
    (options.tree.iter()).try_for_each(|seen| merge::require_seen(member, &work, seen))?;
    let unreviewed = !options.no_gates && is_unreviewed(services, member)?;
    if unreviewed && !options.commit && !work.uncommitted.is_empty() {
        return Err(Error::PickUncommitted {
            id: member.id.clone(),
            files: work.uncommitted,
        });
    }
    // A conflict must leave the worktree unchanged, so look for one before committing there.
    if unreviewed || (options.commit && !work.uncommitted.is_empty()) {
        merge::require_no_conflict(member, &work)?;
    }
    if unreviewed {
        return Ok((
            None,
            Some(Target {
                branch: checkout.branch()?,
            }),
        ));
    }
    let how = MergeOptions {
        commit: options.commit,
        no_gates: options.no_gates,
        fresh_gates: options.fresh_gates,
        tree: options.tree.clone(),
        fingerprint: options.fingerprint.clone(),
        ..MergeOptions::default()
    };
    let merged = merge::merge_task(services, member.clone(), &how)?;
    if services.store.task(member.key)?.state() != TaskState::Done && options.no_gates {
        let reason = Text::new("picked with --no-gates", "the reason")?;
        control::accept(services, services.store.task(member.key)?, &reason)?;
    }
    Ok((Some(merged), None))
}

/// Whether a human gate has yet to pass the work of a member that passed all the others.
fn is_unreviewed(services: &Services, member: &Task) -> Result<bool> {
    let gates = services.gates_of(&member.spec)?;
    if !member.attempt.removed_tests.is_empty()
        && !member.is_picked()
        && member.proof() != Some(Proof::Accepted)
    {
        return Ok(true);
    } else if gates.iter().all(|gate| gate.stage() != Stage::Person) {
        return Ok(false);
    }
    let work = member.require_tree()?.work()?;
    let open = verify::open_gates(services, member, Some(&work.tree))?;
    Ok(!member.is_accepted_at(&work.tree) && open.iter().any(|gate| gate.stage() == Stage::Person))
}

/// `worker merge` for a member. The first that is merged having passed is the fan's pick.
pub(crate) fn merge_member(
    services: &Services,
    member: Task,
    options: &MergeOptions,
) -> Result<Merged> {
    let fan = fan_of(&services.store, member.clone())?;
    let _lock = services.block_on(None, lock_for_pick(services, &fan, Some(&member)))?;
    let (member, pick) = (services.store.task(member.key)?, Pick { clear: false });
    if member.state() == TaskState::Done && !options.no_gates && is_unreviewed(services, &member)? {
        return Err(Error::NotReviewed(member.id));
    }
    let _intent = intend_pick(&services.home, &member, pick)?;
    let merged = merge::merge_task(services, member.clone(), options)?;
    record_pick(services, &member, pick).map(|()| merged)
}

fn intend_pick(home: &Home, member: &Task, pick: Pick) -> Result<IntentGuard> {
    let (id, merged) = (member.id.clone(), member.require_tree()?.merged.clone());
    Intent::Pick { id, pick, merged }.note(home)
}

/// Makes a member that has passed and been merged the fan's pick, unless the fan has a pick
/// already.
pub(crate) fn record_pick(services: &Services, member: &Task, pick: Pick) -> Result<()> {
    let fan = fan_of(&services.store, member.clone())?;
    services.store.update(fan.key, |fan, change| {
        let member = store::load_key(change, member.key)?;
        if member.state() == TaskState::Done
            && !fans::members(change, fan)?.iter().any(Task::is_picked)
        {
            mark_picked(change, fan, member, pick, None)
        } else {
            Ok(())
        }
    })?;
    control::wake(services, fan.key)
}

/// Picks the best member automatically. If none qualifies, the choice is left to a person.
pub(super) async fn pick_unattended(services: &Services, fan: &Task) -> Result<()> {
    let _lock = lock_for_pick(services, fan, None).await?;
    let seen = services.store.read(|view| fans::members(view, fan))?;
    let outline = |all: &[Task]| Vec::from_iter(all.iter().map(MemberStatus::of));
    let before = outline(&seen);
    let choice = best(services, fan, seen, fan.spec.score.as_ref(), None).await;
    services.store.update(fan.key, |fan, change| {
        let now = fans::members(change, fan)?;
        if outline(&now) != before || !should_pick_now(fan, &now) {
            return Ok(());
        }
        let (member, why) = match choice {
            Ok(choice) => choice,
            Err(error) => {
                news::add(change, fan, format!("could not pick by itself: {error}"))?;
                fan.worker_mut()?.picks = false;
                return fans::follow(change, fan, false);
            }
        };
        let mut member = store::load_key(change, member.key)?;
        continue_after_pick(change, &mut member, fan.worker()?.merge_into.clone())?;
        mark_picked(change, fan, member, Pick { clear: true }, Some(&why))
    })?;
    control::wake_with_members(services, fan.key)
}

/// Takes the fan's pick lock. Fails if a member other than `member` is still being picked.
async fn lock_for_pick(services: &Services, fan: &Task, member: Option<&Task>) -> Result<FileLock> {
    let path = services.home.pick_lock(fan.key);
    let lock = off_thread(move || FileLock::take(&path)).await?;
    let is_other_pick = |other: &Task| {
        member.is_some_and(|it| it.key != other.key)
            && other
                .pick()
                .is_some_and(|pick| pick.clear || other.state().is_active())
    };
    match services
        .store
        .read(|view| fans::members(view, fan))?
        .into_iter()
        .find(is_other_pick)
    {
        Some(picked) => Err(Error::AlreadyPicked(picked.id)),
        None => Ok(lock),
    }
}

/// Whether the fan picks automatically, all its members have ended, and none is picked yet.
pub(super) fn should_pick_now(fan: &Task, members: &[Task]) -> bool {
    fan.state() == TaskState::Verifying
        && fan.worker.as_ref().is_some_and(|worker| worker.picks)
        && !members
            .iter()
            .any(|it| it.is_picked() || it.state().is_active())
}

/// Sends a member that passed on to its human gates and, with a `target`, to its merge.
fn continue_after_pick(
    change: &Change<'_>,
    member: &mut Task,
    target: Option<Target>,
) -> Result<()> {
    member.worker_mut()?.merge_into = target;
    store::apply(change, member, Event::Merge, "pick")
}

fn mark_picked(
    change: &Change<'_>,
    fan: &mut Task,
    mut member: Task,
    pick: Pick,
    why: Option<&str>,
) -> Result<()> {
    for mut other in fans::members(change, fan)?
        .into_iter()
        .filter(Task::is_picked)
    {
        other.set_pick(None);
        store::save(change, &other)?;
    }
    member.set_pick(Some(pick));
    store::save(change, &member)?;
    let why = why
        .map(|why| format!(", because {}", why.replace('\n', "; ")))
        .unwrap_or_default();
    news::add(change, fan, format!("picked {}{why}", member.id.name()))?;
    fans::follow(change, fan, true)
}

/// Makes a fan that began without `--merge` pick automatically and, with a `target`, merge its
/// pick.
pub(crate) fn pick_from_now_on(
    change: &Change<'_>,
    fan: &mut Task,
    target: Option<&Target>,
) -> Result<()> {
    let picked = fans::members(change, fan)?
        .into_iter()
        .find(Task::is_picked);
    if let (Some(mut picked), Some(target)) = (picked, target) {
        if picked.state().is_active() {
            picked.worker_mut()?.merge_into = Some(target.clone());
        } else if fan.state() == TaskState::Done && picked.awaits_merge() {
            continue_after_pick(change, &mut picked, Some(target.clone()))?;
        }
        store::save(change, &picked)?;
        fans::follow(change, fan, picked.state().is_active())?;
    }
    if fan.state().is_active() {
        let worker = fan.worker_mut()?;
        (worker.picks, worker.merge_into) = (true, target.cloned());
        fans::follow(change, fan, false)?;
    }
    store::save(change, fan)
}

/// Rewords a merge's error for a pick. Its own hint names `worker merge`, which would not remove
/// the other members.
fn reword_for_pick(error: Error) -> Error {
    match error {
        Error::OnlyUncommitted { id, files } | Error::JudgedWhole { id, files } => {
            Error::PickUncommitted { id, files }
        }
        error => error,
    }
}

/// The fan that a task is, or is a member of.
pub(crate) fn fan_of(store: &Store, task: Task) -> Result<Task> {
    let fan = store
        .read(|view| fans::parent(view, &task))?
        .unwrap_or(task);
    match fan.spec.kind() {
        TaskKind::Fan(_) => fan.worker().map(drop).map(|()| fan),
        TaskKind::Agent | TaskKind::Agentless | TaskKind::FanMember | TaskKind::Loop => {
            Err(Error::NotAFan(fan.id))
        }
    }
}

/// Of these tasks, the fan that was started last.
pub(crate) fn newest_fan(tasks: Vec<Task>) -> Result<Task> {
    let fans = tasks.into_iter().filter(Task::has_fanned_out);
    fans.max_by_key(|fan| fan.attempt.started)
        .ok_or(Error::NoFan)
}

/// Waits until none of the fan's members is at work, and gives the best with the reason.
pub(crate) async fn await_best(
    services: &Services,
    fan: &Task,
    options: &PickOptions,
) -> Result<(Task, String)> {
    let command = options
        .score
        .as_ref()
        .or(fan.spec.score.as_ref().map(|it| &it.command));
    let is_higher_by_task =
        options.score.is_none() && fan.spec.score.as_ref().is_some_and(|it| it.higher_wins);
    let score = command.map(|command| Score {
        command: command.clone(),
        higher_wins: options.score_higher || is_higher_by_task,
    });
    let jury = options.judge.as_deref().map(|model| Jury {
        model,
        token_budget: options.judge_budget.unwrap_or(judge::TOKEN_BUDGET),
        time_limit: options.judge_time_limit.unwrap_or(judge::TIME_LIMIT),
    });
    let members = services.store.read(|view| fans::members(view, fan))?;
    let keys = Vec::from_iter(members.iter().map(|member| member.key));
    let members = control::until_none_is_active(services, &keys).await?;
    best(services, fan, members, score.as_ref(), jury.as_ref()).await
}
