//! What the next command does about a process that was killed. A repair finishes what had got past the
//! point of no return, and takes back the rest. Each can itself be killed, and be made again.

use st_graph::SubjectId;
use st_worktree::{CommitId, Snapshot};

use crate::clean::CleanOptions;
use crate::error::{Error, Result};
use crate::intent::{Intent, Leftovers, Noted};
use crate::lease::Lease;
use crate::machine::TaskState;
use crate::merge::{MergeOptions, Merged, destination};
use crate::name::Id;
use crate::project::Project;
use crate::task::{Presence, Task};
use crate::{news, store};

impl Project {
    pub(crate) fn repair(&self) -> Result<()> {
        if self.caller.is_some() {
            return Ok(());
        }
        let Leftovers { shifts, intents } = Leftovers::find(&self.home)?;
        for (id, note) in shifts {
            let Some(task) = self
                .find(&id)?
                .filter(|task| note.ends_with(task.key.to_string()))
            else {
                let _ = std::fs::remove_file(note);
                continue;
            };
            if let Some(_lease) = Lease::try_take(&self.home.lock(task.key))? {
                drop(self.take_over(task.key)?);
            }
            self.ensure_supervisor(task.key)?;
        }
        for (intent, noted) in intents {
            if let Err(error) = self
                .make_good(intent)
                .or_else(|error| self.shrug_off(error))
            {
                noted.keep();
                return Err(error);
            }
        }
        Ok(())
    }

    /// A repair that cannot be made must not stand in the way of every later command.
    fn shrug_off(&self, error: Error) -> Result<()> {
        match error {
            Error::Graph(_) => return Err(error),
            Error::Removed => {}
            _ => self.show_progress(&format!(
                "warning: a killed st left something that could not be put right: {error}"
            )),
        }
        Ok(())
    }

    fn find(&self, id: &Id) -> Result<Option<Task>> {
        self.store.read(|view| store::load_id(view, id))
    }

    /// For whoever has just got a task's lease. Hold the result for as long as that.
    pub(crate) fn take_over(&self, key: SubjectId) -> Result<Noted> {
        let subject = self
            .store
            .read(|view| view.get(key)?.ok_or(Error::Removed))?;
        let (shift, was_killed) = Noted::shift(&self.home, key, &store::id_of(&subject)?)?;
        if was_killed && let Err(error) = self.tidy(key).or_else(|error| self.shrug_off(error)) {
            shift.keep();
            return Err(error);
        }
        Ok(shift)
    }

    fn tidy(&self, key: SubjectId) -> Result<()> {
        self.sweep(key);
        let task = self.store.task(key)?;
        let tree = task.worker.as_ref().and_then(|worker| worker.tree.as_ref());
        if let Some(tree) = tree.filter(|tree| tree.presence != Presence::Cleaned) {
            tree.worktree.recover()?;
        }
        if let Some(checkout) = task.checkout() {
            checkout.drop_scratch(self.home.scratch(key))?;
        }
        if task.worker.is_some() {
            self.set_checking(key, None)?;
        }
        if !task.state().is_active() {
            self.wind_up(&task, || self.end_agent(&task))?;
            self.leave(key)?;
        }
        Ok(())
    }

    fn make_good(&self, intent: Intent) -> Result<()> {
        let task = |id| self.find(id)?.ok_or(Error::Removed);
        let at_rest =
            |task: Task, repair: &dyn Fn(&Task) -> Result<()>| match task.state().is_active() {
                true => Ok(()),
                false => self.block_on(
                    None,
                    self.at_rest(task.key, "repair", async |task| repair(&task)),
                ),
            };
        match &intent {
            Intent::Judge(id) => at_rest(task(id)?, &|task| self.tidy(task.key)),
            Intent::Merge(parts) => (parts.iter())
                .try_for_each(|(id, head, left)| self.record_if_merged(&task(id)?, head, left)),
            Intent::Pick { id, pick, merged } => match task(id)? {
                member if member.require_tree()?.merged == *merged => Ok(()),
                member => self.record_pick(&member, *pick),
            },
            &Intent::Clean {
                ref id,
                keep_branch,
            } => at_rest(task(id)?, &|task| match task.tree() {
                Some(tree) if tree.worktree.exists() => Ok(()),
                Some(_) => self
                    .remove_tree(
                        task,
                        &CleanOptions {
                            force: true,
                            keep_branch,
                        },
                    )
                    .map(drop),
                None => self.leave(task.key),
            }),
            Intent::Restore(id) => at_rest(task(id)?, &|task| match task.tree() {
                Some(_) => Ok(()),
                None => self.bring_back(task, true).map(drop),
            }),
            Intent::Start(id) => match task(id)? {
                task if task.state() == TaskState::Ready && !task.planned => {
                    self.forget_unstarted(&task)
                }
                _ => Ok(()),
            },
            Intent::Snapshot(checkout) => {
                self.retire(checkout);
                Ok(())
            }
        }
    }

    fn record_if_merged(&self, task: &Task, head: &CommitId, uncommitted: &[String]) -> Result<()> {
        let tree = task.require_tree()?;
        let checkout = tree.worktree.checkout();
        checkout.recover()?;
        if tree.merged.as_ref() == Some(head) || !checkout.contains(&checkout.head()?, head)? {
            return Ok(());
        }
        let merged = Merged {
            id: task.id.clone(),
            into: destination(checkout, task, None)?,
            merged: true,
            files: Vec::new(),
            uncommitted: Vec::new(),
        };
        let work = Snapshot {
            head: head.clone(),
            tree: checkout.tree_of(head)?,
            uncommitted: uncommitted.iter().map(Into::into).collect(),
        };
        self.record_merge(task, &work, &merged, &MergeOptions::default())?;
        let told = "its merge was cut short, and has been finished".to_owned();
        self.store.write(|change| news::tell(change, task, told))
    }
}
