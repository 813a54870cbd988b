//! The merge queue. It has no process of its own: the supervisor of the oldest entry that is free claims all that
//! are, and leads that batch until it is merged or the culprit is found. Its own task is then merged or the culprit,
//! so no supervisor stays on for others.

mod lead;
mod line;

use std::time::{Duration, Instant};

use st_graph::SubjectId;

pub use self::line::QueuedMerge;
pub(crate) use self::line::queued_merges;
use self::line::{Claim, Entry, Line, LineFile, Verdict};
use super::batch::kind_of;
use super::commit::Audited;
use super::error::MergeError;
use crate::control::Watch;
use crate::model::{Error, Result, Target, Task, TaskState};
use crate::services::Services;
use crate::store::{self, Run, order};
use crate::sys::after;

/// One batch is tested, and the next on top of it. With more, each task would soon be a batch of its own.
const MOST_BATCHES: usize = 2;
/// A batch waits for tasks whose gates are running, for this part of the time that its first one's took.
const WAITING_SHARE: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// For a run whose `-j` is not on record.
const JOBS: usize = 4;

/// A task's place in the queue, which it leaves when this is dropped.
struct Place<'a> {
    services: &'a Services,
    file: LineFile<'a>,
    watch: Watch<'a>,
    part: Audited<'a>,
    target: &'a Target,
    entry: Entry,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        // Whoever waits for an entry that stays finds its task moved on, and removes it.
        let _ = self.file.update(|line| line.remove(self.entry.key));
    }
}

/// Merges the work, together with whatever else is ready. Its gates have just taken `gate_time`.
pub(crate) async fn merge_in_turn(
    services: &Services,
    part: Audited<'_>,
    target: &Target,
    gate_time: Duration,
) -> Result<(), MergeError> {
    let checkout = part.checkout()?;
    let merge = async {
        let mut place = Place::join(services, part, target)?;
        let is_forward = checkout.contains(&place.entry.head, &checkout.head()?)?;
        // A fast-forward has passed already.
        let patience = (!is_forward).then(|| (gate_time / WAITING_SHARE).min(LONGEST_WAIT));
        place
            .wait_or_lead(Instant::now() + patience.unwrap_or_default())
            .await
    };
    merge.await.map_err(|error| MergeError::at(checkout, error))
}

impl<'a> Place<'a> {
    fn join(services: &'a Services, part: Audited<'a>, target: &'a Target) -> Result<Self> {
        let task = part.task();
        let sources = services
            .store
            .read(|view| order::sources_at_work(view, task))?;
        let place = Self {
            services,
            file: LineFile::of(services, part.checkout()?),
            watch: Watch::new(services)?,
            entry: Entry {
                key: task.key,
                id: task.id.clone(),
                kind: kind_of(task)?,
                branch: task.require_tree()?.branch_to_merge_into()?,
                head: part.work().head.clone(),
                tree: part.work().tree.clone(),
                sources,
                behind: None,
                verdict: None,
            },
            part,
            target,
        };
        place.enter()?;
        Ok(place)
    }

    /// In place of what a killed supervisor has left.
    fn enter(&self) -> Result<()> {
        self.file.update(|line| {
            line.remove(self.entry.key);
            line.entries.push(self.entry.clone());
        })
    }

    async fn wait_or_lead(&mut self, gathers_until: Instant) -> Result<()> {
        let mut is_shown = false;
        loop {
            let line = self.file.read();
            match line.entry(self.entry.key).map(|it| it.verdict.clone()) {
                None => self.enter()?,
                Some(Some(Verdict::Merged)) => return Ok(()),
                Some(Some(Verdict::Failed {
                    branch,
                    why,
                    evidence,
                })) => {
                    let id = self.entry.id.clone();
                    return Err(Error::MergedResultFailed {
                        id,
                        branch,
                        why,
                        evidence,
                    });
                }
                Some(None) => {}
            }
            let left = gathers_until.saturating_duration_since(Instant::now());
            let gathers = !left.is_zero() && self.slots(&line)?.expected > 0;
            if !gathers && let Some(members) = self.claim(&line)? {
                let led = Box::pin(self.lead(members)).await;
                self.file.update(|line| line.release(self.entry.key))?;
                if led? {
                    return Ok(());
                }
                continue;
            }
            if !std::mem::replace(&mut is_shown, true) {
                let what = Some("its turn to merge".to_owned());
                self.services.store.set_checking(self.entry.key, what)?;
            }
            tokio::select! {
                changed = self.changed(&line) => changed?,
                () = after(gathers.then_some(left)) => {}
            }
        }
    }

    /// Claims a batch if it is this task's turn, and gives its other members.
    fn claim(&self, seen: &Line) -> Result<Option<Vec<Entry>>> {
        let own = &self.entry;
        let members_in = |line: &Line| {
            let ahead = Vec::from_iter(line.ahead_of(own));
            let mut free = line.free_beside(own);
            let has_room = ahead.len() < MOST_BATCHES && ahead.iter().all(|it| it.tip.is_some());
            let is_next = has_room && free.next().is_some_and(|it| it.key == own.key);
            is_next.then(|| Vec::from_iter(free.filter(|it| it.kind == own.kind).cloned()))
        };
        let is_on_top = seen.ahead_of(own).next().is_some();
        if members_in(seen).is_none()
            || (is_on_top && self.slots(seen)?.spare == 0)
            || self.awaits_source(seen)?
        {
            return Ok(None);
        }
        self.file.update(|line| {
            let others = members_in(line)?;
            line.claims.push(Claim {
                members: [own].into_iter().chain(&others).map(|it| it.key).collect(),
                branch: own.branch.clone(),
                tip: None,
            });
            Some(others)
        })
    }

    /// Whether a task that this one is built on is on its way to the queue. Going first would merge that work
    /// without its gates.
    fn awaits_source(&self, line: &Line) -> Result<bool> {
        for &key in self
            .entry
            .sources
            .iter()
            .filter(|it| line.entry(**it).is_none())
        {
            let source = self.services.store.task(key)?;
            if source.state() == TaskState::Verifying
                && source.worker()?.merge_into.is_some()
                && !source.is_held_up()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn slots(&self, line: &Line) -> Result<Slots> {
        let run = self.entry.id.run();
        let (jobs, running, verifying) = self.services.store.read(|view| {
            let count = |state| store::count(view, run, state);
            Ok((
                Run::named(view, run)?.record.jobs,
                count(TaskState::Running)?,
                count(TaskState::Verifying)?,
            ))
        })?;
        let queued = line.entries.iter().filter(|it| it.id.run() == run).count();
        let expected = verifying.saturating_sub(queued);
        let busy = running + expected + line.ahead_of(&self.entry).count();
        Ok(Slots {
            expected,
            spare: jobs.unwrap_or(JOBS).saturating_sub(busy),
        })
    }

    /// Sleeps until something may have changed. It replaces a killed supervisor that it waits for.
    async fn changed(&mut self, line: &Line) -> Result<()> {
        let leaders = line.ahead_of(&self.entry).map(|it| it.members[0]);
        let next = line.free_beside(&self.entry).take(1).map(|it| it.key);
        let mut awaited = Vec::<SubjectId>::new();
        for key in leaders
            .chain(next)
            .chain(self.entry.sources.clone())
            .filter(|it| *it != self.entry.key)
        {
            let subject = self.services.store.read(|view| Ok(view.get(key)?))?;
            if subject.map(|it| store::state_of(&it)).transpose()? == Some(TaskState::Verifying) {
                awaited.push(key);
            } else if line.entry(key).is_some() {
                return self.file.update(|line| line.remove(key));
            }
        }
        self.watch.changed(awaited).await
    }
}

/// How the run's `-j` is used.
struct Slots {
    /// The tasks that are being verified, and may soon join.
    expected: usize,
    /// A task that waits in the queue leaves its slot idle.
    spare: usize,
}

/// Takes a task out of the queue whose supervisor was killed there.
pub(crate) fn leave_queue(services: &Services, task: &Task) -> Result<()> {
    let Some(file) = task.checkout().map(|it| LineFile::of(services, it)) else {
        return Ok(());
    };
    if file.read().entry(task.key).is_some() {
        file.update(|line| line.remove(task.key))?;
    }
    Ok(())
}
