//! Picking one of a fan's workers. A pick is recorded once its merge is through, or is in its
//! supervisor's hands. The fan's own supervisor then removes the others, so a crash leaves none behind.

use serde::Serialize;
use st_gates::Stage;
use st_graph::Change;
use st_worktree::TreeId;

use super::best::best;
use super::{Pick, follow, members};
use crate::error::{Error, Result};
use crate::intent::{Intent, Noted};
use crate::lease::Lease;
use crate::machine::{Event, TaskState};
use crate::merge::{MergeOptions, Merged, awaits_merge, is_accepted, require_seen, try_out};
use crate::name::Id;
use crate::project::Project;
use crate::task::{Target, Task};
use crate::text::Text;
use crate::watch::{Watch, off_thread};
use crate::{news, store};

/// How to pick.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PickOptions {
    /// Commit what the worker left uncommitted first.
    pub commit: bool,
    /// Leave the other workers as they are.
    pub keep: bool,
    /// Wait for all, then take the smallest change that passed every gate.
    pub best: bool,
    /// Take it whatever its gates say. This is recorded.
    pub no_gates: bool,
    /// Take it only if its files are still this [`Review::tree`](crate::Review::tree).
    pub tree: Option<TreeId>,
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
}

impl Project {
    /// Merges one of a fan's workers, and removes the others. If it cannot be merged, nothing is
    /// removed.
    pub fn pick(&self, worker: &str, options: &PickOptions) -> Result<Picked> {
        self.coordinator_only()?;
        let fan = self.fan_of(worker)?;
        let (member, why) = match options.best {
            true => best(&fan, self.block_on(None, self.settled(&fan))?)
                .map(|(it, why)| (it, Some(why)))?,
            false => (self.resolve_worker(worker)?, None),
        };
        let turn = self.block_on(None, self.turn_to_pick(&fan, Some(&member)))?;
        let mut others = self.store.read(|view| members(view, &fan))?;
        others.retain(|it| it.key != member.key && (it.tree().is_some() || it.state().is_active()));
        let member = self.store.task(member.key)?;
        let pick = Pick {
            clear: !options.keep,
        };
        let intent = self.intend_pick(&member, pick)?;
        let (merge, target) = self.take(&member, options).map_err(as_a_pick)?;
        self.store.update(fan.key, |fan, change| {
            let mut member = store::load_key(change, member.key)?;
            if let Some(target) = target {
                hand_over(change, &mut member, Some(target))?;
            }
            mark(change, fan, member, pick, why.as_deref())
        })?;
        drop((intent, turn));
        self.wake_with_members(fan.key)?;

        // People may take days, so this ends when they have been asked.
        let is_asked =
            |it: &Task| it.is_parked() || it.life().is_some_and(|life| life.needs.is_some());
        let is_through = |it: &Task| match it.state() {
            TaskState::Done => it.pick().is_none_or(|pick| !pick.clear),
            state => state != TaskState::Verifying || is_asked(it),
        };
        let member = self.block_on(None, async {
            let mut watch = Watch::new(self)?;
            loop {
                match self.store.task(member.key)? {
                    member if is_through(&member) => return Ok(member),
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
            let has_tree = self.store.task(other.key)?.tree().is_some();
            if has_tree { &mut kept } else { &mut removed }.push(other.id);
        }
        Ok(Picked {
            id: member.id,
            why,
            merge,
            removed,
            kept,
        })
    }

    /// Merges the member. If a person has to be asked first, it gives the branch to merge into instead.
    fn take(
        &self,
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
        self.refresh(member)?;
        let (checkout, work) = (tree.worktree.checkout(), tree.work()?);
        (options.tree.iter()).try_for_each(|seen| require_seen(member, &work, seen))?;
        let unreviewed = !options.no_gates && self.is_unreviewed(member)?;
        if unreviewed && !options.commit && !work.uncommitted.is_empty() {
            return Err(Error::PickUncommitted {
                id: member.id.clone(),
                files: work.uncommitted,
            });
        }
        // A conflict is to leave the worktree as it is, so look for one before committing there.
        if unreviewed || (options.commit && !work.uncommitted.is_empty()) {
            try_out(member, &work)?;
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
            tree: options.tree.clone(),
            ..MergeOptions::default()
        };
        let merged = self.merge_alone(member.clone(), &how)?;
        if self.store.task(member.key)?.state() != TaskState::Done && options.no_gates {
            let reason = Text::new("picked with --no-gates", "the reason")?;
            self.accept_task(&member.id.to_string(), &reason)?;
        }
        Ok((Some(merged), None))
    }

    /// Whether a human gate has yet to pass the work of a member that passed all the others.
    fn is_unreviewed(&self, member: &Task) -> Result<bool> {
        let gates = crate::gates::of(&member.spec)?;
        if gates.iter().all(|gate| gate.stage() != Stage::Person) {
            return Ok(false);
        }
        let work = member.require_tree()?.work()?;
        let open = self.open_gates(member, Some(&work.tree))?;
        Ok(!is_accepted(member, &work) && open.iter().any(|gate| gate.stage() == Stage::Person))
    }

    /// `worker merge` for a member. The first that is merged having passed is the fan's pick.
    pub(crate) fn merge_member(&self, member: Task, options: &MergeOptions) -> Result<Merged> {
        let fan = self.fan_of(&member.id.to_string())?;
        let _turn = self.block_on(None, self.turn_to_pick(&fan, Some(&member)))?;
        let (member, pick) = (self.store.task(member.key)?, Pick { clear: false });
        if member.state() == TaskState::Done && !options.no_gates && self.is_unreviewed(&member)? {
            return Err(Error::NotReviewed(member.id));
        }
        let _intent = self.intend_pick(&member, pick)?;
        let merged = self.merge_alone(member.clone(), options)?;
        self.record_pick(&member, pick).map(|()| merged)
    }

    fn intend_pick(&self, member: &Task, pick: Pick) -> Result<Noted> {
        let (id, merged) = (member.id.clone(), member.require_tree()?.merged.clone());
        Intent::Pick { id, pick, merged }.note(&self.home)
    }

    /// Makes a member that has passed and been merged the fan's pick, unless that has one.
    pub(crate) fn record_pick(&self, member: &Task, pick: Pick) -> Result<()> {
        let fan = self.fan_of(&member.id.to_string())?;
        self.store.update(fan.key, |fan, change| {
            let member = store::load_key(change, member.key)?;
            match member.state() == TaskState::Done
                && !members(change, fan)?.iter().any(Task::is_picked)
            {
                true => mark(change, fan, member, pick, None),
                false => Ok(()),
            }
        })?;
        self.wake(fan.key)
    }

    /// Picks for a fan that does so by itself. With none to take, the choice goes to a person.
    pub(crate) async fn pick_unattended(&self, fan: &Task) -> Result<()> {
        let _turn = self.turn_to_pick(fan, None).await?;
        let seen = self.store.read(|view| members(view, fan))?;
        let outline = |all: &[Task]| Vec::from_iter(all.iter().map(super::Standing::of));
        let (before, choice) = (outline(&seen), best(fan, seen));
        self.store.update(fan.key, |fan, change| {
            let now = members(change, fan)?;
            if outline(&now) != before || !is_undecided(fan, &now) {
                return Ok(());
            }
            let Ok((member, why)) = choice else {
                fan.worker_mut()?.picks = false;
                return follow(change, fan, false);
            };
            let mut member = store::load_key(change, member.key)?;
            hand_over(change, &mut member, fan.worker()?.merge_into.clone())?;
            mark(change, fan, member, Pick { clear: true }, Some(&why))
        })?;
        self.wake_with_members(fan.key)
    }

    /// The sole right to pick in this fan. It is refused to `member` while another's pick is under way.
    async fn turn_to_pick(&self, fan: &Task, member: Option<&Task>) -> Result<Lease> {
        let lock = self.home.pick_lock(fan.key);
        let turn = off_thread(move || Lease::take(&lock)).await?;
        let is_rival = |other: &Task| {
            member.is_some_and(|it| it.key != other.key)
                && other
                    .pick()
                    .is_some_and(|pick| pick.clear || other.state().is_active())
        };
        match self
            .store
            .read(|view| members(view, fan))?
            .into_iter()
            .find(is_rival)
        {
            Some(rival) => Err(Error::AlreadyPicked(rival.id)),
            None => Ok(turn),
        }
    }

    /// The fan's members, once none of them is at work.
    async fn settled(&self, fan: &Task) -> Result<Vec<Task>> {
        let members = self.store.read(|view| members(view, fan))?;
        let keys = Vec::from_iter(members.iter().map(|member| member.key));
        self.until_none_is_active(&keys).await
    }
}

/// Whether it is for the fan itself to pick now.
pub(crate) fn is_undecided(fan: &Task, members: &[Task]) -> bool {
    fan.state() == TaskState::Verifying
        && fan.worker.as_ref().is_some_and(|worker| worker.picks)
        && !members
            .iter()
            .any(|it| it.is_picked() || it.state().is_active())
}

/// Has a member that passed go on to its human gates and, with a `target`, to its merge.
fn hand_over(change: &Change<'_>, member: &mut Task, target: Option<Target>) -> Result<()> {
    member.worker_mut()?.merge_into = target;
    store::apply(change, member, Event::Merge, "pick")
}

fn mark(
    change: &Change<'_>,
    fan: &mut Task,
    mut member: Task,
    pick: Pick,
    why: Option<&str>,
) -> Result<()> {
    for mut other in members(change, fan)?.into_iter().filter(Task::is_picked) {
        other.set_pick(None);
        store::save(change, &other)?;
    }
    member.set_pick(Some(pick));
    store::save(change, &member)?;
    let why = why
        .map(|why| format!(", because {}", why.replace('\n', "; ")))
        .unwrap_or_default();
    news::tell(change, fan, format!("picked {}{why}", member.id.name()))?;
    follow(change, fan, true)
}

/// Has a fan that began without `--merge` pick by itself and, with a `target`, merge its pick.
pub(crate) fn pick_from_now_on(
    change: &Change<'_>,
    fan: &mut Task,
    target: Option<&Target>,
) -> Result<()> {
    let picked = members(change, fan)?.into_iter().find(Task::is_picked);
    if let (Some(mut picked), Some(target)) = (picked, target) {
        if picked.state().is_active() {
            picked.worker_mut()?.merge_into = Some(target.clone());
        } else if fan.state() == TaskState::Done && awaits_merge(&picked) {
            hand_over(change, &mut picked, Some(target.clone()))?;
        }
        store::save(change, &picked)?;
        follow(change, fan, picked.state().is_active())?;
    }
    if fan.state().is_active() {
        let worker = fan.worker_mut()?;
        (worker.picks, worker.merge_into) = (true, target.cloned());
        follow(change, fan, false)?;
    }
    store::save(change, fan)
}

/// A merge's advice would lead to a pick that leaves the others.
fn as_a_pick(error: Error) -> Error {
    match error {
        Error::OnlyUncommitted { id, files } | Error::JudgedWhole { id, files } => {
            Error::PickUncommitted { id, files }
        }
        error => error,
    }
}
